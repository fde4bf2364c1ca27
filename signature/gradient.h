// How an op and its gradient op fit together. The gradient op has the same attributes; it takes the op's inputs and
// then one tensor for each differentiable output, and gives one for each differentiable input.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "signature/signature.h"
#include "types/operator.h"

namespace opc {

// The name of the gradient op, which is in the same package; empty if there is none.
std::string gradientName(const Signature& signature);

// Whether the argument's type can have any of the flags.
bool mayBe(const Signature& signature, const Argument& argument, KindFlags flags);

// The positions of those of the signature's inputs or outputs that can be floats.
std::vector<uint32_t> differentiable(const Signature& signature, const std::vector<Argument>& arguments);

// The position of the input that an output is the gradient of, or -1.
int gradientSource(const Signature& signature, const Argument& output);

// Rounding has a derivative of zero.
inline bool rounds(Operator op) {
  return op == Operator::Floor || op == Operator::Ceil || op == Operator::Trunc || op == Operator::Round;
}

// Those that few callers need. Only frameworks and tests get them, and they have no functions of their own.
inline constexpr Derivation kFurtherDerivations[] = {Derivation::Jvp, Derivation::Hvp, Derivation::Jvp2};
inline bool isFurther(Derivation derivation) { return derivation > Derivation::Gradient; }
// A derivation applies forward mode so many times, and then perhaps reverse mode.
inline int tangentCount(Derivation derivation) {
  return derivation == Derivation::Jvp2 ? 2 : isFurther(derivation) ? 1 : 0;
}
inline bool endsInReverse(Derivation derivation) {
  return derivation == Derivation::Gradient || derivation == Derivation::Hvp;
}

// For each input and then each output of a derived op, the tensor of the forward op whose type and shape it has. Those
// are numbered likewise.
std::vector<size_t> modelsOf(const Signature& forward, Derivation derivation);

// The signature of `<Name>Grad`, or another. The type parameters of differentiable arguments keep only their floats.
Signature deriveSignature(const Signature& forward, Derivation derivation = Derivation::Gradient);
// Gives the `?` of each input d_y a name, so that a body can see it: `rows_of_d_y`.
void nameOpenSizes(Signature& derived);

// The position among the gradient op's sizes of the one that stands for the `?` of a forward output, or -1.
int sizeOfOpenOutput(const Signature& forward, const Signature& gradient, uint32_t output);

}  // namespace opc

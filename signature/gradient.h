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

// The signature of `<Name>Grad`. The type parameters of differentiable arguments keep only their floats.
Signature deriveSignature(const Signature& forward);

}  // namespace opc

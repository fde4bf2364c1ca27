// Between exact values and the kinds that store them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "consteval/value.h"
#include "types/target.h"

namespace opc::constant {

struct Fitted {
  Value value;
  bool inexact = false;    // rounding changed it
  bool underflow = false;  // it, or a part, was not zero and became zero, or is below a kind that has no zero
};

// The value as `kind` stores it, by Go's rule of representability. A float is rounded once, to nearest even.
// An untyped kind rounds nothing, but an integer one refuses fractions and a real one imaginary parts.
// A quantized kind fits as its integer.
Result<Fitted> fit(const Value& value, Kind kind, const Target& target);

// The bits that a scalar is stored as, zero-extended. Only a complex kind uses `imag`.
struct Bits {
  uint64_t real = 0;
  uint64_t imag = 0;

  friend constexpr bool operator==(Bits, Bits) = default;
};

// The elements of a constant array as they are stored, in row-major order.
using Table = std::shared_ptr<const std::vector<Bits>>;

// `fitted` came from `fit` with this boolean or numeric kind.
Bits encode(const Value& fitted, Kind kind, const Target& target);
// Fails with Domain for an infinity or a NaN.
Result<Value> decode(Bits bits, Kind kind, const Target& target);

// What an infinity and a NaN become in a float kind, which may lack them.
uint64_t infinityBits(Kind kind, bool negative);
uint64_t nanBits(Kind kind);

// `fitted` came from `fit` with a float kind, so this is exact.
double toDouble(const Value& fitted);
// `number` is finite.
Value fromDouble(double number);

// T.max and T.min of an integer, quantized or float kind; T.eps and T.tiny of a float kind.
Value highest(Kind kind, const Target& target);
Value lowest(Kind kind, const Target& target);
Value epsilon(Kind kind);
Value smallestNormal(Kind kind);

}  // namespace opc::constant

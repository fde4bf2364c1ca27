// The numbers that `opc test` puts in tensors and attributes.
#pragma once

#include "testing/trial.h"

namespace opc::testing {

// The tame ones come first: they are the likeliest to be valid indices, divisors and shift counts.
enum class Flavour : uint8_t {
  Index,      // an integer below some size; a float between 0 and 1
  Positive,   // and small
  Least,      // 0, or a float near 1
  Ordinary,   // of either sign, and not zero
  Ties,       // a few small integers and halves
  Wide,       // of any magnitude
  FewEdges,   // ordinary but for one or two edge values
  FewStrays,  // indices but for one or two that are just out of range
  Edges,      // extremes, zeros, subnormals, infinities, NaN, and neighbours of powers of two
  AnyBits,
};
inline constexpr size_t kTameFlavours = 4;
inline constexpr size_t kFlavours = 10;

// `size` is one that an index might have to stay below.
std::vector<constant::Bits> drawValues(Random& random, Kind kind, Flavour flavour, int64_t count, int64_t size);

// The nearest value of the kind. An integer kind saturates.
constant::Bits nearestValue(Kind kind, reference::Number number);

// Of a boolean or numeric kind.
AttrValue attributeOf(Kind kind, constant::Bits bits);
reference::Number numberOf(const AttrValue& value, Kind kind);

}  // namespace opc::testing

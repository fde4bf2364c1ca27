// The one routine that rounds an exact value to a float format.
#pragma once

#include <algorithm>

#include "consteval/rational.h"
#include "types/kind.h"

namespace opc::constant {

// The floats around `x` are 2 to this power apart.
inline int64_t lastPlace(const Rational& x, const FloatFormat& format) {
  const int64_t exponent = x == 0 ? format.minExponent() : std::max<int64_t>(x.binaryExponent(), format.minExponent());
  return exponent - format.fractionBits;
}

// To nearest, ties to even, as if exponents had no upper bound: a result beyond `largestFinite` has overflowed.
inline Rational roundToFormat(const Rational& x, const FloatFormat& format) { return x.roundAt(lastPlace(x, format)); }

inline Rational largestFinite(const FloatFormat& format) {
  // Without an infinity, the pattern of all ones is NaN.
  const int64_t significand = (int64_t{2} << format.fractionBits) - (format.hasInfinity ? 1 : 2);
  return Rational(significand).scaled(format.maxExponent() - format.fractionBits);
}

}  // namespace opc::constant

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
// Where the pattern of zero stands for a power of two, it gets what would round to zero, as in ml_dtypes.
inline Rational roundToFormat(const Rational& x, const FloatFormat& format) {
  Rational nearest = x.roundAt(lastPlace(x, format));
  if (format.hasZero() || nearest != 0) return nearest;
  return Rational(x.sign()).scaled(format.minExponent() - 1);
}

inline Rational largestFinite(const FloatFormat& format) {
  const uint64_t leading = uint64_t{1} << format.fractionBits;
  const auto significand = static_cast<int64_t>(leading + (format.highestBits() % leading));
  return Rational(significand).scaled(format.maxExponent() - format.fractionBits);
}

}  // namespace opc::constant

// What the reference evaluator knows of a scalar: every value that a correct kernel could have computed for it.
#pragma once

#include <cmath>
#include <limits>
#include <string>

#include "consteval/fit.h"
#include "types/kind.h"

namespace opc::testing::reference {

// It holds every integer and float of the language exactly, and their products without overflow.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);
inline constexpr Number kInfinity = std::numeric_limits<Number>::infinity();

// An order in which -0 comes before 0.
inline bool before(Number a, Number b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

// The numbers from `low` to `high`, if there are any, and perhaps NaN. Booleans are 0 and 1. The default is empty.
struct Range {
  Number low = kInfinity;
  Number high = -kInfinity;
  bool nan = false;

  static Range of(Number value) { return std::isnan(value) ? Range{.nan = true} : Range{value, value}; }
  static Range all() { return {-kInfinity, kInfinity, true}; }
  static Range truth(bool mayBeFalse, bool mayBeTrue) { return {mayBeFalse ? 0.0L : 1.0L, mayBeTrue ? 1.0L : 0.0L}; }

  bool hasNumbers() const { return low <= high; }
  bool isPoint() const { return !nan && low == high && !before(low, high); }
  bool isFinite() const { return !nan && low > -kInfinity && high < kInfinity; }
  bool hasZero() const { return low <= 0 && high >= 0; }
  bool mayBeTrue() const { return high != 0; }
  bool mayBeFalse() const { return low == 0; }
  Number magnitude() const;  // the greatest

  void include(Number value) { include(of(value)); }
  void include(const Range& other) {
    if (before(other.low, low)) low = other.low;
    if (before(high, other.high)) high = other.high;
    nan = nan || other.nan;
  }
  bool contains(const Range& other) const;
};

struct Estimate {
  Range real;
  Range imag = Range::of(0);

  void include(const Estimate& other) {
    real.include(other.real);
    imag.include(other.imag);
  }
};

// Any value of the kind.
Estimate anything(Kind kind);

// To the nearest value of a float kind. Overflow gives infinity, even in a kind that has none.
// Only an integer or a double may be rounded to a narrow kind.
Number roundTo(Kind kind, Number value);
// The same for every value of a range. Without an infinity, overflow gives NaN, or else the extreme value.
Range roundTo(Kind kind, const Range& range);
Number largestOf(Kind kind);
// The gap between the floats around `value`.
Number ulpOf(Kind kind, Number value);

// The stored form of a scalar. NaNs lose their payloads. A complex kind takes one part at a time.
Number numberOf(Kind kind, uint64_t bits);
uint64_t encode(Kind kind, Number value);
Estimate decode(Kind kind, constant::Bits bits);

// Whether a kernel may have stored these bits.
bool admits(const Estimate& estimate, Kind kind, constant::Bits bits);
// Whether the estimate is narrow enough that comparing with it says something.
bool isInformative(const Estimate& estimate, Kind kind);

// As a literal of the language, or `1.5 to 1.5000002 or nan`.
std::string describe(const Estimate& estimate, Kind kind);

}  // namespace opc::testing::reference

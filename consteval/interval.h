// Interval arithmetic in MPFR. Every result contains the true one: lower ends round down, and upper ends up.
#pragma once

#include <mpfr.h>

#include "consteval/rational.h"

namespace opc::constant {

using Precision = mpfr_prec_t;

// One end of an interval; it may be infinite.
struct End {
  explicit End(Precision precision);
  End(End&& other) noexcept;
  End& operator=(End&& other) noexcept;
  ~End();

  mpfr_t number;
  // The true value is known to differ from it. That settles tanh(1e9) < 1, which no precision would.
  bool open = false;
};

struct Interval {
  explicit Interval(Precision precision) : low(precision), high(precision) {}

  End low;
  End high;
};

namespace interval {

using Function = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

Interval around(const Rational& number, Precision precision);
Interval pi(Precision precision);
Interval sum(const Interval& a, const Interval& b, Precision precision);
Interval product(const Interval& a, const Interval& b, Precision precision);
Interval larger(const Interval& a, const Interval& b, Precision precision);
// The true value is not zero.
Interval reciprocal(const Interval& x, Precision precision);
// `function` increases strictly, and the true value is in its domain.
Interval increasing(Function function, const Interval& x, Precision precision);
Interval decreasing(Function function, const Interval& x, Precision precision);
Interval logGamma(const Interval& x, Precision precision);
Interval sine(const Interval& x, Precision precision);
Interval cosine(const Interval& x, Precision precision);

// A fraction of bounded size that compares as the values just inside this end do with every float of the kind table,
// every point halfway between two, and every multiple of 1/2 below the size limit. `inward` is 1 or -1.
Rational standIn(const End& end, int inward);

}  // namespace interval
}  // namespace opc::constant

#include "consteval/interval.h"

#include <algorithm>
#include <cmath>

#include "consteval/special.h"
#include "support/limits.h"

namespace opc::constant {

End::End(Precision precision) {
  // The range is the thread's. At its widest, exp(1e9) is an ordinary number.
  mpfr_set_emin(mpfr_get_emin_min());
  mpfr_set_emax(mpfr_get_emax_max());
  mpfr_init2(number, precision);
}

End::End(End&& other) noexcept : End(MPFR_PREC_MIN) { *this = std::move(other); }

End& End::operator=(End&& other) noexcept {
  mpfr_swap(number, other.number);
  open = other.open;
  return *this;
}

End::~End() { mpfr_clear(number); }

namespace interval {
namespace {

// Above the size limit, and far below the least float.
constexpr mpfr_exp_t kHugeExponent = Limits::kNumberBits + 1;
constexpr mpfr_exp_t kTinyExponent = -4096;

struct GmpFraction {
  GmpFraction() { mpq_init(number); }
  GmpFraction(const GmpFraction&) = delete;
  GmpFraction& operator=(const GmpFraction&) = delete;
  ~GmpFraction() { mpq_clear(number); }

  mpq_t number;
};

int signOf(const End& end) { return (mpfr_sgn)(end.number); }
bool isExactlyZero(const End& end) { return signOf(end) == 0 && !end.open; }

// Calls `compute(result's end, rounding, which end)` for both ends. It returns whether that end is open.
template <class Compute>
Interval eachEnd(Precision precision, Compute compute) {
  Interval result(precision);
  result.low.open = compute(result.low.number, MPFR_RNDD, &Interval::low);
  result.high.open = compute(result.high.number, MPFR_RNDU, &Interval::high);
  return result;
}

Interval between(double low, double high, Precision precision) {
  return eachEnd(precision, [&](mpfr_ptr out, mpfr_rnd_t rounding, auto) {
    return mpfr_set_d(out, rounding == MPFR_RNDD ? low : high, rounding) != 0;
  });
}

// Returns whether the product is open. Zero times an infinite end is zero, since true values are finite.
bool multiply(mpfr_ptr out, const End& x, const End& y, mpfr_rnd_t rounding) {
  if (signOf(x) != 0 && signOf(y) != 0) return mpfr_mul(out, x.number, y.number, rounding) != 0 || x.open || y.open;
  mpfr_set_zero(out, 1);
  return !isExactlyZero(x) && !isExactlyZero(y);
}

// The least or the greatest product of two ends.
bool extremeProduct(mpfr_ptr out, const Interval& a, const Interval& b, mpfr_rnd_t rounding) {
  const int outward = rounding == MPFR_RNDU ? 1 : -1;
  mpfr_set_inf(out, -outward);
  bool open = true;
  End corner(mpfr_get_prec(out));
  for (const End* x : {&a.low, &a.high}) {
    for (const End* y : {&b.low, &b.high}) {
      corner.open = multiply(corner.number, *x, *y, rounding);
      const int beyond = mpfr_cmp(corner.number, out) * outward;
      if (beyond > 0) mpfr_swap(out, corner.number);
      if (beyond >= 0) open = corner.open && (open || beyond > 0);
    }
  }
  return open;
}

// By the mean value theorem around the middle of `x`, so that a chain of sines does not widen where the true
// function does not.
Interval wave(const Interval& x, bool isCosine, Precision precision) {
  End middle(precision);
  End radius(precision);
  End slope(precision);
  mpfr_add(middle.number, x.low.number, x.high.number, MPFR_RNDU);
  mpfr_div_2ui(middle.number, middle.number, 1, MPFR_RNDU);
  mpfr_sub(radius.number, middle.number, x.low.number, MPFR_RNDU);
  const bool tooLarge = mpfr_regular_p(middle.number) && mpfr_get_exp(middle.number) > 2 * kHugeExponent;
  if (tooLarge || !mpfr_number_p(radius.number) || mpfr_cmp_ui(radius.number, 1) > 0) return between(-1, 1, precision);

  Interval result(precision);
  mpfr_ptr low = result.low.number;
  mpfr_ptr high = result.high.number;
  mpfr_sin_cos(isCosine ? slope.number : low, isCosine ? low : slope.number, middle.number, MPFR_RNDA);
  mpfr_set(high, low, MPFR_RNDN);
  mpfr_nextbelow(low);
  mpfr_nextabove(high);
  // The slope is at most that in the middle plus the distance from there.
  mpfr_abs(slope.number, slope.number, MPFR_RNDU);
  mpfr_add(slope.number, slope.number, radius.number, MPFR_RNDU);
  mpfr_mul(radius.number, radius.number, slope.number, MPFR_RNDU);
  mpfr_sub(low, low, radius.number, MPFR_RNDD);
  mpfr_add(high, high, radius.number, MPFR_RNDU);
  if (mpfr_cmp_si(low, -1) < 0) mpfr_set_si(low, -1, MPFR_RNDD);
  if (mpfr_cmp_si(high, 1) > 0) mpfr_set_si(high, 1, MPFR_RNDU);
  return result;
}

}  // namespace

Interval around(const Rational& number, Precision precision) {
  GmpFraction fraction;
  number.toGmp(fraction.number);
  return eachEnd(precision, [&](mpfr_ptr out, mpfr_rnd_t rounding, auto) {
    return mpfr_set_q(out, fraction.number, rounding) != 0;
  });
}

Interval pi(Precision precision) {
  return eachEnd(precision, [](mpfr_ptr out, mpfr_rnd_t rounding, auto) { return mpfr_const_pi(out, rounding) != 0; });
}

Interval sum(const Interval& a, const Interval& b, Precision precision) {
  return eachEnd(precision, [&](mpfr_ptr out, mpfr_rnd_t rounding, auto end) {
    return mpfr_add(out, (a.*end).number, (b.*end).number, rounding) != 0 || (a.*end).open || (b.*end).open;
  });
}

Interval product(const Interval& a, const Interval& b, Precision precision) {
  return eachEnd(precision,
                 [&](mpfr_ptr out, mpfr_rnd_t rounding, auto) { return extremeProduct(out, a, b, rounding); });
}

Interval larger(const Interval& a, const Interval& b, Precision precision) {
  return eachEnd(precision, [&](mpfr_ptr out, mpfr_rnd_t rounding, auto end) {
    return mpfr_max(out, (a.*end).number, (b.*end).number, rounding) != 0 || ((a.*end).open && (b.*end).open);
  });
}

Interval reciprocal(const Interval& x, Precision precision) {
  const bool straddlesZero = signOf(x.low) < 0 && signOf(x.high) > 0;
  return eachEnd(precision, [&](mpfr_ptr out, mpfr_rnd_t rounding, auto) {
    const End& opposite = rounding == MPFR_RNDD ? x.high : x.low;
    if (straddlesZero || signOf(opposite) == 0) {
      mpfr_set_inf(out, rounding == MPFR_RNDD ? -1 : 1);
      return true;
    }
    return mpfr_ui_div(out, 1, opposite.number, rounding) != 0 || opposite.open || mpfr_zero_p(out) != 0;
  });
}

Interval increasing(Function function, const Interval& x, Precision precision) {
  return eachEnd(precision, [&](mpfr_ptr out, mpfr_rnd_t rounding, auto end) {
    const bool rounded = function(out, (x.*end).number, rounding) != 0;
    if (mpfr_nan_p(out)) mpfr_set_inf(out, rounding == MPFR_RNDD ? -1 : 1);  // this end lies outside the domain
    return rounded || (x.*end).open || mpfr_inf_p((x.*end).number) != 0;
  });
}

Interval decreasing(Function function, const Interval& x, Precision precision) {
  return eachEnd(precision, [&](mpfr_ptr out, mpfr_rnd_t rounding, auto) {
    const End& opposite = rounding == MPFR_RNDD ? x.high : x.low;
    return function(out, opposite.number, rounding) != 0 || opposite.open || mpfr_inf_p(opposite.number) != 0;
  });
}

// Between two poles the function is convex, so it is monotonic unless its slope changes sign, and above its tangents.
Interval logGamma(const Interval& x, Precision precision) {
  End pole(mpfr_get_prec(x.low.number));
  mpfr_ceil(pole.number, x.low.number);
  if (signOf(pole) <= 0 && mpfr_lessequal_p(pole.number, x.high.number)) return between(-INFINITY, INFINITY, precision);
  const Interval slope = increasing(mpfr_digamma, x, precision);
  if (signOf(slope.low) > 0) return increasing(mpfrLgamma, x, precision);
  if (signOf(slope.high) < 0) return decreasing(mpfrLgamma, x, precision);
  Interval start(precision);
  mpfrLgamma(start.low.number, x.low.number, MPFR_RNDD);
  mpfrLgamma(start.high.number, x.low.number, MPFR_RNDU);
  Interval step = between(0, 0, precision);
  mpfr_sub(step.high.number, x.high.number, x.low.number, MPFR_RNDU);
  return sum(start, product(slope, step, precision), precision);
}

Interval sine(const Interval& x, Precision precision) { return wave(x, false, precision); }

Interval cosine(const Interval& x, Precision precision) { return wave(x, true, precision); }

Rational standIn(const End& end, int inward) {
  const int sign = signOf(end);
  if (sign == 0) return Rational(end.open ? inward : 0).scaled(kTinyExponent);
  if (mpfr_inf_p(end.number) || mpfr_get_exp(end.number) > kHugeExponent) return Rational(sign).scaled(kHugeExponent);
  const mpfr_exp_t exponent = mpfr_get_exp(end.number);
  if (exponent < kTinyExponent) return Rational(sign).scaled(kTinyExponent);

  GmpFraction fraction;
  mpfr_get_q(fraction.number, end.number);
  const mpfr_exp_t lastPlace = std::min<mpfr_exp_t>(exponent - mpfr_get_prec(end.number), 0);
  return Rational::fromGmp(fraction.number) + Rational(end.open ? inward : 0).scaled(lastPlace - 2);
}

}  // namespace interval
}  // namespace opc::constant

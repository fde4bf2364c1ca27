#include "consteval/special.h"

#include <algorithm>

namespace opc::constant {
namespace {

constexpr mpfr_prec_t kGuardBits = 32;

struct Number {
  explicit Number(mpfr_prec_t precision) { mpfr_init2(value, precision); }
  Number(const Number&) = delete;
  Number& operator=(const Number&) = delete;
  ~Number() { mpfr_clear(value); }

  mpfr_t value;
};

// Newton's method for x between 0 and 1: on erf(y) = x, or near 1 on log(erfc(y)) = log(1 - x). Both are concave, and
// each start lies on the side of the root from which the steps approach it without passing it.
void solveErf(mpfr_ptr y, mpfr_srcptr x) {
  const mpfr_prec_t precision = mpfr_get_prec(y);
  const bool tail = mpfr_cmp_d(x, 0.5) > 0;
  Number rest(precision);
  Number step(precision);
  Number factor(precision);
  mpfr_ui_sub(rest.value, 1, x, MPFR_RNDN);
  mpfr_set_zero(y, 1);
  if (tail) {
    mpfr_log(y, rest.value, MPFR_RNDN);
    mpfr_neg(y, y, MPFR_RNDN);
    mpfr_sqrt(y, y, MPFR_RNDN);
  }
  const auto multiplyStep = [&] { mpfr_mul(step.value, step.value, factor.value, MPFR_RNDN); };
  do {
    if (tail) {
      mpfr_erfc(factor.value, y, MPFR_RNDN);
      mpfr_div(step.value, factor.value, rest.value, MPFR_RNDN);
      mpfr_log(step.value, step.value, MPFR_RNDN);
      multiplyStep();
    } else {
      mpfr_erf(step.value, y, MPFR_RNDN);
      mpfr_sub(step.value, x, step.value, MPFR_RNDN);
    }
    // The slope of erf is 2 / sqrt(pi) * exp(-y * y).
    mpfr_sqr(factor.value, y, MPFR_RNDN);
    mpfr_exp(factor.value, factor.value, MPFR_RNDN);
    multiplyStep();
    mpfr_const_pi(factor.value, MPFR_RNDN);
    mpfr_sqrt(factor.value, factor.value, MPFR_RNDN);
    multiplyStep();
    mpfr_div_2ui(step.value, step.value, 1, MPFR_RNDN);
    mpfr_add(y, y, step.value, MPFR_RNDN);
  } while (mpfr_regular_p(step.value) && mpfr_get_exp(y) - mpfr_get_exp(step.value) < precision - kGuardBits / 2);
}

}  // namespace

int mpfrErfinv(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  if (mpfr_nan_p(x) || mpfr_zero_p(x)) return mpfr_set(result, x, rounding);
  const int sign = (mpfr_sgn)(x);
  Number size(mpfr_get_prec(x));
  mpfr_abs(size.value, x, MPFR_RNDN);
  if (const int beyond = mpfr_cmp_ui(size.value, 1); beyond >= 0) {
    beyond == 0 ? mpfr_set_inf(result, sign) : mpfr_set_nan(result);
    return 0;
  }
  Number root(std::max<mpfr_prec_t>(mpfr_get_prec(result), 64) + kGuardBits);
  solveErf(root.value, size.value);
  mpfr_mul_si(result, root.value, sign, rounding);
  // The root is far nearer to the truth than a unit in the result's last place.
  if (rounding == MPFR_RNDD) mpfr_nextbelow(result);
  if (rounding == MPFR_RNDU) mpfr_nextabove(result);
  return 1;
}

}  // namespace opc::constant

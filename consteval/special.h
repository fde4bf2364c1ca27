// Functions that MPFR lacks, or has in another form. Each returns whether it rounded, as MPFR's own do.
#pragma once

#include <mpfr.h>

namespace opc::constant {

// A directed rounding gives a bound on that side, though perhaps not the nearest one.
int mpfrErfinv(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding);

inline int mpfrLgamma(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  int sign = 0;
  return mpfr_lgamma(result, &sign, x, rounding);
}

}  // namespace opc::constant

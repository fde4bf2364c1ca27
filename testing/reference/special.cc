#include "testing/reference/special.h"

#include <algorithm>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>

namespace opc::testing::reference {
namespace {

constexpr long double kSqrtHalf = std::numbers::sqrt2_v<long double> / 2;
// Beyond it, the factors that vanish are zero in every kind. Stopping there keeps inf * 0 away.
constexpr long double kFar = 2000;

long double normalBelow(long double x) { return std::erfc(-x * kSqrtHalf) / 2; }

}  // namespace

long double erfinv(long double x) {
  if (x == 0) return x;
  if (std::abs(x) < 1) return boost::math::erf_inv(x);
  return std::abs(x) == 1 ? x * INFINITY : NAN;
}

long double digamma(long double x) {
  if (std::abs(x) < 0x1p-100L) return -1 / x;
  if (x < 0 && x == std::floor(x)) return NAN;
  return std::isfinite(x) ? boost::math::digamma(x) : x;
}

long double silu(long double x) { return std::max(x, -kFar) / (1 + std::exp(-x)); }

long double gelu(long double x) { return std::max(x, -kFar) * normalBelow(x); }

long double geluSlope(long double x) {
  x = std::clamp(x, -kFar, kFar);
  return normalBelow(x) + x * std::exp(-x * x / 2) * kSqrtHalf * std::numbers::inv_sqrtpi_v<long double>;
}

}  // namespace opc::testing::reference

// Compares functions with MPFR on seeded random arguments.
#include <mpfr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <random>

#include "consteval/special.h"
#include "runtime/cpu/simd/traits.h"
#include "tools/accuracy/accuracy.h"

namespace opc::accuracy {
namespace {

constexpr mpfr_prec_t kPrecision = 64;

// x times a factor from 0 to 1, whose limit at -inf wins.
template <class Factor>
int gated(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding, Factor compute) {
  if (mpfr_cmp_si(x, -1000) < 0) return mpfr_set_d(result, -0.0, rounding);  // in every kind
  MPFR_DECL_INIT(factor, kPrecision + 16);
  MPFR_DECL_INIT(negated, kPrecision);
  mpfr_neg(negated, x, rounding);
  compute(factor, negated);
  return mpfr_mul(result, x, factor, rounding);
}

int mpfrSilu(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  return gated(result, x, rounding, [&](mpfr_ptr factor, mpfr_srcptr negated) {
    mpfr_exp(factor, negated, rounding);
    mpfr_add_ui(factor, factor, 1, rounding);
    mpfr_ui_div(factor, 1, factor, rounding);
  });
}

int mpfrGelu(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  return gated(result, x, rounding, [&](mpfr_ptr factor, mpfr_srcptr negated) {
    mpfr_sqrt_ui(factor, 2, rounding);
    mpfr_div(factor, negated, factor, rounding);
    mpfr_erfc(factor, factor, rounding);
    mpfr_div_2ui(factor, factor, 1, rounding);
  });
}

using Evaluator = void (*)(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y);

template <auto Function>
void withOperands(mpfr_ptr result, mpfr_srcptr x, [[maybe_unused]] mpfr_srcptr y) {
  if constexpr (std::is_invocable_v<decltype(Function), mpfr_ptr, mpfr_srcptr, mpfr_rnd_t>) {
    Function(result, x, MPFR_RNDN);
  } else {
    Function(result, x, y, MPFR_RNDN);
  }
}

void evaluate(std::string_view name, mpfr_ptr result, double first, double second) {
  static const std::map<std::string_view, Evaluator> kEvaluators = {
#define OPC_MATH(op, name, parameters, cost, description, reference, mpfr, ...) {#name, withOperands<mpfr>},
#include "types/builtins.def"
  };
  MPFR_DECL_INIT(x, kPrecision);
  MPFR_DECL_INIT(y, kPrecision);
  mpfr_set_d(x, first, MPFR_RNDN);
  mpfr_set_d(y, second, MPFR_RNDN);
  if (name == "rsqrt" && first == 0) {
    mpfr_ui_div(result, 1, x, MPFR_RNDN);  // IEEE 754 keeps the sign, and MPFR does not
  } else {
    kEvaluators.at(name)(result, x, y);
  }
}

template <class T>
double errorInUlp(T result, mpfr_srcptr exact) {
  using Limits = std::numeric_limits<T>;
  if (mpfr_nan_p(exact) || std::isnan(result)) return mpfr_nan_p(exact) && std::isnan(result) ? 0 : INFINITY;
  if (std::signbit(result) != (mpfr_signbit(exact) != 0)) return INFINITY;
  if (!mpfr_regular_p(exact)) return mpfr_cmp_d(exact, result) == 0 ? 0 : INFINITY;
  if (mpfr_get_exp(exact) > Limits::max_exponent && std::isinf(result)) return 0;
  MPFR_DECL_INIT(difference, kPrecision);
  mpfr_set_d(difference, result, MPFR_RNDN);
  // Infinity counts as the number after the largest.
  if (std::isinf(result)) mpfr_set_si_2exp(difference, result < 0 ? -1 : 1, Limits::max_exponent, MPFR_RNDN);
  mpfr_sub(difference, difference, exact, MPFR_RNDN);
  const auto exponent = std::clamp<mpfr_exp_t>(mpfr_get_exp(exact), Limits::min_exponent, Limits::max_exponent);
  mpfr_mul_2si(difference, difference, Limits::digits - exponent, MPFR_RNDN);
  return std::abs(mpfr_get_d(difference, MPFR_RNDN));
}

// Arguments of all magnitudes, with many where functions vary or are hard.
template <class T>
class Arguments {
 public:
  T next() {
    using Limits = std::numeric_limits<T>;
    constexpr T kEdges[] = {
        0, 1, 2, 3, 0.5, Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::min(), Limits::denorm_min()};
    const T sign = random_() % 2 == 0 ? 1 : -1;
    switch (random_() % 16) {
      case 0:
        return sign * kEdges[random_() % std::size(kEdges)];
      case 1:
      case 2:
      case 3:
        return std::bit_cast<T>(static_cast<simd::UintOf<T>>(random_()));
      case 4:
        return static_cast<T>(std::round(std::exp2(between(0, 24))) * std::numbers::pi_v<long double> / 2);
      case 5:
        return 1 + sign * std::exp2(between(-Limits::digits, 0));
      case 6:
        return between(-1.1, 1.1) * Limits::max_exponent;
      case 7:
      case 8:
        return sign * std::exp2(between(-30, 30));
      case 9:
      case 10:
      case 11:
        return between(-8, 8);
      default:
        return between(-1.6, 1.6);
    }
  }

  // Mostly one for which the power is in range.
  T exponentFor(T base) {
    if (random_() % 4 == 0) return next();
    const T exponent = between(-1.06, 1.01) * std::numeric_limits<T>::max_exponent / std::log2(std::abs(base));
    return base < 0 ? std::round(exponent) : exponent;
  }

 private:
  T between(double low, double high) { return static_cast<T>(std::uniform_real_distribution(low, high)(random_)); }

  std::mt19937_64 random_{1};
};

}  // namespace

template <class T>
std::vector<Worst> sample(std::span<const Subject> subjects, size_t function, int64_t count) {
  const std::string_view name = subjects.front().functions[function].name;
  std::vector<Worst> worst(subjects.size());
  std::vector<std::array<T, kBlock>> results(subjects.size());
  std::array<T, kBlock> x;
  std::array<T, kBlock> y;
  Arguments<T> arguments;
  MPFR_DECL_INIT(exact, kPrecision);
  for (int64_t done = 0; done < count; done += kBlock) {
    for (int i = 0; i < kBlock; ++i) {
      x[i] = arguments.next();
      y[i] = name == "pow" ? arguments.exponentFor(x[i]) : arguments.next();
    }
    for (size_t s = 0; s < subjects.size(); ++s) {
      if constexpr (std::is_same_v<T, float>) {
        subjects[s].functions[function].inFloat32(x.data(), y.data(), results[s].data());
      } else {
        subjects[s].functions[function].inFloat64(x.data(), y.data(), results[s].data());
      }
    }
    for (int i = 0; i < kBlock; ++i) {
      evaluate(name, exact, x[i], y[i]);
      for (size_t s = 0; s < subjects.size(); ++s) {
        const double error = errorInUlp(results[s][i], exact);
        if (error > worst[s].error) worst[s] = {error, x[i], y[i]};
      }
    }
  }
  return worst;
}

template std::vector<Worst> sample<float>(std::span<const Subject>, size_t, int64_t);
template std::vector<Worst> sample<double>(std::span<const Subject>, size_t, int64_t);

}  // namespace opc::accuracy

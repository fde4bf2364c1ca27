#include "consteval/decimal.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "consteval/enclosure.h"

namespace opc::constant {
namespace {

// With more zeros than these before or after its digits, a number is written with an exponent.
constexpr int64_t kLeadingZeros = 4;
constexpr int64_t kTrailingZeros = 5;
// An interval around zero that is narrower than 2 to this power is shown as zero.
constexpr mpfr_exp_t kNegligibleExponent = -100;

Decimal digitsOfFraction(const Rational& x, int count) {
  if (x == 0) return {.exact = true};
  const int64_t exponent = decimalExponent(x);
  const Rational shifted = x.abs() * Rational(10).power(count - 1 - exponent);
  Decimal decimal{x.sign() < 0, shifted.floor().text(), exponent, shifted.isInteger()};
  if (decimal.exact) decimal.digits.erase(decimal.digits.find_last_not_of('0') + 1);
  return decimal;
}

Decimal digitsOfEnd(const End& end, int inward, int count, mpfr_rnd_t rounding) {
  // An open end is no candidate, so step inside it: tanh(1000) is 0.999..., though its upper end is 1.
  End inside(2 * mpfr_get_prec(end.number));
  mpfr_set(inside.number, end.number, MPFR_RNDN);
  if (end.open) (inward > 0 ? mpfr_nextabove : mpfr_nextbelow)(inside.number);
  std::string buffer(count + 8, '\0');
  mpfr_exp_t point = 0;
  mpfr_get_str(buffer.data(), &point, 10, count, inside.number, rounding);
  const bool negative = buffer.starts_with('-');
  return {negative, buffer.substr(negative ? 1 : 0, count), point - 1};
}

std::optional<Decimal> sharedDigits(const Interval& bounds, int count, mpfr_rnd_t rounding) {
  if (!mpfr_regular_p(bounds.low.number) || !mpfr_regular_p(bounds.high.number)) return std::nullopt;
  Decimal low = digitsOfEnd(bounds.low, 1, count, rounding);
  const Decimal high = digitsOfEnd(bounds.high, -1, count, rounding);
  if (low.negative != high.negative || low.exponent != high.exponent || low.digits != high.digits) return std::nullopt;
  return low;
}

bool isNegligible(const End& end) {
  return mpfr_zero_p(end.number) || (mpfr_regular_p(end.number) && mpfr_get_exp(end.number) < kNegligibleExponent);
}

std::optional<Decimal> digitsOfEnclosure(const Value& enclosure, int count) {
  std::optional<Decimal> found;
  const Interval* last = nullptr;
  const auto isEnough = [&](const Interval& bounds) {
    last = &bounds;
    found = sharedDigits(bounds, count, MPFR_RNDZ);
    return found.has_value();
  };
  if (refine(enclosure, isEnough)) return found;
  for (int fewer = count; fewer > 1 && !found; fewer /= 2) found = sharedDigits(*last, fewer, MPFR_RNDN);
  if (!found && isNegligible(last->low) && isNegligible(last->high)) return Decimal();
  return found;
}

}  // namespace

std::string Decimal::text() const {
  const std::string_view sign = negative ? "-" : "";
  const std::string_view all = digits;
  const int64_t trailing = exponent + 1 - std::ssize(all);
  if (-exponent > kLeadingZeros || trailing > (exact ? kTrailingZeros : 0)) {
    return fmt::format("{}{}{}{}e{}", sign, all[0], all.size() > 1 ? "." : "", all.substr(1), exponent);
  }
  if (exponent < 0) return fmt::format("{}0.{}{}", sign, std::string(-exponent - 1, '0'), all);
  if (trailing >= 0) return fmt::format("{}{}{}", sign, all, std::string(trailing, '0'));
  return fmt::format("{}{}.{}", sign, all.substr(0, exponent + 1), all.substr(exponent + 1));
}

int64_t decimalExponent(const Rational& x) {
  constexpr double kDigitsPerBit = std::numbers::ln2 / std::numbers::ln10;
  const auto estimate = static_cast<int64_t>(std::floor(static_cast<double>(x.binaryExponent()) * kDigitsPerBit));
  return x.abs() < Rational(10).power(estimate + 1) ? estimate : estimate + 1;
}

std::optional<Decimal> leadingDigits(const Value& real, int count) {
  return isRational(real) ? digitsOfFraction(Rational(real), count) : digitsOfEnclosure(real, count);
}

}  // namespace opc::constant

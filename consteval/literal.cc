#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>
#include <optional>
#include <string>

#include "consteval/fold.h"
#include "consteval/rational.h"
#include "consteval/representation.h"
#include "support/limits.h"

namespace opc::constant {
namespace {

constexpr int64_t kLimit = Limits::kNumberBits;
// Larger exponents are read as this one: no file has the digits to make up for it.
constexpr int64_t kEndlessExponent = int64_t{1} << 40;

// digits * 10^exponent in base 10, and digits * 2^exponent in the others. The digits have no zeros at either end.
struct Scientific {
  std::string digits;
  int base = 10;
  int64_t exponent = 0;

  int64_t exponentPerDigit() const { return base == 10 ? 1 : std::countr_zero(static_cast<unsigned>(base)); }
};

// In either case.
bool isLetter(char c, char lower) { return c == lower || c == lower - 'a' + 'A'; }

// Takes off the prefix. A leading zero means octal only in a plain integer: 017i and 017.5 are decimal.
int takeBase(std::string_view& text, bool imaginary) {
  if (text.size() < 2 || text[0] != '0') return 10;
  for (const auto& [letter, base] : {std::pair{'x', 16}, {'o', 8}, {'b', 2}}) {
    if (!isLetter(text[1], letter)) continue;
    text.remove_prefix(2);
    return base;
  }
  return imaginary || text.find_first_of(".eE") != std::string_view::npos ? 10 : 8;
}

int64_t readExponent(std::string_view text) {
  int64_t magnitude = 0;
  for (const char c : text) {
    if (c >= '0' && c <= '9') magnitude = std::min(magnitude * 10 + (c - '0'), kEndlessExponent);
  }
  return text.starts_with('-') ? -magnitude : magnitude;
}

Scientific split(std::string_view text, bool imaginary) {
  Scientific number;
  number.base = takeBase(text, imaginary);
  bool fractional = false;
  for (; !text.empty() && !isLetter(text[0], number.base == 16 ? 'p' : 'e'); text.remove_prefix(1)) {
    const char c = text[0];
    fractional = fractional || c == '.';
    if (c == '.' || c == '_') continue;
    if (c != '0' || !number.digits.empty()) number.digits += c;
    if (fractional) number.exponent -= number.exponentPerDigit();
  }
  if (!text.empty()) number.exponent += readExponent(text.substr(1));
  for (; number.digits.ends_with('0'); number.digits.pop_back()) number.exponent += number.exponentPerDigit();
  return number;
}

// Whether the reduced fraction is too long for certain. What passes here is cheap to compute and then measure.
bool plainlyTooLong(const Scientific& number) {
  const auto count = static_cast<int64_t>(number.digits.size());
  const int64_t magnitude = number.exponent + count * number.exponentPerDigit();
  const int64_t bitsPerExponent = number.base == 10 ? 3 : 1;
  return count > kLimit + 1 || std::abs(magnitude) * bitsPerExponent > kLimit + 8;
}

std::optional<int64_t> shortDecimal(std::string_view text) {
  if (text.size() > std::numeric_limits<int64_t>::digits10 || (text.size() > 1 && text[0] == '0')) return std::nullopt;
  int64_t number = 0;
  for (const char c : text) {
    if (c < '0' || c > '9') return std::nullopt;
    number = number * 10 + (c - '0');
  }
  return number;
}

Rational integerOf(const Scientific& number) {
  int64_t small = 0;
  const char* begin = number.digits.data();
  if (std::from_chars(begin, begin + number.digits.size(), small, number.base).ec == std::errc()) return small;
  return Rational::fromDigits(number.digits, number.base);
}

}  // namespace

Result<Value> parseNumber(std::string_view literal) {
  if (const std::optional<int64_t> plain = shortDecimal(literal)) return Representation::fraction(*plain, 1);

  const bool imaginary = literal.ends_with('i');
  if (imaginary) literal.remove_suffix(1);
  const Scientific number = split(literal, imaginary);
  if (number.digits.empty()) return Value();
  if (plainlyTooLong(number)) return Failure::NumberLimit;

  Rational value = integerOf(number);
  if (number.exponent != 0) {
    value = number.base == 10 ? value * Rational(10).power(number.exponent) : value.scaled(number.exponent);
  }
  if (value.bits() > Limits::kNumberBits) return Failure::NumberLimit;
  return imaginary ? makeComplex({}, value) : value.value();
}

}  // namespace opc::constant

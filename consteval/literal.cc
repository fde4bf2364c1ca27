#include <algorithm>
#include <bit>
#include <charconv>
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

// Takes off the prefix. A leading zero means octal only in a plain integer: 017i and 017.5 are decimal.
int takeBase(std::string_view& text, bool imaginary) {
  if (text.size() < 2 || text[0] != '0') return 10;
  for (const auto& [letters, base] : {std::pair<std::string_view, int>{"xX", 16}, {"oO", 8}, {"bB", 2}}) {
    if (letters.find(text[1]) == std::string_view::npos) continue;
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
  const size_t marker = text.find_first_of(number.base == 16 ? "pP" : "eE");
  if (marker != std::string_view::npos) number.exponent = readExponent(text.substr(marker + 1));
  bool fractional = false;
  for (const char c : text.substr(0, marker)) {
    fractional = fractional || c == '.';
    if (c == '.' || c == '_') continue;
    if (c != '0' || !number.digits.empty()) number.digits += c;
    if (fractional) number.exponent -= number.exponentPerDigit();
  }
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

Rational integerOf(const Scientific& number) {
  int64_t small = 0;
  const char* begin = number.digits.data();
  if (std::from_chars(begin, begin + number.digits.size(), small, number.base).ec == std::errc()) return small;
  return Rational::fromDigits(number.digits, number.base);
}

}  // namespace

Result<Value> parseNumber(std::string_view literal) {
  int64_t plain = 0;
  const auto [end, error] = std::from_chars(literal.data(), literal.data() + literal.size(), plain);
  if (error == std::errc() && end == literal.data() + literal.size() && literal[0] != '0') return Value::integer(plain);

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

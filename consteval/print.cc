#include "consteval/print.h"

#include <fmt/format.h>
#include <utf8.h>

#include "consteval/array.h"
#include "consteval/decimal.h"
#include "consteval/representation.h"
#include "consteval/rope.h"
#include "consteval/rounding.h"

namespace opc::constant {
namespace {

using Form = Value::Form;

constexpr int kEnclosureDigits = 40;
constexpr size_t kBriefElements = 4;
constexpr size_t kLongElements = 64;

// How much of a value a person is shown.
struct Room {
  int wholeDigits;    // a decimal with more is cut short
  int fractionBits;   // a fraction with longer parts is shown as a decimal
  int leadingDigits;  // of what is cut short
  size_t bytes;       // of a string
};
constexpr Room kBrief{32, 36, 20, 32};
constexpr Room kBriefPart{16, 24, 10, 0};
constexpr Room kLong{100, 166, kEnclosureDigits, 100};

std::string hexText(const std::string& bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(2 * bytes.size());
  for (const unsigned char byte : bytes) text.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return text;
}

std::string escaped(char32_t rune) {
  constexpr std::u32string_view kNamed = U"\a\b\f\n\r\t\v\\\"";
  if (const size_t at = kNamed.find(rune); at != std::u32string_view::npos) return {'\\', "abfnrtv\\\""[at]};
  const auto number = static_cast<uint32_t>(rune);
  if (number < 0x20 || number == 0x7F) return fmt::format("\\x{:02x}", number);
  // Controls, and the marks that are invisible or reorder a line.
  const bool hidden = (number >= 0x80 && number <= 0xA0) || (number >= 0x200B && number <= 0x200F) ||
                      (number >= 0x2028 && number <= 0x202E) || (number >= 0x2060 && number <= 0x2069) ||
                      number == 0xFEFF;
  if (hidden) return fmt::format("\\u{:04x}", number);
  std::string bytes;
  utf8::unchecked::append(rune, std::back_inserter(bytes));
  return bytes;
}

// As a Go literal. What is cut off leaves no half of a character behind.
std::string quotedText(const Value& string, size_t room) {
  const std::string bytes = rope::prefix(string, room + 3);
  const auto stop = bytes.begin() + static_cast<ptrdiff_t>(std::min(room, bytes.size()));
  std::string text = "\"";
  auto at = bytes.begin();
  while (at < stop) {
    text += utf8::find_invalid(at, bytes.end()) == at ? fmt::format("\\x{:02x}", static_cast<unsigned char>(*at++))
                                                      : escaped(utf8::unchecked::next(at));
  }
  return text + (static_cast<size_t>(at - bytes.begin()) < string.stringSize() ? "\"..." : "\"");
}

std::string realText(const Value& real, const Room& room) {
  if (isRational(real)) {
    const auto whole = leadingDigits(real, room.wholeDigits);
    if (whole && whole->exact) return whole->text();
    if (Rational(real).bits() <= static_cast<size_t>(room.fractionBits)) return Rational(real).text();
  }
  return decimalText(real, room.leadingDigits);
}

std::string complexText(const Value& number, const Room& room) {
  std::string imaginary = realText(imaginaryPart(number), room);
  const size_t start = imaginary.starts_with('~') ? 1 : 0;
  const bool negative = imaginary[start] == '-';
  if (negative) imaginary.erase(start, 1);
  // 1/3i would read as 1/(3i).
  imaginary.insert(std::min(imaginary.find('/'), imaginary.size()), "i");
  return fmt::format("({} {} {})", realText(realPart(number), room), negative ? '-' : '+', imaginary);
}

std::string readableText(const Value& value, const Room& room) {
  if (value.form() == Form::Boolean) return value.asBool() ? "true" : "false";
  if (value.form() == Form::String) return quotedText(value, room.bytes);
  return value.form() == Form::Complex ? complexText(value, room) : realText(value, room);
}

std::string exactRealText(const Value& real) {
  return isRational(real) ? Rational(real).text() : decimalText(real, kEnclosureDigits);
}

// In nested brackets, cut short after `most` elements.
template <class Text>
std::string arrayText(const Array& array, size_t most, Text textOf) {
  std::vector<int64_t> place(array.shape.size());
  std::string text(place.size(), '[');
  for (size_t i = 0; i < array.elements.size(); ++i, nextPlace(place, array.shape)) {
    const size_t ended = std::find_if(place.rbegin(), place.rend(), [](int64_t at) { return at > 0; }) - place.rbegin();
    if (i > 0) text += std::string(ended, ']') + ", ";
    if (i == most) return text + "..." + std::string(place.size() - ended, ']');
    text += std::string(i > 0 ? ended : 0, '[') + textOf(array.elements[i]);
  }
  return text + std::string(place.size(), ']');
}

}  // namespace

std::string exactText(const Value& value, Kind kind) {
  if (const Array* array = asArray(value))
    return arrayText(*array, SIZE_MAX, [&](const Value& each) { return exactText(each, kind); });
  if (value.form() == Form::Boolean) return briefText(value);
  if (value.form() == Form::String) return hexText(value.asString());
  if (value.form() != Form::Complex && !is(kind, kComplex)) return exactRealText(value);
  return exactRealText(realPart(value)) + "," + exactRealText(imaginaryPart(value));
}

std::string briefText(const Value& value) {
  if (const Array* array = asArray(value)) return arrayText(*array, kBriefElements, briefText);
  return readableText(value, value.form() == Form::Complex ? kBriefPart : kBrief);
}

std::string longText(const Value& value) {
  const Array* array = asArray(value);
  return array != nullptr ? arrayText(*array, kLongElements, briefText) : readableText(value, kLong);
}

std::string decimalText(const Value& real, int digits) {
  const auto decimal = leadingDigits(real, digits);
  if (!decimal) return "~?";
  return (decimal->exact ? "" : "~") + decimal->text();
}

std::string shortestText(const Value& fitted, Kind kind) {
  const Rational x(fitted);
  if (x == 0) return "0";
  const int64_t exponent = decimalExponent(x);
  for (int count = 1;; ++count) {
    const Rational unit = Rational(10).power(exponent + 1 - count);
    const Rational nearest = (x / unit).round() * unit;
    // At a power of two the gap below is the smaller one, so the farther neighbour may be the one that rounds back.
    for (const Rational& candidate : {nearest, nearest < x ? nearest + unit : nearest - unit}) {
      if (roundToFormat(candidate, info(kind).format) == x) return decimalText(candidate, count);
    }
  }
}

}  // namespace opc::constant

#include "frontend/literal_scanner.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/syntax.h"
#include "frontend/unicode.h"

namespace opc::syntax {
namespace {

constexpr uint32_t kNotADigit = 16;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

uint32_t digitValue(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  return lower(c) >= 'a' && lower(c) <= 'f' ? lower(c) - 'a' + 10 : kNotADigit;
}

// Like Go's, it reads as far as a number could reach and then judges what it has read.
class NumberScanner {
 public:
  explicit NumberScanner(std::string_view text) : text_(text) {}

  ScannedLiteral scan() {
    readPrefix();
    readMantissa();
    readExponent();
    if (peek() == 'i') {
      kind_ = TokenKind::Imaginary;
      ++at_;
    }
    checkDigits();
    if (separated_) checkSeparators();
    return {kind_, at_, std::move(flaw_)};
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool prefixed() const { return base_ != 10; }
  std::string_view baseName() const { return base_ == 16 ? "hexadecimal" : base_ == 2 ? "binary" : "octal"; }

  void fail(size_t begin, size_t end, std::string message, std::string help = {}) {
    if (!flaw_) flaw_ = Flaw{code::kBadNumber, begin, end, std::move(message), std::move(help)};
  }

  // Whether there was a digit.
  bool readDigits(uint32_t base) {
    bool found = false;
    for (; digitValue(peek()) < base || peek() == '_'; ++at_) (peek() == '_' ? separated_ : found) = true;
    return found;
  }

  void readPrefix() {
    if (peek() != '0') return;
    const char letter = lower(peek(1));
    base_ = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    if (prefixed()) at_ = 2;
  }

  void readMantissa() {
    const uint32_t reach = std::max(base_, 10U);
    bool found = readDigits(reach);
    // The dots of `S * 2...` make a run.
    if (peek() == '.' && !text_.substr(at_).starts_with("...")) {
      if (base_ < 10) fail(at_, at_ + 1, fmt::format("{} numbers cannot have a fraction", baseName()));
      kind_ = TokenKind::Float;
      ++at_;
      found = readDigits(reach) || found;
    }
    if (!found) fail(0, at_, fmt::format("{} number has no digits", baseName()));
  }

  void readExponent() {
    const char letter = lower(peek());
    if (letter != 'e' && letter != 'p') {
      if (base_ == 16 && kind_ == TokenKind::Float) {
        fail(0, at_, "a hexadecimal fraction needs a `p` exponent", "add `p0`");
      }
      return;
    }
    const size_t start = at_++;
    if (base_ != (letter == 'e' ? 10 : 16)) {
      fail(start, at_,
           fmt::format("only {} numbers take the exponent `{}`", letter == 'e' ? "decimal" : "hexadecimal", letter));
    }
    kind_ = TokenKind::Float;
    if (peek() == '+' || peek() == '-') ++at_;
    if (!readDigits(10)) fail(start, at_, "exponent has no digits");
  }

  void checkDigits() {
    const bool zeroMakesOctal = !prefixed() && kind_ == TokenKind::Integer && text_[0] == '0';
    const uint32_t base = zeroMakesOctal ? 8 : base_;
    if (base >= 10) return;
    for (size_t i = prefixed() ? 2 : 0; i < at_; ++i) {
      if (digitValue(text_[i]) < base || digitValue(text_[i]) >= 10) continue;
      fail(i, i + 1, fmt::format("`{}` is not a digit of {} numbers", text_[i], baseName()),
           zeroMakesOctal ? "an integer that starts with `0` is octal" : "");
      return;
    }
  }

  void checkSeparators() {
    const auto isDigit = [&](size_t i) { return i < at_ && digitValue(text_[i]) < std::max(base_, 10U); };
    for (size_t i = 1; i < at_ && !flaw_; ++i) {
      const bool followsPrefix = prefixed() && i == 2;
      if (text_[i] == '_' && !((followsPrefix || isDigit(i - 1)) && isDigit(i + 1))) {
        fail(i, i + 1, "`_` must stand between digits");
      }
    }
  }

  std::string_view text_;
  size_t at_ = 0;
  uint32_t base_ = 10;  // as the prefix says
  bool separated_ = false;
  TokenKind kind_ = TokenKind::Integer;
  std::optional<Flaw> flaw_;
};

Escape scanNumericEscape(std::string_view text, size_t start, size_t digits, uint32_t base, Escape::Form form) {
  Escape escape{form, start};
  for (; escape.length < start + digits; ++escape.length) {
    const uint32_t digit = escape.length < text.size() ? digitValue(text[escape.length]) : kNotADigit;
    if (digit >= base) return {Escape::Form::TooShort, escape.length};
    escape.value = escape.value * base + digit;
  }
  if (escape.value > (form == Escape::Form::Byte ? 0xFFU : 0x10FFFFU)) escape.form = Escape::Form::TooLarge;
  if (escape.value >= 0xD800 && escape.value <= 0xDFFF) escape.form = Escape::Form::Surrogate;
  return escape;
}

std::optional<Flaw> flawOf(const Escape& escape, std::string_view text, size_t at, Code code) {
  const std::string_view written = text.substr(at, escape.length);
  const auto flaw = [&](std::string_view problem, std::string help) {
    return Flaw{code, at, at + escape.length, fmt::format("escape `{}` {}", written, problem), std::move(help)};
  };
  switch (escape.form) {
    case Escape::Form::Unknown:
      return flaw("is unknown", written == "\\'" || written == "\\\"" ? "this quote needs no backslash here"
                                                                      : R"(write a backslash as `\\`)");
    case Escape::Form::TooShort:
      return flaw("has too few digits", R"(the forms are `\377`, `\xFF`, `\uFFFF` and `\U0010FFFF`)");
    case Escape::Form::TooLarge:
      return flaw("is too large", R"(the largest byte is `\377`, and the largest character `\U0010FFFF`)");
    case Escape::Form::Surrogate:
      return flaw("is half of a surrogate pair", R"(write the whole character with `\U` and eight digits)");
    default:
      return std::nullopt;
  }
}

ScannedLiteral scanRawString(std::string_view text) {
  const size_t close = text.find('`', 1);
  if (close != std::string_view::npos) return {TokenKind::String, close + 1};
  return {TokenKind::String, text.size(), Flaw{code::kBadString, 0, 1, "raw string is never closed"}};
}

}  // namespace

ScannedLiteral scanNumber(std::string_view text) { return NumberScanner(text).scan(); }

Escape scanEscape(std::string_view text, char quote) {
  constexpr std::string_view kLetters = "abfnrtv\\";
  constexpr std::string_view kValues = "\a\b\f\n\r\t\v\\";
  const char letter = text.size() > 1 ? text[1] : '\n';
  if (letter == quote) return {Escape::Form::Byte, 2, static_cast<uint32_t>(quote)};
  if (const size_t i = kLetters.find(letter); i != std::string_view::npos) {
    return {Escape::Form::Byte, 2, static_cast<uint32_t>(kValues[i])};
  }
  if (digitValue(letter) < 8) return scanNumericEscape(text, 1, 3, 8, Escape::Form::Byte);
  if (letter == 'x') return scanNumericEscape(text, 2, 2, 16, Escape::Form::Byte);
  if (lower(letter) == 'u') return scanNumericEscape(text, 2, letter == 'u' ? 4 : 8, 16, Escape::Form::CodePoint);
  if (letter == '\n' || letter == '\r') return {Escape::Form::Unknown, 1};
  return {Escape::Form::Unknown, 1 + firstCharacter(text.substr(1)).length};
}

ScannedLiteral scanQuoted(std::string_view text) {
  const char quote = text[0];
  if (quote == '`') return scanRawString(text);
  const bool isRune = quote == '\'';
  const Code code = isRune ? code::kBadRune : code::kBadString;
  ScannedLiteral literal{isRune ? TokenKind::Rune : TokenKind::String, 1};
  size_t& at = literal.length;
  size_t characters = 0;
  for (; at < text.size() && text[at] != quote && text[at] != '\n'; ++characters) {
    if (text[at] != '\\') {
      at += firstCharacter(text.substr(at)).length;
      continue;
    }
    const Escape escape = scanEscape(text.substr(at), quote);
    if (!literal.flaw) literal.flaw = flawOf(escape, text, at, code);
    at += escape.length;
  }
  if (at == text.size() || text[at] != quote) {
    literal.flaw = Flaw{code, 0, 1, fmt::format("{} is not closed on its line", isRune ? "rune" : "string"),
                        isRune ? "" : "a string in backquotes may span lines"};
    return literal;
  }
  ++at;
  if (isRune && characters != 1 && !literal.flaw) {
    literal.flaw = Flaw{code, 0, at, "a rune holds exactly one character", "write a string in double quotes"};
  }
  return literal;
}

}  // namespace opc::syntax

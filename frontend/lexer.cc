#include "frontend/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "diagnostics/codes/syntax.h"
#include "frontend/literal_scanner.h"
#include "frontend/unicode.h"

namespace opc::syntax {
namespace {

using enum TokenKind;

constexpr size_t kNowhere = std::string_view::npos;

struct Symbol {
  std::string_view text;
  TokenKind kind;
  Operator op = Operator::Add;
};

// Those with the same first character stand together, longest first, down to that character alone. None has over three.
// clang-format off
constexpr Symbol kSymbols[] = {
    {"(", LeftParen}, {")", RightParen}, {"[", LeftBracket}, {"]", RightBracket}, {"{", LeftBrace}, {"}", RightBrace},
    {",", Comma}, {";", Semicolon}, {"@", At}, {"?", Question}, {"~", Foreign},
    {"...", Ellipsis}, {".", Dot},
    {":=", Define}, {":", Colon},
    {"==", Infix, Operator::Eq}, {"=", Assign},
    {"!=", Infix, Operator::Ne}, {"!", Not, Operator::Not},
    {"++", Foreign}, {"+=", Update, Operator::Add}, {"+", Sign, Operator::Add},
    {"--", Foreign}, {"-=", Update, Operator::Sub}, {"-", Sign, Operator::Sub},
    {"*=", Update, Operator::Mul}, {"*", Infix, Operator::Mul},
    {"/=", Update, Operator::Div}, {"/", Infix, Operator::Div},
    {"%=", Update, Operator::Rem}, {"%", Infix, Operator::Rem},
    {"^=", Update, Operator::Xor}, {"^", Caret, Operator::Xor},
    {"||=", Update, Operator::LogicalOr}, {"||", Infix, Operator::LogicalOr},
    {"|=", Update, Operator::Or}, {"|", Infix, Operator::Or},
    {"&&=", Update, Operator::LogicalAnd}, {"&&", Infix, Operator::LogicalAnd},
    {"&^=", Update, Operator::AndNot}, {"&^", Infix, Operator::AndNot},
    {"&=", Update, Operator::And}, {"&", Infix, Operator::And},
    {"<<=", Update, Operator::Shl}, {"<<", Infix, Operator::Shl},
    {"<-", Foreign}, {"<=", Infix, Operator::Le}, {"<", Infix, Operator::Lt},
    {">>=", Update, Operator::Shr}, {">>", Infix, Operator::Shr},
    {">=", GreaterEqual, Operator::Ge}, {">", Infix, Operator::Gt},
};
// clang-format on

// For each byte the first symbol that starts with it, or the table's size.
constexpr auto kFirstSymbol = [] {
  std::array<uint8_t, 256> first{};
  first.fill(std::size(kSymbols));
  for (uint8_t i = std::size(kSymbols); i-- > 0;) first[static_cast<unsigned char>(kSymbols[i].text[0])] = i;
  return first;
}();

inline const Symbol* findSymbol(std::string_view text) {
  const size_t first = kFirstSymbol[static_cast<unsigned char>(text[0])];
  if (first == std::size(kSymbols)) return nullptr;
  const char second = text.size() > 1 ? text[1] : '\0';
  const char third = text.size() > 2 ? text[2] : '\0';
  for (const Symbol* symbol = &kSymbols[first];; ++symbol) {
    const std::string_view wanted = symbol->text;
    if (wanted.size() == 1 || (wanted[1] == second && (wanted.size() == 2 || wanted[2] == third))) return symbol;
  }
}

bool isBlank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isQuote(char c) { return c == '"' || c == '\'' || c == '`'; }

bool startsLiteral(std::string_view text) {
  return isDigit(text[0]) || isQuote(text[0]) || (text[0] == '.' && text.size() > 1 && isDigit(text[1]));
}

ScannedLiteral scanLiteral(std::string_view text) { return isQuote(text[0]) ? scanQuoted(text) : scanNumber(text); }

// Of the comment that `text` starts with, without its line end; 0 if there is none or it is never closed.
size_t commentLength(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  const size_t close = text.starts_with("/*") ? text.find("*/", 2) : kNowhere;
  return close == kNowhere ? 0 : close + 2;
}

// Characters that arrive with text pasted from a paper or a web page.
struct Lookalike {
  uint32_t first;
  uint32_t last;
  std::string_view name;
  std::string_view meant;
};

constexpr Lookalike kLookalikes[] = {
    {0x00A0, 0x00A0, "a non-breaking space", " "},  {0x00D7, 0x00D7, "a multiplication sign", "*"},
    {0x00F7, 0x00F7, "a division sign", "/"},       {0x2000, 0x200A, "a typographic space", " "},
    {0x200B, 0x200F, "an invisible character", ""}, {0x2010, 0x2015, "a dash", "-"},
    {0x2018, 0x2019, "a curly quote", "'"},         {0x201C, 0x201E, "a curly quote", "\""},
    {0x2026, 0x2026, "an ellipsis", "..."},         {0x202F, 0x202F, "a non-breaking space", " "},
    {0x2212, 0x2212, "a minus sign", "-"},          {0x2260, 0x2260, "a not-equal sign", "!="},
    {0x2264, 0x2264, "a less-or-equal sign", "<="}, {0x2265, 0x2265, "a greater-or-equal sign", ">="},
    {0x3000, 0x3000, "an ideographic space", " "},
};

Diagnostic explainCharacter(uint32_t character, Span span) {
  const bool plain = character > ' ' && character < 0x7F;
  const std::string shown =
      plain ? fmt::format("`{}`", static_cast<char>(character)) : fmt::format("U+{:04X}", character);
  Diagnostic diagnostic{code::kBadCharacter, span, "unexpected character " + shown};
  if (character == '#') diagnostic.help("a comment starts with `//`");
  if (character == '\\') diagnostic.help("to continue a line, end it with an operator or break it inside parentheses");
  for (const Lookalike& lookalike : kLookalikes) {
    if (character < lookalike.first || character > lookalike.last) continue;
    diagnostic.message += fmt::format(", {}", lookalike.name);
    diagnostic.help(lookalike.meant.empty()  ? "remove it"
                    : lookalike.meant == " " ? "write a plain space"
                                             : fmt::format("write `{}`", lookalike.meant));
    diagnostic.fix = Fix{span, std::string(lookalike.meant)};
  }
  return diagnostic;
}

struct Measured {
  TokenKind kind;
  size_t length;
  Operator op = Operator::Add;
};

// The token that `text` starts with.
Measured measure(std::string_view text) {
  if (startsLiteral(text)) {
    const ScannedLiteral literal = scanLiteral(text);
    return {literal.flaw ? Bad : literal.kind, literal.length};
  }
  if (text.starts_with("/*")) return {Bad, text.size()};
  if (const Symbol* symbol = findSymbol(text)) return {symbol->kind, symbol->text.size(), symbol->op};
  const size_t length = nameLength(text);
  return length > 0 ? Measured{Name, length} : Measured{Bad, firstCharacter(text).length};
}

}  // namespace

uint32_t Lexer::firstOffset() const { return text_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; }

// Takes the commonest tokens without a call: names in ASCII, decimal integers, and symbols that can start nothing else.
Token Lexer::scan(uint32_t offset) const {
  if (offset == 0) return scanAny(offset);
  const char* text = text_.data();
  const size_t size = text_.size();
  bool startsLine = false;
  uint32_t begin = offset;
  for (; begin < size && isBlank(text[begin]); ++begin) startsLine |= text[begin] == '\n';
  if (begin >= size) return scanAny(offset);
  const char first = text[begin];
  uint32_t end = begin + 1;
  if (isDigit(first)) {
    while (end < size && isDigit(text[end])) ++end;
    const bool goesOn = end < size && (isAsciiOfName(text[end]) || text[end] == '.');
    if (!goesOn && (first != '0' || end == begin + 1)) return {Integer, Operator::Add, startsLine, offset, begin, end};
  } else if (isAsciiOfName(first)) {
    while (end < size && isAsciiOfName(text[end])) ++end;
    if (end == size || isAscii(text[end])) return {Name, Operator::Add, startsLine, offset, begin, end};
  } else if (const Symbol* symbol = first != '.' && first != '/' ? findSymbol({text + begin, size - begin}) : nullptr) {
    return {symbol->kind, symbol->op, startsLine, offset, begin, static_cast<uint32_t>(begin + symbol->text.size())};
  }
  return scanAny(offset);
}

[[gnu::noinline]] Token Lexer::scanAny(uint32_t offset) const {
  bool startsLine = offset == 0;
  size_t at = offset == 0 ? firstOffset() : offset;
  while (at < text_.size()) {
    if (isBlank(text_[at])) {
      startsLine |= text_[at++] == '\n';
      continue;
    }
    const size_t length = text_[at] == '/' ? commentLength(text_.substr(at)) : 0;
    if (length == 0) break;
    startsLine |= text_.substr(at, length).find('\n') != kNowhere;
    at += length;
  }
  const auto [kind, length, op] = at < text_.size() ? measure(text_.substr(at)) : Measured{End, 0};
  return {kind, op, startsLine, offset, static_cast<uint32_t>(at), static_cast<uint32_t>(at + length)};
}

Diagnostic Lexer::explain(const Token& token) const {
  const std::string_view text = text_.substr(token.begin);
  const auto part = [&](size_t begin, size_t end) {
    return Span{file_, static_cast<uint32_t>(token.begin + begin), static_cast<uint32_t>(token.begin + end)};
  };
  if (text.starts_with("/*")) return {code::kUnclosedComment, part(0, 2), "comment is never closed"};
  std::optional<Flaw> flaw = startsLiteral(text) ? scanLiteral(text).flaw : std::nullopt;
  if (!flaw) return explainCharacter(firstCharacter(text).value, spanOf(token));
  Diagnostic diagnostic{flaw->code, part(flaw->begin, flaw->end), std::move(flaw->message)};
  if (!flaw->help.empty()) diagnostic.help(std::move(flaw->help));
  return diagnostic;
}

Span Lexer::docAbove(const Token& token) const {
  if (!token.startsLine || token.begin - token.gap < std::size("//")) return {};
  Span above;                     // the run of comments that ends on the previous line
  Span here;                      // the comments on this line
  bool hasCode = token.gap != 0;  // they follow a token, so they are about that
  for (uint32_t at = token.gap; at < token.begin;) {
    if (text_[at] == '/') {
      const auto end = static_cast<uint32_t>(at + commentLength(text_.substr(at)));
      if (!hasCode) here = {file_, here.file ? here.begin : at, end};
      at = end;
    } else if (text_[at++] == '\n') {
      above = above.file && here.file ? above.through(here) : here;
      here = {};
      hasCode = false;
    }
  }
  return above;
}

uint32_t Lexer::lineStart(uint32_t offset) const {
  const size_t lineEnd = text_.substr(0, offset).rfind('\n');
  return lineEnd == kNowhere ? firstOffset() : lineEnd + 1;
}

uint32_t Lexer::indentAt(uint32_t offset) const {
  const uint32_t start = lineStart(offset);
  return std::min(text_.find_first_not_of(" \t", start), text_.size()) - start;
}

}  // namespace opc::syntax

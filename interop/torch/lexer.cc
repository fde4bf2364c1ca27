#include "interop/torch/lexer.h"

#include <fmt/format.h>
#include <utf8.h>

#include <cstdlib>

#include "interop/cursor.h"

namespace opc::interop::torch {
namespace {

Form formOfWord(std::string_view word) {
  if (isOneOf(word, {"and",  "as",       "assert", "break", "class",  "continue", "def",    "del",
                     "elif", "Ellipsis", "else",   "for",   "global", "if",       "import", "in",
                     "is",   "not",      "or",     "pass",  "raise",  "return",   "while",  "with"})) {
    return Form::Keyword;
  }
  if (isOneOf(word, {"Future", "RRef", "Await"})) return Form::Wrapper;
  if (isOneOf(word, {"True", "False"})) return Form::Boolean;
  if (word == "Dict") return Form::Dict;
  if (word == "Union") return Form::Union;
  if (word == "__torch__") return Form::Class;
  if (word == "NoneType") return Form::NoneType;
  return word == "None" ? Form::None : Form::Name;
}

Form formOfMark(char mark) {
  constexpr std::string_view kMarks = "()[],:.*|!?=-";
  constexpr Form kForms[] = {Form::Open,     Form::Close,  Form::OpenSquare, Form::CloseSquare, Form::Comma,
                             Form::Colon,    Form::Dot,    Form::Star,       Form::Bar,         Form::Bang,
                             Form::Question, Form::Equals, Form::Minus};
  const size_t index = kMarks.find(mark);
  return index == std::string_view::npos ? Form::Invalid : kForms[index];
}

Form scanString(TextCursor& cursor) {
  const std::string triple(3, cursor.peek());
  const std::string_view quote = std::string_view(triple).substr(0, cursor.rest().starts_with(triple) ? 3 : 1);
  for (cursor.take(quote); !cursor.take(quote); cursor.advance(cursor.peek() == '\\' ? 2 : 1)) {
    if (cursor.atEnd() || (cursor.peek() == '\n' && quote.size() == 1)) return Form::Invalid;
  }
  return Form::String;
}

// The text ends in a null character.
Form scan(TextCursor& cursor) {
  const char first = cursor.peek();
  if (isDigit(first) || (first == '.' && isDigit(cursor.peek(1)))) {
    char* end = nullptr;
    static_cast<void>(std::strtod(cursor.rest().data(), &end));  // NOLINT(bugprone-suspicious-stringview-data-usage)
    cursor.advance(end - cursor.rest().data());
    cursor.take("j");
    return Form::Number;
  }
  if (isQuote(first)) return scanString(cursor);
  if (isWordCharacter(first)) return formOfWord(cursor.takeWhile(isWordCharacter));
  if (cursor.take("->")) return Form::Arrow;
  if (cursor.take("...")) return Form::Dots;
  if (cursor.takeWhile([](char c) { return !isAscii(c); }).empty()) cursor.advance();
  return formOfMark(first);
}

// Gives the first line break that it passes.
std::optional<Range> skipBlanks(TextCursor& cursor) {
  std::optional<Range> lineBreak;
  while (true) {
    if (cursor.peek() == '\n' && !lineBreak) lineBreak = {cursor.offset(), cursor.offset() + 1};
    if (cursor.peek() == '#' && !cursor.rest().starts_with("# type:")) {
      cursor.skipToLineEnd();
    } else if (isBlank(cursor.peek())) {
      cursor.advance();
    } else if (!cursor.take("\\\n")) {
      return lineBreak;
    }
  }
}

// So that it fits on a line of UTF-8.
std::string plainLiteral(std::string_view literal) {
  const auto isControl = [](char c) { return isAscii(c) && (c < ' ' || c == '\x7F'); };
  if (std::ranges::none_of(literal, isControl) && utf8::is_valid(literal.begin(), literal.end()))
    return std::string(literal);
  std::string plain = "\"";
  for (const char c : stringValue(literal).value_or("")) {
    const bool isEscaped = isControl(c) || !isAscii(c) || c == '"' || c == '\\';
    plain += isEscaped ? fmt::format("\\{:03o}", static_cast<unsigned char>(c)) : std::string(1, c);
  }
  return plain + '"';
}

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  const std::string terminated(text);
  std::vector<Token> tokens;
  int depth = 0;
  for (TextCursor cursor(terminated);;) {
    const std::optional<Range> lineBreak = skipBlanks(cursor);
    if (cursor.atEnd()) break;
    if (lineBreak && depth == 0 && !tokens.empty()) tokens.push_back({Form::Newline, *lineBreak});
    const size_t begin = cursor.offset();
    Token token{scan(cursor), {begin, cursor.offset()}};
    if (token.form == Form::Open || token.form == Form::OpenSquare) ++depth;
    if (token.form == Form::Close || token.form == Form::CloseSquare) --depth;
    const Form previous = tokens.empty() ? Form::End : tokens.back().form;
    if (token.form == Form::Open && previous == Form::Arrow) token.form = Form::Results;
    if (token.form == Form::CloseSquare && previous == Form::OpenSquare) {
      tokens.back() = {Form::Empty, tokens.back().range.through(token.range)};
    } else {
      tokens.push_back(token);
    }
  }
  tokens.push_back({Form::End, {text.size(), text.size()}});
  return tokens;
}

std::optional<std::string> stringValue(std::string_view literal) {
  constexpr std::string_view kEscapes = "\\'\"\nabfnvt";
  constexpr std::string_view kMeanings = "\\'\"\n\a\b\f\n\v\t";
  const size_t quotes = literal.starts_with(std::string(3, literal.front())) ? 3 : 1;
  std::string value;
  for (TextCursor cursor(literal.substr(quotes, literal.size() - (2 * quotes))); !cursor.atEnd(); cursor.advance()) {
    const auto isOctal = [&](size_t ahead) { return cursor.peek(ahead) >= '0' && cursor.peek(ahead) <= '7'; };
    if (!cursor.take("\\")) {
      value += cursor.peek();
    } else if (const size_t index = kEscapes.find(cursor.peek()); index != std::string_view::npos) {
      value += kMeanings[index];
    } else if (isOctal(0) && isOctal(1) && isOctal(2) && cursor.peek() < '4') {
      value += static_cast<char>(std::stoi(std::string(cursor.rest().substr(0, 3)), nullptr, 8));
      cursor.advance(2);
    } else {
      return std::nullopt;
    }
  }
  return value;
}

std::string onOneLine(std::span<const Token> tokens, std::string_view text) {
  std::string line;
  Form previous = Form::End;
  for (const auto& [form, range] : tokens) {
    const bool isName = form >= Form::Name && form <= Form::Class;
    const bool endsType = (previous >= Form::Name && previous <= Form::NoneType) || previous == Form::Close ||
                          previous == Form::CloseSquare || previous == Form::Empty || previous == Form::Bang ||
                          previous == Form::Question;
    if ((isName && endsType) || form == Form::Arrow || previous == Form::Arrow || previous == Form::Comma) line += ' ';
    const std::string_view spelling = form == Form::Empty ? "[]" : range.of(text);
    line += form == Form::String ? plainLiteral(spelling) : std::string(spelling);
    previous = form;
  }
  return line;
}

}  // namespace opc::interop::torch

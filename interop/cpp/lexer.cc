#include "interop/cpp/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "interop/characters.h"
#include "interop/escapes.h"

namespace opc::interop {
namespace {

bool isNameCharacter(char c) { return isWordCharacter(c) || c == '$' || !isAscii(c); }

// Plain text keeps its spelling, for `#`, and an ASCII character its value, for a condition, which refuses all else.
std::string harmlessCharacter(std::string_view inside) {
  const auto isPlain = [](char c) { return c >= ' ' && c <= '~' && c != '\\' && c != '"' && c != '?'; };
  if (!inside.empty() && std::ranges::all_of(inside, isPlain)) return fmt::format("'{}'", inside);
  const std::string value = unescape(inside, HexDigits::Any).bytes;
  return value.size() == 1 && isAscii(value[0]) ? fmt::format("'\\{:03o}'", int{value[0]}) : "'  '";
}

bool isLiteralPrefix(std::string_view word) {
  return word.empty() || word == "L" || word == "u" || word == "U" || word == "u8";
}

}  // namespace

size_t spliceLength(std::string_view text) {
  if (!text.starts_with('\\')) return 0;
  const size_t lineEnd = text.find_first_not_of(" \t", 1);
  if (lineEnd == std::string_view::npos || (text[lineEnd] != '\n' && text[lineEnd] != '\r')) return 0;
  return lineEnd + (text.substr(lineEnd).starts_with("\r\n") ? 2 : 1);
}

CppLexer::CppLexer(std::string_view text) : text_(text) {
  moveTo(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

void CppLexer::moveTo(size_t offset) {
  end_ = offset_ = std::min(offset, text_.size());
  while (const size_t splice = spliceLength(text_.substr(offset_))) offset_ += splice;
}

bool CppLexer::take(std::string_view wanted) {
  const CppLexer before = *this;
  for (const char c : wanted) {
    if (peek() != c) {
      *this = before;
      return false;
    }
    advance();
  }
  return true;
}

std::vector<Lexeme> CppLexer::nextLine() {
  std::vector<Lexeme> line;
  bool afterBlank = false;
  while (!atLineEnd()) {
    const char c = peek();
    if (c == '/' && skipComment()) {
      afterBlank = true;
    } else if ((isAscii(c) && c <= ' ') || c == '\x7F' || c == '\\' || c == '@' || c == '`') {
      afterBlank = true;
      advance();
    } else {
      Lexeme& lexeme = line.emplace_back();
      lexeme.begin = static_cast<uint32_t>(offset_);
      lexeme.afterBlank = std::exchange(afterBlank, false);
      scan(lexeme);
      lexeme.end = static_cast<uint32_t>(end_);
    }
  }
  advance();
  return line;
}

bool CppLexer::skipComment() {
  if (take("//")) {
    while (!atLineEnd()) advance();
    return true;
  }
  if (!take("/*")) return false;
  while (!atEnd() && !take("*/")) advance();
  return true;
}

// A quote that is not closed takes the rest of its line, as in a compiler.
bool CppLexer::skipQuoted() {
  const char quote = peek();
  for (advance(); !atLineEnd() && peek() != quote; advance()) {
    if (peek() == '\\') advance();
  }
  return take({&quote, 1});
}

bool CppLexer::skipRawString() {
  constexpr size_t kLongestDelimiter = 16;
  const std::string_view head = text_.substr(offset_ + 1, kLongestDelimiter + 1);
  const size_t open = head.find('(');
  if (open == std::string_view::npos) return false;
  const std::string closer = ")" + std::string(head.substr(0, open)) + '"';
  const size_t close = text_.find(closer, offset_ + open + 2);
  moveTo(close == std::string_view::npos ? text_.size() : close + closer.size());
  return close != std::string_view::npos;
}

void CppLexer::scan(Lexeme& lexeme) {
  if (isQuote(peek())) {
    scanQuoted(lexeme);
  } else if (isDigit(peek())) {
    scanNumber(lexeme);
  } else if (isNameCharacter(peek())) {
    scanWord(lexeme);
  } else if (take("##")) {
    lexeme.text = "##";
  } else if (take("...")) {
    lexeme.text = "...";
  } else {
    lexeme.text = peek();
    advance();
  }
}

void CppLexer::scanWord(Lexeme& lexeme) {
  std::string word;
  for (; isNameCharacter(peek()); advance()) word += isWordCharacter(peek()) ? peek() : '_';
  if (isQuote(peek()) && isLiteralPrefix(word)) {
    scanQuoted(lexeme);
  } else if (peek() == '"' && word.back() == 'R' && isLiteralPrefix(word.substr(0, word.size() - 1)) &&
             skipRawString()) {
    lexeme.form = Lexeme::Form::String;
  } else {
    lexeme.form = Lexeme::Form::Word;
    lexeme.text = std::move(word);
  }
}

// Digit separators are dropped.
void CppLexer::scanNumber(Lexeme& lexeme) {
  for (;; advance()) {
    const char c = peek();
    if (c == '\'' && offset_ + 1 < text_.size() && isWordCharacter(text_[offset_ + 1])) continue;
    if (!isWordCharacter(c) && c != '.') return;
    lexeme.text += c;
  }
}

void CppLexer::scanQuoted(Lexeme& lexeme) {
  const size_t begin = offset_;
  const bool closed = skipQuoted();
  if (closed && text_[begin] == '"') {
    lexeme.form = Lexeme::Form::String;
    return;
  }
  lexeme.text = harmlessCharacter(closed ? text_.substr(begin + 1, end_ - begin - 2) : "");
}

}  // namespace opc::interop

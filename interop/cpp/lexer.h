// The first phases of translation: lines are spliced, comments become blanks, and the text falls into lexemes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opc::interop {

struct Lexeme {
  enum class Form : uint8_t { Word, String, Other };

  Form form = Form::Other;
  std::string text;  // printable ASCII; empty for a string
  uint32_t begin = 0;
  uint32_t end = 0;
  bool afterBlank = false;
};

// The length of the backslash and line end that the text starts with, or 0.
size_t spliceLength(std::string_view text);

// Takes any bytes. What is not C++, such as prose under `#if 0`, becomes harmless lexemes.
class CppLexer {
 public:
  explicit CppLexer(std::string_view text);

  bool atEnd() const { return offset_ >= text_.size(); }
  std::vector<Lexeme> nextLine();

 private:
  char peek() const { return atEnd() ? '\0' : text_[offset_]; }
  bool atLineEnd() const { return atEnd() || peek() == '\n' || peek() == '\r'; }
  void moveTo(size_t offset);
  void advance() { moveTo(offset_ + 1); }
  bool take(std::string_view wanted);

  bool skipComment();
  bool skipQuoted();
  bool skipRawString();
  void scan(Lexeme& lexeme);
  void scanWord(Lexeme& lexeme);
  void scanNumber(Lexeme& lexeme);
  void scanQuoted(Lexeme& lexeme);

  std::string_view text_;
  size_t offset_ = 0;
  size_t end_ = 0;  // of the last character passed; splices may lie between it and offset_
};

}  // namespace opc::interop

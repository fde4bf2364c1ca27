// Go's tokens, with `@` and `?`. The lexer has no state, so looking ahead or going back is scanning at another offset.
#pragma once

#include <string_view>

#include "diagnostics/diagnostic.h"
#include "frontend/token.h"

namespace opc::syntax {

class Lexer {
 public:
  // The text has passed checkEncoding.
  Lexer(FileId file, std::string_view text) : file_(file), text_(text) {}

  // A lexer to which the text ends at `end`.
  Lexer upTo(uint32_t end) const { return {file_, text_.substr(0, end)}; }

  // The first token at or after `offset`, which is 0 or the end of a token.
  Token scan(uint32_t offset) const;
  Token after(const Token& token) const { return scan(token.end); }

  // What is wrong with a Bad token.
  Diagnostic explain(const Token& token) const;

  // The comments on the lines directly above a token that starts its line, or nowhere.
  Span docAbove(const Token& token) const;
  // The number of blanks that start the line on which `offset` lies.
  uint32_t indentAt(uint32_t offset) const;
  uint32_t lineStart(uint32_t offset) const;
  std::string_view restOfLine(uint32_t offset) const { return text_.substr(offset, text_.find('\n', offset) - offset); }

  std::string_view textOf(const Token& token) const { return {text_.data() + token.begin, token.end - token.begin}; }
  Span spanOf(const Token& token) const { return {file_, token.begin, token.end}; }

 private:
  uint32_t firstOffset() const;
  Token scanAny(uint32_t offset) const;

  FileId file_;
  std::string_view text_;
};

}  // namespace opc::syntax

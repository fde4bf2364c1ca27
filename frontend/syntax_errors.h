// Reports what the grammar rejects, and finds where to go on after it.
#pragma once

#include <string>

#include "diagnostics/diagnostic.h"
#include "frontend/token_cursor.h"

namespace opc::syntax {

// Thrown where the cursor's current token cannot continue its line.
struct Mismatch {
  std::string expected;  // in words
};

// Thrown once a file has had too many errors.
struct GaveUp {};

// A punctuation token in backquotes, as messages show it.
std::string quoted(TokenKind kind);

class SyntaxErrors {
 public:
  SyntaxErrors(const Lexer& lexer, TokenCursor& cursor, Diagnostics& diagnostics)
      : lexer_(lexer), cursor_(cursor), diagnostics_(diagnostics) {}

  Diagnostic& report(Span span, Code code, std::string message) { return add({code, span, std::move(message)}); }
  Diagnostic& report(Span span, std::string message);
  // Reports that the closer of `opener` is missing after the previous token.
  void reportUnclosed(const Token& opener);
  // Reports the mismatch, and moves the cursor to the end of the line, to its block, or to the start of the next line.
  void recover(const Mismatch& mismatch);

  int count() const { return count_; }
  // Whether recovery has passed over something that may have declared a name.
  bool skippedDeclaration() const { return skippedDeclaration_; }

 private:
  Diagnostic& add(Diagnostic diagnostic);
  Diagnostic describe(const std::string& expected, bool lineEnded) const;
  Diagnostic describeBrokenLine() const;
  bool skipLine();
  void skipRestOfString(const Token& string);

  const Lexer& lexer_;
  TokenCursor& cursor_;
  Diagnostics& diagnostics_;
  int count_ = 0;
  uint32_t lastLine_ = UINT32_MAX;  // where the line of the last mismatch starts
  bool skippedDeclaration_ = false;
};

// Whether the tokens from `token` on look like a declaration, wherever they stand.
bool looksLikeDeclaration(const Lexer& lexer, const Token& token);

}  // namespace opc::syntax

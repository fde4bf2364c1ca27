// The tokens as the grammar sees them: with semicolons for line ends, and with the keywords told from the names.
#pragma once

#include <vector>

#include "frontend/lexer.h"

namespace opc::syntax {

// What a line stands directly in. A line is a declaration, a member or a statement up to its end or its block,
// however many line ends it holds.
enum class Container : uint8_t { File, Group, Block };

// Thrown where the nesting passes Limits::kNesting.
struct TooDeep {
  Span span;
};

// The keyword that `word` would be at the start of a line in `container`, or Name.
TokenKind leadingKeyword(std::string_view word, Container container);

class TokenCursor {
 public:
  explicit TokenCursor(const Lexer& lexer, uint32_t begin = 0)
      : lexer_(lexer), current_(lexer.scan(begin)), upcoming_(lexer.after(current_)) {}

  // Makes the current token the first of a line that lies within `depth` blocks or groups.
  void startLine(Container container, int depth);
  void advance();
  // Goes back to the first token of the line.
  void rewind();

  const Token& current() const { return current_; }
  bool at(TokenKind kind) const { return current_.kind == kind; }
  // At a semicolon that stands for a line end.
  bool atLineEnd() const { return at(TokenKind::Semicolon) && current_.begin == current_.end; }
  // The next token, as the lexer gives it.
  const Token& upcoming() const { return upcoming_; }
  // At a line end that cannot be meant, since the next line starts with an operator or the like.
  bool atBrokenLine() const;
  bool atPrefixOperator() const;
  const Token& previous() const { return previous_; }
  const Token& first() const { return first_; }
  Container container() const { return container_; }
  int depth() const { return depth_; }
  // The brackets opened on this line and not yet closed, outermost first.
  const std::vector<Token>& open() const { return open_; }
  // Whether a token of this kind would close one of them.
  bool closes(TokenKind kind) const;

 private:
  void trackNesting();
  bool isAssigned() const;
  bool startsSizeMember() const;
  bool startsEach() const;
  TokenKind innerKeyword(std::string_view word, bool afterOperand) const;

  const Lexer& lexer_;
  Token current_;
  Token upcoming_;
  Token previous_;
  Token first_;
  Container container_ = Container::File;
  int depth_ = 0;
  int prefixes_ = 0;  // operators in a row before the current token
  std::vector<Token> open_;
};

}  // namespace opc::syntax

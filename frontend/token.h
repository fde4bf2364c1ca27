#pragma once

#include <cstdint>

#include "types/operator.h"

namespace opc::syntax {

// The tokens of grammar/OpParser.g4, in its order.
enum class TokenKind : uint8_t {
  End,
  Name,
  Integer,
  Float,
  Imaginary,
  Rune,
  String,
  Sign,
  Caret,
  Not,
  GreaterEqual,
  Infix,
  Update,
  Assign,
  Define,
  LeftParen,
  RightParen,
  LeftBracket,
  RightBracket,
  LeftBrace,
  RightBrace,
  Comma,
  TrailingComma,
  Semicolon,  // empty if it stands for a line end
  Dot,
  Ellipsis,
  At,
  Question,
  Colon,
  // The lexer gives a Name for each of these; see TokenCursor.
  Package,
  Import,
  Const,
  Type,
  Func,
  Op,
  Assert,
  Attr,
  Require,
  Return,
  If,
  Else,
  For,
  In,
  Ref,
  Var,
  Break,
  Continue,
  Size,
  Each,
  Bad,      // malformed; see Lexer::explain
  Foreign,  // one of Go's that this language has no use for, such as `++` and `<-`
};

struct Token {
  TokenKind kind = TokenKind::End;
  Operator op = Operator::Add;  // of an operator or an Update; its infix meaning if it has two
  bool startsLine = false;      // there is a line end, or the start of the file, in its gap
  uint32_t gap = 0;             // where the blanks and comments before it begin
  uint32_t begin = 0;
  uint32_t end = 0;
};

constexpr bool isOpener(TokenKind kind) {
  return kind == TokenKind::LeftParen || kind == TokenKind::LeftBracket || kind == TokenKind::LeftBrace;
}

constexpr bool isCloser(TokenKind kind) {
  return kind == TokenKind::RightParen || kind == TokenKind::RightBracket || kind == TokenKind::RightBrace;
}

constexpr TokenKind closerOf(TokenKind opener) { return static_cast<TokenKind>(static_cast<int>(opener) + 1); }

constexpr bool endsOperand(TokenKind kind) {
  return (kind >= TokenKind::Name && kind <= TokenKind::String) || isCloser(kind) || kind == TokenKind::Question ||
         kind == TokenKind::Bad;
}

}  // namespace opc::syntax

#include "frontend/token_cursor.h"

#include <algorithm>
#include <utility>

#include "support/limits.h"

namespace opc::syntax {
namespace {

using enum TokenKind;

struct Keyword {
  std::string_view word;
  TokenKind kind;
  Container container;
};

constexpr Keyword kLeadingKeywords[] = {
    {"const", Const, Container::File},      {"op", Op, Container::File},
    {"func", Func, Container::File},        {"type", Type, Container::File},
    {"assert", Assert, Container::File},    {"import", Import, Container::File},
    {"package", Package, Container::File},  {"attr", Attr, Container::Block},
    {"require", Require, Container::Block}, {"return", Return, Container::Block},
    {"if", If, Container::Block},           {"else", Else, Container::Block},
    {"for", For, Container::Block},         {"var", Var, Container::Block},
    {"break", Break, Container::Block},     {"continue", Continue, Container::Block},
};

bool mayEndLine(TokenKind kind) { return endsOperand(kind) || kind == Return || kind == Break || kind == Continue; }

bool mayNest(TokenKind kind) { return (kind >= LeftParen && kind <= RightBrace) || (kind >= Sign && kind <= Not); }

}  // namespace

TokenKind leadingKeyword(std::string_view word, Container container) {
#pragma GCC unroll 16  // so that each word is a constant, and is compared without a call
  for (const Keyword& keyword : kLeadingKeywords) {
    if (keyword.container == container && word == keyword.word) return keyword.kind;
  }
  return Name;
}

void TokenCursor::startLine(Container container, int depth) {
  if (depth > Limits::kNesting) throw TooDeep{lexer_.spanOf(previous_)};
  container_ = container;
  depth_ = depth;
  open_.clear();
  if (at(Name)) {
    const TokenKind keyword = leadingKeyword(lexer_.textOf(current_), container);
    if (keyword != Name && (container == Container::File || !isAssigned())) current_.kind = keyword;
    if (container == Container::Block && startsSizeMember()) current_.kind = Size;
  }
  first_ = current_;
}

void TokenCursor::rewind() {
  current_ = first_;
  upcoming_ = lexer_.after(current_);
  previous_ = {};
  prefixes_ = 0;
  open_.clear();
}

void TokenCursor::advance() {
  if (mayNest(current_.kind)) {
    trackNesting();
  } else {
    prefixes_ = 0;
  }
  const bool overBatch = at(Ellipsis) && previous_.kind == For;
  previous_ = current_;
  if ((upcoming_.startsLine || upcoming_.kind == End) && open_.empty() && mayEndLine(previous_.kind)) {
    current_ = {.kind = Semicolon, .gap = previous_.end, .begin = previous_.end, .end = previous_.end};
    return;
  }
  current_ = std::exchange(upcoming_, lexer_.after(upcoming_));
  if (at(Name)) {
    const TokenKind kind = innerKeyword(lexer_.textOf(current_), overBatch || endsOperand(previous_.kind));
    if (kind == Name) return;
    current_.kind = kind;
    current_.op = Operator::In;
  } else if (at(Comma) && !open_.empty() && isCloser(upcoming_.kind)) {
    current_.kind = TrailingComma;
  }
}

bool TokenCursor::atBrokenLine() const {
  if (!atLineEnd()) return false;
  const TokenKind next = upcoming_.kind;
  return (next >= Sign && next <= LeftParen && next != Not) || next == LeftBracket || next == Comma || next == Dot;
}

bool TokenCursor::atPrefixOperator() const {
  return (at(Sign) || at(Caret) || at(Not)) && !endsOperand(previous_.kind);
}

bool TokenCursor::closes(TokenKind kind) const {
  return std::any_of(open_.rbegin(), open_.rend(), [&](const Token& opener) { return closerOf(opener.kind) == kind; });
}

void TokenCursor::trackNesting() {
  if (isOpener(current_.kind)) {
    open_.push_back(current_);
  } else if (!open_.empty() && closerOf(open_.back().kind) == current_.kind) {
    open_.pop_back();
  } else if (isCloser(current_.kind) && closes(current_.kind)) {
    while (closerOf(open_.back().kind) != current_.kind) open_.pop_back();
    open_.pop_back();
  }
  prefixes_ = atPrefixOperator() ? prefixes_ + 1 : 0;
  if (depth_ + prefixes_ + static_cast<int>(open_.size()) > Limits::kNesting) throw TooDeep{lexer_.spanOf(current_)};
}

// Whether the word that starts a statement is its target, as in `if = x` and `attr[i] = x`.
bool TokenCursor::isAssigned() const {
  Token next = upcoming_;
  for (int brackets = 0; next.kind == LeftBracket || brackets > 0; next = lexer_.after(next)) {
    if (next.kind == End || next.kind == LeftBrace || next.kind == RightBrace) return false;
    if (next.kind == LeftBracket) ++brackets;
    if (next.kind == RightBracket) --brackets;
  }
  return next.kind == Assign || next.kind == Define || next.kind == Update || next.kind == Comma;
}

bool TokenCursor::startsSizeMember() const {
  return lexer_.textOf(current_) == "size" && upcoming_.kind == Name && !upcoming_.startsLine;
}

// At the first word of a dimension, which no operand could follow if it were a name.
bool TokenCursor::startsEach() const {
  const bool inShape = first_.kind == Op && open_.size() == 2 && open_[0].kind == LeftParen;
  if (!inShape || (previous_.kind != LeftBracket && previous_.kind != Comma)) return false;
  const TokenKind next = upcoming_.kind;
  return next == Name || next == Integer || next == Question;
}

// Within a line a word is a keyword only where an operand cannot stand.
TokenKind TokenCursor::innerKeyword(std::string_view word, bool afterOperand) const {
  if (afterOperand) {
    if (word == "in") return In;
    if (word == "for") return For;
    if (word == "if") return If;
    return word == "else" && previous_.kind == RightBrace ? Else : Name;
  }
  if (previous_.kind == Else) return word == "if" ? If : Name;
  if (word == "each" && startsEach()) return Each;
  const bool inArguments = first_.kind == Op && open_.size() == 1 && open_[0].kind == LeftParen;
  return inArguments && (previous_.kind == LeftParen || previous_.kind == Comma) && word == "ref" ? Ref : Name;
}

}  // namespace opc::syntax

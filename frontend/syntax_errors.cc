#include "frontend/syntax_errors.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "diagnostics/codes/syntax.h"
#include "frontend/division.h"
#include "frontend/slips.h"

namespace opc::syntax {
namespace {

using enum TokenKind;

constexpr int kMostErrors = 100;

bool looksLikeLine(const Lexer& lexer, const Token& token, Container container) {
  if (looksLikeDeclaration(lexer, token)) return true;
  if (container == Container::File || lexer.scan(token.gap).kind != Name) return false;
  const Token next = lexer.after(token);
  if (next.kind == Assign || next.kind == Comma) return true;
  if (container == Container::Group) return next.kind == Name || next.startsLine;
  return next.kind == Define || next.kind == Update || next.kind == LeftBracket ||
         leadingKeyword(lexer.textOf(token), container) != Name;
}

// Whether the current token ends a line that is in error.
bool endsLine(const TokenCursor& cursor) {
  const TokenKind kind = cursor.current().kind;
  const TokenKind first = cursor.first().kind;
  if (kind == Semicolon) return cursor.open().empty() && !cursor.atBrokenLine();
  if (kind == LeftBrace) {
    const bool takesBlock = first == Op || first == Func || first == If || first == Else || first == For;
    return takesBlock && (cursor.open().empty() || endsOperand(cursor.previous().kind));
  }
  if (cursor.container() == Container::File) return false;
  return kind == (cursor.container() == Container::Group ? RightParen : RightBrace) && !cursor.closes(kind);
}

// What a line lacks that breaks off before the current token.
std::string lacking(const TokenCursor& cursor) {
  const TokenKind last = cursor.previous().kind;
  if (!cursor.open().empty()) return quoted(closerOf(cursor.open().back().kind));
  const bool wantsName = last == Const || last == Type || last == Func || last == Op || last == Attr || last == Dot;
  return wantsName ? "a name" : "an expression";
}

std::string inWords(const Lexer& lexer, const Token& token) {
  constexpr size_t kLongest = 40;
  const std::string_view text = lexer.textOf(token);
  if (token.kind == String) return "a string";
  if (token.kind == Rune) return "a rune";
  if (text.size() > kLongest) return token.kind == Name ? "a name" : "a number";
  return fmt::format("`{}`", text);
}

}  // namespace

std::string quoted(TokenKind kind) {
  constexpr std::string_view kSpellings[] = {"=", ":=", "(", ")", "[",   "]", "{", "}",
                                             ",", ",",  ";", ".", "...", "@", "?"};
  static_assert(std::size(kSpellings) == static_cast<size_t>(Question) - static_cast<size_t>(Assign) + 1);
  return fmt::format("`{}`", kSpellings[static_cast<size_t>(kind) - static_cast<size_t>(Assign)]);
}

bool looksLikeDeclaration(const Lexer& lexer, const Token& token) {
  if (token.kind == At) return true;
  const TokenKind keyword = leadingKeyword(lexer.textOf(token), Container::File);
  if (keyword == Name) return false;
  const Token second = lexer.after(token);
  if (second.startsLine) return false;
  const TokenKind third = lexer.after(second).kind;
  switch (keyword) {
    case Const:
      return second.kind == Name || second.kind == LeftParen;
    case Type:
      return second.kind == Name && third == Assign;
    case Import:
      return second.kind == String;
    case Op:
    case Func:
      return second.kind == Name && (third == LeftParen || third == LeftBracket);
    default:
      return second.kind != Assign && second.kind != Define && second.kind != Update && second.kind != Comma &&
             second.kind != Semicolon && second.kind != LeftBracket && !isCloser(second.kind) && third != Assign;
  }
}

Diagnostic& SyntaxErrors::add(Diagnostic diagnostic) {
  if (++count_ < kMostErrors) return diagnostics_.add(std::move(diagnostic));
  diagnostics_.add(std::move(diagnostic))
      .note(fmt::format("after {} syntax errors, the rest of the file is not read", kMostErrors));
  throw GaveUp{};
}

Diagnostic& SyntaxErrors::report(Span span, std::string message) {
  return report(span, code::kSyntaxError, std::move(message));
}

void SyntaxErrors::reportUnclosed(const Token& opener) {
  Span span = lexer_.spanOf(cursor_.previous());
  span.begin = span.end;
  report(span, fmt::format("expected {}, found {}", quoted(closerOf(opener.kind)),
                           cursor_.at(End) ? "end of file" : "the next declaration"))
      .related(lexer_.spanOf(opener), fmt::format("this {} is never closed", quoted(opener.kind)));
}

Diagnostic SyntaxErrors::describeBrokenLine() const {
  const Token& next = cursor_.upcoming();
  Diagnostic diagnostic{code::kSyntaxError, lexer_.spanOf(next), "a line cannot start with " + inWords(lexer_, next)};
  diagnostic.related(lexer_.spanOf(cursor_.current()), "the line above ends here")
      .help(fmt::format("to continue that line, move the {} to its end", inWords(lexer_, next)));
  return diagnostic;
}

Diagnostic SyntaxErrors::describe(const std::string& expected, bool lineEnded) const {
  const Token& found = cursor_.current();
  if (found.kind == Bad && !lineEnded) return lexer_.explain(found);
  Span span = lexer_.spanOf(found);
  const bool ended = lineEnded || found.begin == found.end;
  if (ended) span.begin = span.end = found.gap;
  const std::string what = !ended ? inWords(lexer_, found) : found.kind == End ? "end of file" : "end of line";
  Diagnostic diagnostic{code::kSyntaxError, span, fmt::format("expected {}, found {}", expected, what)};
  if (!cursor_.open().empty()) {
    const Token& opener = cursor_.open().back();
    const bool otherCloser = isCloser(found.kind) && found.kind != closerOf(opener.kind);
    const bool startsBlock = found.kind == LeftBrace && endsLine(cursor_);
    if (ended || otherCloser || startsBlock || found.kind == Semicolon) {
      diagnostic.related(lexer_.spanOf(opener), fmt::format("this {} is never closed", quoted(opener.kind)));
    }
  }
  if (!lineEnded) explainSlip(lexer_, cursor_, diagnostic);
  return diagnostic;
}

// Brackets cannot be trusted after an error, so what is indented no further than the line and looks like the start of
// one ends it too. Returns whether that, rather than the token in error, is the fault.
bool SyntaxErrors::skipLine() {
  const Token fault = cursor_.current();
  const uint32_t faultLine = lexer_.lineStart(fault.begin);
  const uint32_t indent = lexer_.indentAt(cursor_.first().begin);
  for (cursor_.rewind(); !cursor_.at(End); cursor_.advance()) {
    const Token& token = cursor_.current();
    if (token.begin >= fault.begin && endsLine(cursor_)) break;
    if (token.startsLine && token.begin > cursor_.first().begin && token.begin >= faultLine &&
        looksLikeLine(lexer_, token, cursor_.container())) {
      if (lexer_.indentAt(token.begin) <= indent) return token.begin <= fault.begin;
      skippedDeclaration_ |= cursor_.container() != Container::Block;
    }
    if (token.begin < fault.begin) continue;
    const bool spansLines = token.kind == Bad && lexer_.textOf(token).find('\n') != std::string_view::npos;
    skippedDeclaration_ |= spansLines || (cursor_.container() != Container::Block && token.kind == Semicolon) ||
                           looksLikeDeclaration(lexer_, token);
  }
  return false;
}

// A string that was meant to span two lines leaves its second half on the next.
void SyntaxErrors::skipRestOfString(const Token& string) {
  if (!cursor_.atLineEnd() || cursor_.previous().begin != string.begin) return;
  const char quote = lexer_.textOf(string)[0];
  const std::string_view rest = lexer_.restOfLine(cursor_.upcoming().begin);
  if ((quote != '"' && quote != '\'') || std::count(rest.begin(), rest.end(), quote) % 2 == 0) return;
  if (looksLikeDeclaration(lexer_, cursor_.upcoming()) || rest.find('=') < rest.find(quote)) return;
  const size_t end = cursor_.upcoming().begin + rest.size();
  while (cursor_.current().begin < end && !(cursor_.atLineEnd() && cursor_.upcoming().begin >= end)) cursor_.advance();
}

void SyntaxErrors::recover(const Mismatch& mismatch) {
  const Token fault = cursor_.current();
  Diagnostic diagnostic = cursor_.atBrokenLine() ? describeBrokenLine() : describe(mismatch.expected, false);
  if (skipLine()) diagnostic = describe(lacking(cursor_), true);
  explainSwallowedCode(lexer_, cursor_.first(), fault, diagnostic);
  // A second error on one line of text is nearly always the first one again.
  const uint32_t line = lexer_.lineStart(diagnostic.span.begin);
  if (std::exchange(lastLine_, line) == line && count_ + 1 < kMostErrors) {
    ++count_;
  } else {
    add(std::move(diagnostic));
  }
  if (fault.kind == Bad) skipRestOfString(fault);
}

}  // namespace opc::syntax

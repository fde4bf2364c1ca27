#include "frontend/division.h"

#include <algorithm>
#include <span>

namespace opc::syntax {
namespace {

using enum TokenKind;
using Tokens = std::span<const Token>;

bool startsOperand(TokenKind kind) { return kind >= Name && kind <= String; }

// The tokens of the comment at `slashes`, up to a further comment. None if they are prose or start with no operand.
std::vector<Token> codeIn(const Lexer& whole, uint32_t slashes) {
  const Lexer lexer = whole.upTo(slashes + static_cast<uint32_t>(whole.restOfLine(slashes).size()));
  std::vector<Token> tokens;
  for (Token token = lexer.scan(slashes + 2); token.kind != End; token = lexer.after(token)) {
    const std::string_view text = lexer.textOf(token);
    if (text == "#") break;
    const bool afterOperand = !tokens.empty() && endsOperand(tokens.back().kind);
    if (afterOperand && (text == "for" || text == "if" || text == "in")) token.kind = text == "in" ? In : For;
    if (token.kind == Bad || token.kind == Foreign || token.kind == Update ||
        (afterOperand && startsOperand(token.kind)))
      return {};
    if (tokens.empty() && !startsOperand(token.kind) && token.kind != LeftParen && token.kind != Sign) return {};
    tokens.push_back(token);
  }
  return tokens;
}

// The length of the arithmetic that the tokens start with, comparisons included. Python's `**` ends it.
size_t expressionLength(Tokens tokens) {
  const auto isInfix = [&](size_t i, Operator op) {
    return i < tokens.size() && tokens[i].kind == Infix && tokens[i].op == op;
  };
  int depth = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const TokenKind kind = tokens[i].kind;
    depth += isOpener(kind) ? 1 : isCloser(kind) ? -1 : 0;
    const bool logical = isInfix(i, Operator::LogicalAnd) || isInfix(i, Operator::LogicalOr);
    const bool power = isInfix(i, Operator::Mul) && isInfix(i + 1, Operator::Mul);
    const bool separates = kind == Comma || kind == Semicolon || kind == For;
    if (depth < 0 || (depth == 0 && (logical || power || separates))) return i;
  }
  return tokens.size();
}

// Whether code could go on so after a division. `1, 2, 3` cannot end a statement, so it is a remark there.
bool mayFollow(Tokens tail, bool inBrackets) {
  if (tail.empty() || tail[0].kind == Infix) return true;
  if (tail[0].kind == Semicolon) return tail.size() != 2;
  if (tail[0].kind == Comma && tail.size() == 2 && tail[1].kind == String) return true;  // a `require`'s message
  return inBrackets && !isCloser(tail[0].kind);
}

// Whether a `for` is that of a builder or a generator, which a bracket ends. That of a statement has a block.
bool isClause(const Lexer& lexer, Token token) {
  for (int depth = 0; token.kind != End; token = lexer.after(token)) {
    if (depth == 0 && (token.kind == LeftBrace || token.kind == RightBrace || token.kind == Assign)) break;
    depth += isOpener(token.kind) ? 1 : isCloser(token.kind) ? -1 : 0;
    if (depth < 0) return true;
  }
  return false;
}

// Whether the token after a line end shows that the line stands in brackets: no statement starts with it.
bool continuesBrackets(const Lexer& lexer, const Token& token) {
  return (token.kind >= Sign && token.kind <= Infix) || token.kind == RightParen || token.kind == RightBracket ||
         token.kind == Comma || token.kind == Colon || (lexer.textOf(token) == "for" && isClause(lexer, token));
}

bool swallowsCode(Tokens tokens) {
  if (tokens.empty()) return false;
  int depth = 0;
  for (const Token& token : tokens) {
    depth += isOpener(token.kind) ? 1 : isCloser(token.kind) ? -1 : 0;
    if (depth < 0) return true;
  }
  return tokens.back().kind == LeftBrace || tokens.back().kind == Comma;
}

}  // namespace

std::optional<Division> findDivision(std::string_view text, Span dividend) {
  const auto [file, begin, end] = dividend;
  const auto at = static_cast<uint32_t>(std::min(text.find_first_not_of(" \t\r\n", end), text.size()));
  if (!text.substr(at).starts_with("//")) return std::nullopt;
  const Lexer lexer(file, text);
  const bool inBrackets = continuesBrackets(lexer, lexer.scan(end));
  if (!inBrackets && lexer.lineStart(at) > end) return std::nullopt;
  const std::vector<Token> tokens = codeIn(lexer, at);
  if (std::ranges::count(tokens, Colon, &Token::kind) > 0) return std::nullopt;  // as in `// n: the length`
  const size_t length = expressionLength(tokens);
  if (length == 0 || !mayFollow(Tokens(tokens).subspan(length), inBrackets)) return std::nullopt;
  Division division{{file, at, at + 2}, {file, tokens[0].begin, tokens[length - 1].end}};
  for (const Token& token : Tokens(tokens).first(length)) {
    if (token.kind == Name) division.names.push_back(lexer.textOf(token));
  }
  return division;
}

void explainSwallowedCode(const Lexer& lexer, const Token& first, const Token& fault, Diagnostic& diagnostic) {
  for (Token token = first; token.begin < fault.begin; token = lexer.after(token)) {
    const Token next = lexer.after(token);
    if (!endsOperand(token.kind) || !next.startsLine) continue;
    const std::string_view rest = lexer.restOfLine(token.end);
    const size_t blanks = std::min(rest.find_first_not_of(" \t"), rest.size());
    const auto at = static_cast<uint32_t>(token.end + blanks);
    if (!rest.substr(blanks).starts_with("//") || !swallowsCode(codeIn(lexer, at))) continue;
    const Span slashes{lexer.spanOf(token).file, at, at + 2};
    diagnostic.helps.clear();
    return suggestDivision(slashes, diagnostic.related(slashes, "this starts a comment"));
  }
}

void suggestDivision(Span slashes, Diagnostic& diagnostic) {
  diagnostic.help("divide with `/`, which truncates integers").fix = Fix{slashes, "/"};
}

}  // namespace opc::syntax

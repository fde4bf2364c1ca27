#include "frontend/generated_parser.h"

#include <utility>

#include "frontend/syntax_errors.h"

namespace opc::syntax {
namespace {

constexpr size_t typeOf(TokenKind kind) { return static_cast<size_t>(kind); }

static_assert(typeOf(TokenKind::Name) == Rules::Name && typeOf(TokenKind::Sign) == Rules::Sign &&
                  typeOf(TokenKind::LeftParen) == Rules::LeftParen && typeOf(TokenKind::Package) == Rules::Package &&
                  typeOf(TokenKind::Bad) == Rules::Bad,
              "TokenKind follows the grammar's tokens");

bool separatesWithCommas(size_t rule) {
  return rule == Rules::RuleSuffix || rule == Rules::RuleArguments || rule == Rules::RuleShape ||
         rule == Rules::RuleList || rule == Rules::RuleAnnotation || rule == Rules::RuleTypeParameters ||
         rule == Rules::RuleFuncHead || rule == Rules::RuleVariables;
}

const char* itemOf(size_t rule) {
  if (rule == Rules::RuleArguments || rule == Rules::RuleFuncHead) return "a name";
  return rule == Rules::RuleShape ? "a size" : "an expression";
}

// What the parser needs next, leaving out what is optional.
std::string expectation(antlr4::Parser& parser) {
  const antlr4::misc::IntervalSet tokens = parser.getExpectedTokens();
  const auto allows = [&](TokenKind kind) { return tokens.contains(typeOf(kind)); };
  const size_t rule = parser.getContext()->getRuleIndex();
  const antlr4::Token* previous = parser.getTokenStream()->LT(-1);
  const TokenKind last = previous != nullptr ? unwrap(previous).kind : TokenKind::End;
  if (rule == Rules::RuleArgumentGroup && last == TokenKind::Assign) return "`nil`";
  if (rule == Rules::RuleDimension) return allows(TokenKind::Question) ? "a size" : "an axis";
  if (rule == Rules::RuleShape && allows(TokenKind::Name)) return "a size";
  if (allows(TokenKind::Integer)) return "an expression";
  if (allows(TokenKind::String)) return "a path in quotes";
  if (allows(TokenKind::Name) && allows(TokenKind::In)) return "a type";
  if (allows(TokenKind::Name)) return "a name";
  if (allows(TokenKind::Define) && allows(TokenKind::In)) return "`in` or `:=`";
  if (allows(TokenKind::Define)) return "`=` or `:=`";
  for (const TokenKind closer : {TokenKind::RightParen, TokenKind::RightBracket, TokenKind::RightBrace}) {
    if (!allows(closer)) continue;
    if (allows(TokenKind::For) && rule == Rules::RuleOperand) return "`,`, `for` or `]`";
    if (!separatesWithCommas(rule)) return quoted(closer);
    return (isOpener(last) ? itemOf(rule) : "`,`") + (" or " + quoted(closer));
  }
  if (allows(TokenKind::For)) return "`for`";
  if (allows(TokenKind::In)) return "`in`";
  return quoted(allows(TokenKind::Assign) ? TokenKind::Assign : TokenKind::LeftParen);
}

}  // namespace

[[gnu::noinline]] void LineStream::grow() { tokens_.push_back(std::make_unique<ParserToken>()); }

inline void LineStream::load() {
  if (used_ == tokens_.size()) grow();
  ParserToken& next = *tokens_[used_++];
  next.token = cursor_.current();
  next.type = cursor_.at(TokenKind::End) ? antlr4::Token::EOF : typeOf(cursor_.current().kind);
  previous = std::exchange(current, &next);
}

void LineStream::restart() {
  used_ = 0;
  current = nullptr;
  load();
}

void LineStream::consume() {
  cursor_.advance();
  load();
}

GeneratedParser::GeneratedParser(TokenCursor& cursor) : stream_(cursor), rules_(&stream_) {
  rules_.onError([](antlr4::Parser& parser) { throw Mismatch{expectation(parser)}; });  // SyntaxErrors recovers
}

GeneratedParser::~GeneratedParser() = default;

}  // namespace opc::syntax

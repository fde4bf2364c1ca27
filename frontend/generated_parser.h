// Runs the parser that ANTLR generates on a TokenCursor. Only for this folder's sources.
#pragma once

#include <deque>

#include "frontend/token_cursor.h"
#include "grammar/OpParser.h"

namespace opc::syntax {

using Rules = grammar::OpParser;

// ANTLR's view of a token. Spans and messages are made from the token itself, so only the type is real.
class ParserToken final : public antlr4::Token {
 public:
  syntax::Token token;

  size_t getType() const override;
  std::string getText() const override { return {}; }
  size_t getLine() const override { return 0; }
  size_t getCharPositionInLine() const override { return 0; }
  size_t getChannel() const override { return DEFAULT_CHANNEL; }
  size_t getTokenIndex() const override { return token.begin; }
  size_t getStartIndex() const override { return token.begin; }
  size_t getStopIndex() const override { return token.end - 1; }
  antlr4::TokenSource* getTokenSource() const override { return nullptr; }
  antlr4::CharStream* getInputStream() const override { return nullptr; }
  std::string toString() const override { return {}; }
};

inline const Token& unwrap(const antlr4::Token* token) { return static_cast<const ParserToken*>(token)->token; }

// The tokens of one line. The grammar is LL(1), so the parser looks at the current token and the previous one only.
class LineStream final : public antlr4::TokenStream {
 public:
  explicit LineStream(TokenCursor& cursor) : cursor_(cursor) {}

  // Forgets the tokens before the cursor.
  void restart();

  void consume() override;
  size_t LA(ssize_t offset) override { return LT(offset)->getType(); }
  antlr4::Token* LT(ssize_t offset) override { return offset > 0 ? current_ : previous_; }
  ssize_t mark() override;
  void release(ssize_t /*marker*/) override {}
  void seek(size_t /*index*/) override {}
  size_t index() override { return used_ - 1; }
  size_t size() override { return used_; }
  antlr4::Token* get(size_t /*index*/) const override { return nullptr; }
  antlr4::TokenSource* getTokenSource() const override { return nullptr; }
  std::string getSourceName() const override { return {}; }
  std::string getText() override { return {}; }
  std::string getText(const antlr4::misc::Interval& /*interval*/) override { return {}; }
  std::string getText(antlr4::RuleContext* /*context*/) override { return {}; }
  std::string getText(antlr4::Token* /*start*/, antlr4::Token* /*stop*/) override { return {}; }

 private:
  void load();

  TokenCursor& cursor_;
  std::deque<ParserToken> tokens_;  // reused from line to line
  size_t used_ = 0;
  ParserToken* current_ = nullptr;
  ParserToken* previous_ = nullptr;
};

class GeneratedParser {
 public:
  explicit GeneratedParser(TokenCursor& cursor);
  ~GeneratedParser();

  // Parses a rule at the cursor, or throws Mismatch. The result lasts until the next call.
  template <class Context>
  const Context& parse(Context* (Rules::*rule)()) {
    rules_.getTreeTracker().reset();
    stream_.restart();
    return *(rules_.*rule)();
  }

 private:
  LineStream stream_;
  Rules rules_;
};

}  // namespace opc::syntax

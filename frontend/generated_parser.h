// Runs the parser that ANTLR generates on a TokenCursor. Only for this folder's sources.
#pragma once

#include <memory>
#include <vector>

#include "frontend/token_cursor.h"
#include "grammar/OpParser.h"

namespace opc::syntax {

using Rules = grammar::OpParser;

// ANTLR's view of a token.
struct ParserToken final : grammar::DirectToken {
  syntax::Token token;
};

inline const Token& unwrap(const antlr4::Token* token) { return static_cast<const ParserToken*>(token)->token; }

// The tokens of one line.
class LineStream final : public grammar::DirectStream {
 public:
  explicit LineStream(TokenCursor& cursor) : cursor_(cursor) {}

  // Forgets the tokens before the cursor.
  void restart();
  void consume() override;

 private:
  void load();
  void grow();

  TokenCursor& cursor_;
  std::vector<std::unique_ptr<ParserToken>> tokens_;  // reused from line to line
  size_t used_ = 0;
};

class GeneratedParser {
 public:
  explicit GeneratedParser(TokenCursor& cursor);
  ~GeneratedParser();

  // Parses a rule at the cursor, or throws Mismatch. The result lasts until the next call.
  template <class Context>
  const Context& parse(Context* (Rules::*rule)()) {
    rules_.freeContexts();
    stream_.restart();
    return *(rules_.*rule)();
  }

 private:
  LineStream stream_;
  Rules rules_;
};

}  // namespace opc::syntax

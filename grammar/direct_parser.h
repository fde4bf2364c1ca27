// A base class for the parser of an LL(1) grammar. ANTLR's own makes some twenty virtual calls for each token, to serve
// listeners, recovery and prediction. This one has none of those, so its steps are inlined into the generated rules.
#pragma once

#include <antlr4-runtime.h>

#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

#include "grammar/stop_at_first_error.h"

namespace opc::grammar {

// Only the type is real.
class DirectToken : public antlr4::Token {
 public:
  size_t type = 0;

  size_t getType() const final { return type; }
  std::string getText() const final { return {}; }
  size_t getLine() const final { return 0; }
  size_t getCharPositionInLine() const final { return 0; }
  size_t getChannel() const final { return DEFAULT_CHANNEL; }
  size_t getTokenIndex() const final { return 0; }
  size_t getStartIndex() const final { return 0; }
  size_t getStopIndex() const final { return 0; }
  antlr4::TokenSource* getTokenSource() const final { return nullptr; }
  antlr4::CharStream* getInputStream() const final { return nullptr; }
  std::string toString() const final { return {}; }
};

// It shows only the current token and the previous one, which `consume` must set.
class DirectStream : public antlr4::TokenStream {
 public:
  DirectToken* current = nullptr;
  DirectToken* previous = nullptr;

  size_t LA(ssize_t offset) final { return (offset > 0 ? current : previous)->type; }
  antlr4::Token* LT(ssize_t offset) final { return offset > 0 ? current : previous; }
  ssize_t mark() final { throw std::logic_error("the grammar is not LL(1)"); }
  void release(ssize_t /*marker*/) final {}
  void seek(size_t /*index*/) final {}
  size_t index() final { return 0; }
  size_t size() final { return 0; }
  antlr4::Token* get(size_t /*index*/) const final { return nullptr; }
  antlr4::TokenSource* getTokenSource() const final { return nullptr; }
  std::string getSourceName() const final { return {}; }
  std::string getText() final { return {}; }
  std::string getText(const antlr4::misc::Interval& /*interval*/) final { return {}; }
  std::string getText(antlr4::RuleContext* /*context*/) final { return {}; }
  std::string getText(antlr4::Token* /*start*/, antlr4::Token* /*stop*/) final { return {}; }
};

// Owns a parser's contexts. Those of a short input lie side by side in a buffer that is used again.
class ContextArena {
 public:
  ContextArena() = default;
  ContextArena(const ContextArena&) = delete;
  ContextArena& operator=(const ContextArena&) = delete;
  ~ContextArena() { reset(); }

  template <class Context>
  Context* createInstance(antlr4::ParserRuleContext* parent, size_t state) {
    if constexpr (sizeof(Context) <= sizeof(Slot)) {
      if (used_ < kSlots) {
        auto* context = new (&slots_[used_]) Context(parent, state);
        contexts_[used_++] = context;
        return context;
      }
    }
    return overflow_.createInstance<Context>(parent, state);
  }

  void reset() {
    overflow_.reset();
    while (used_ > 0) std::destroy_at(contexts_[--used_]);
  }

 private:
  using Slot = std::array<std::max_align_t, 384 / sizeof(std::max_align_t)>;
  static constexpr size_t kSlots = 64;

  std::array<Slot, kSlots> slots_;
  std::array<antlr4::ParserRuleContext*, kSlots> contexts_;
  size_t used_ = 0;
  antlr4::tree::ParseTreeTracker overflow_;
};

// Its contexts have their labels, `start` and `stop`, but no children.
class DirectParser : public antlr4::Parser {
 public:
  // `input` must be a DirectStream.
  explicit DirectParser(antlr4::TokenStream* input) : Parser(input), _input(&dynamic_cast<DirectStream&>(*input)) {}

  // Call it before any rule.
  void onError(StopAtFirstError::Stop stop) { _errHandler = std::make_unique<StopAtFirstError>(stop); }
  void freeContexts() { _tracker.reset(); }

  antlr4::Token* match(size_t type) final {
    return _input->LA(1) == type ? consume() : _errHandler->recoverInline(this);
  }
  antlr4::Token* consume() final {
    _input->consume();
    return _input->previous;
  }
  void enterRule(antlr4::ParserRuleContext* context, size_t state, size_t /*rule*/) final {
    setState(state);
    _ctx = context;
    _ctx->start = _input->current;
  }
  void enterOuterAlt(antlr4::ParserRuleContext* /*context*/, size_t /*alternative*/) final {}
  void exitRule() {
    _ctx->stop = _input->previous;
    setState(_ctx->invokingState);
    _ctx = static_cast<antlr4::ParserRuleContext*>(_ctx->parent);
  }

 protected:
  // The generated rules use these names, so they find these in place of the base's, with types that need no dispatch.
  DirectStream* _input;
  std::unique_ptr<StopAtFirstError> _errHandler;
  ContextArena _tracker;
};

}  // namespace opc::grammar

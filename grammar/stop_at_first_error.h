#pragma once

#include <antlr4-runtime.h>

namespace opc::grammar {

// In place of ANTLR's recovery, calls `stop` at the first error. That must throw.
class StopAtFirstError final : public antlr4::ANTLRErrorStrategy {
 public:
  using Stop = void (*)(antlr4::Parser&);

  explicit StopAtFirstError(Stop stop) : stop_(stop) {}

  antlr4::Token* recoverInline(antlr4::Parser* parser) override {
    stop_(*parser);
    return nullptr;
  }
  void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& /*error*/) override { stop_(*parser); }
  void recover(antlr4::Parser* /*parser*/, std::exception_ptr /*error*/) override {}
  void reset(antlr4::Parser* /*parser*/) override {}
  void sync(antlr4::Parser* /*parser*/) override {}
  void reportMatch(antlr4::Parser* /*parser*/) override {}
  bool inErrorRecoveryMode(antlr4::Parser* /*parser*/) override { return false; }

 private:
  Stop stop_;
};

}  // namespace opc::grammar

// Folds a func on constants, by checking its body with the parameters bound to them.
//
// A chain of calls has no limit, so the stack cannot follow it all the way. At a certain depth the folder suspends:
// every operand on the stack turns invalid and the calls return, but their frames stay. The deepest is then folded
// first, and each caller is checked again, reusing the results of the calls that it had finished.
#pragma once

#include <deque>
#include <vector>

#include "check/operand.h"

namespace opc::check {

class ExprChecker;

class CallFolder {
 public:
  struct Request {
    const Callable* callee;
    std::vector<Operand> types;
    std::vector<Operand> arguments;
  };

  // The result means nothing if the caller has halted.
  static Folded fold(ExprChecker& caller, Request request);

  bool suspended() const { return suspended_; }

 private:
  struct Frame {
    Request request;
    std::string key;  // into Run::folded; empty if an argument cannot be written down
    std::vector<Folded> finished{};
    size_t replayed = 0;
  };

  explicit CallFolder(Run& run) : run_(run) {}
  Folded outermost(Frame frame);
  Folded nested(Frame frame, int depth);
  Folded checkTopFrame();

  Run& run_;
  std::deque<Frame> frames_;
  int depth_ = 0;
  bool suspended_ = false;
};

}  // namespace opc::check

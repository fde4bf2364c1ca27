// Checks statements, and turns run-time `if`s into selects and guards.
#pragma once

#include <map>
#include <vector>

#include "check/expr_checker.h"

namespace opc::check {

class BodyChecker {
 public:
  // The arguments are in the checker's scope already.
  BodyChecker(ExprChecker& checker, const Signature& signature) : c_(checker), signature_(signature) {}

  // Fills in the instance's results and updates.
  void checkOp(const syntax::Block& body);
  Operand checkFunc(const syntax::Block& body, const Operand& resultType);

 private:
  // How far an output or a ref has been set, on the path being checked.
  struct Progress {
    enum class State : uint8_t { Unset, Set, OnSomePaths, ByElement, Failed };
    State state = State::Unset;
    TermId value{};
    Span where{};
  };
  // Outputs are numbered first, then inputs.
  using Changes = std::map<size_t, Progress>;
  struct Arm {
    TermId condition;  // absent in the last
    Changes changes;
  };

  // Each returns whether every path through it returns.
  bool block(const syntax::Block& statements);
  bool conditional(const syntax::Statement& statement);
  bool returns(const syntax::Statement& statement);

  std::vector<Operand> valuesOf(const syntax::Statement& statement);
  void bind(ExprId target, const Operand& value, size_t blockMark);
  void assign(ExprId target, const Operand& value);
  void setOutput(uint32_t number, const Operand& value, Span target);
  void setRef(uint32_t number, ExprId target, const Operand& value);
  bool claim(size_t slot, Progress::State state, Span target);

  void record(size_t slot, Progress progress);
  void publish(size_t slot);
  Changes undo(size_t mark);
  void merge(const std::vector<Arm>& arms, Span span);
  TermId choose(TermId condition, TermId a, TermId b, Span span);
  TermId both(TermId a, TermId b, Span span);
  const Argument& argumentAt(size_t slot) const;

  ExprChecker& c_;
  const Signature& signature_;
  std::vector<Progress> progress_;
  std::vector<std::pair<size_t, Progress>> journal_;  // what each change replaced
  TermId guard_;                                      // absent if the statement always runs
  int depth_ = 0;
  bool confused_ = false;  // a fault may hide the setting of an output
  Operand resultType_;
  std::vector<std::pair<TermId, Operand>> returned_;  // with their guards
};

}  // namespace opc::check

// Checks statements. A run-time `if` becomes selects and guards, and a variable a term for each value that it has.
// The definitions are grouped into files as the declarations are below.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "check/subscripts.h"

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
    // ByStep: it will be set once the loops in `steps` have ended.
    enum class State : uint8_t { Unset, Set, OnSomePaths, ByElement, ByStep, Failed };
    State state = State::Unset;
    TermId value{};
    Span where{};
    TermIds steps{};  // for each dimension, the Step that picks the part, or none for all of it
  };
  // A slot is an argument's number, with the outputs first.
  using Changes = std::map<size_t, Progress>;
  struct Arm {
    TermId condition;  // absent in the last
    Changes changes;
    bool leaves = false;  // it never reaches the end of the `if`
  };

  // A `var`, or an argument or a func's result that is set like one.
  struct Variable {
    std::string_view name;
    Kind kind;
    TermIds shape;
    Operand value;
    std::optional<size_t> local;  // the scope's mark at its declaration
    TermId guard;                 // of its declaration
    bool exact = false;           // it stays untyped, in a func that is folded on untyped constants
    TermIds history;              // of a `ref`: all its values so far
  };

  // The right side of `=`, or with `op` of `op=`.
  struct Change {
    Operand value;
    std::optional<Operator> op;
    Span target;
  };

  // What `+=` has added to an output without `...`.
  struct Addends {
    TermId whole;
    TermIds parts;
    TermIds values;                  // of the Parts, as arrays that have their faults
    std::optional<size_t> variable;  // this batch element's own sums, for what no Part can say
  };

  // A `for` whose body is being checked.
  struct Loop {
    TermId step;
    TermId extent;  // as written
    TermId guard;   // of the statement
    Span span;
    std::vector<std::pair<size_t, TermId>> variables;  // each with its Carried
    TermId left;                                       // whether this step has been left, if it can be by now
    TermId stopped;                                    // and the loop with it
    Span firstBreak;
    std::vector<std::pair<Span, std::vector<Progress>>> exits;  // where a step can be left, and in what state
    bool returns = false;
  };

  // A `for` over the length of a list.
  struct ListLoop {
    TermId item;
    std::set<size_t> rows;  // the outputs that are no lists, of which each step sets its own row
    bool readsList = false;
    bool setsList = false;
    bool isSerial = false;  // its steps set something else too, which outlives them
    Span exit;              // of its first `break` or `continue`
  };

  // statements.cc. The first three return whether every path through them returns or leaves the step.
  bool block(const syntax::Block& statements);
  bool statement(const syntax::Statement& statement, size_t blockMark);
  bool returns(const syntax::Statement& statement);
  std::vector<Operand> valuesOf(const syntax::Statement& statement);
  // False if the name is `_`, or taken.
  bool declare(Local local, size_t blockMark);
  void bind(ExprId target, const Operand& value, size_t blockMark);
  ExprId baseOf(ExprId target) const;
  void assign(ExprId target, Change change);
  void setOutput(uint32_t number, const Operand& value, Span target);
  bool claim(size_t slot, Progress::State state, Span target);
  const Argument& argumentAt(size_t slot) const;

  // branches.cc
  bool conditional(const syntax::Statement& statement);
  void giveUpOnOutputs();
  void record(size_t slot, Progress progress);
  void publish(size_t slot);
  TermId wholeOutput(size_t slot);
  Changes undo(size_t mark);
  void merge(const std::vector<Arm>& arms, Span span);
  TermId choose(TermId condition, TermId a, TermId b, Span span);
  TermId both(TermId a, TermId b, Span span);

  // variables.cc
  void declareVariables(const syntax::Statement& statement, size_t blockMark);
  Variable variableOf(const syntax::Statement& statement, std::string_view name, Operand value);
  size_t addVariable(Variable variable);
  Operand zeroOf(Kind kind, Span span);
  // The value as the variable holds it, in its kind and its whole shape.
  Operand fitted(const Variable& variable, const Operand& value, Span target);
  Operand combined(Operator op, Operand left, Operand right, Span span);
  void setVariable(size_t number, const Change& change);
  void replace(size_t number, Operand value);
  void publishVariables();

  // parts.cc
  // Those of h[i][j] are i and j, but for one that picks a tensor of a list.
  std::vector<ExprId> subscriptsOf(ExprId target) const;
  std::optional<Selection> partOf(ExprId target, const Operand& array);
  TermIds shapeOf(const Selection& part, const TermIds& whole) const;
  void setPart(size_t number, const Selection& part, Change change);

  // refs.cc
  bool isShared(uint32_t input) const;
  void setRef(uint32_t number, ExprId target, Change change);
  void addUpdate(uint32_t number, const Selection& part, const Operand& ref, const Change& change);
  std::optional<size_t> variableOfRef(uint32_t number, Span span);
  void accumulate(const Variable& ref, uint32_t number, TermIds roots, Span target);
  void finishRefs();

  // shared.cc
  bool isSharedOutput(uint32_t number) const;
  TermId addendOf(Kind kind, const Selection& part, const TermIds& whole, const Change& change);
  bool setsFromBatch(const Selection& part, const Change& change) const;
  void refuseRepeatedUpdate(const Change& change);
  size_t variableOfAddends(uint32_t number);
  void addToOutput(uint32_t number, ExprId target, const Change& change);
  // False if it is an update that each batch element makes in turn.
  bool setSharedRef(uint32_t number, const Selection& part, const Operand& ref, Change change);
  TermId sumOfAddends(uint32_t number);
  void finishSharedOutput(uint32_t number);
  void checkOrderOfRefs();
  void finishShared();

  // outputs.cc
  size_t variableOfOutput(uint32_t number);
  void setOutputPart(uint32_t number, ExprId target, const Change& change);
  TermId stepOf(TermId index, TermId size, std::string_view output, Span target);
  void coverOutputs(const Loop& loop, const std::vector<Progress>& before, bool reachesEnd);

  // filters.cc
  // False if the statement does anything but set outputs with `?` to builders that filter, on every path.
  bool setsOpenOutputs(const syntax::Statement& statement);
  TermId keptRows(uint32_t output, ExprId builder, Span target);
  void refuseOpenOutput(uint32_t output, const Change& change);

  // loops.cc
  bool loop(const syntax::Statement& statement);
  // `tapes` has a variable for the successive values of some others.
  bool runLoop(const syntax::Statement& statement, TermId extent, const std::map<size_t, size_t>& tapes);
  bool unroll(const syntax::Statement& statement, TermId extent);
  void findSetIn(const syntax::Block& statements, std::set<size_t>& variables);
  void openLoop(TermId extent, const std::set<size_t>& variables, Span span, std::string_view name);
  Loop closeLoop();
  bool leave(const syntax::Statement& statement);
  void leaveStep(TermId condition, bool stops, Span span);
  void returnFromLoop(const Operand& value, Span span);

  // list_loops.cc
  std::optional<size_t> slotOf(ExprId target) const;
  bool setsList(ExprId target) const;
  ExprId firstIndexOf(ExprId target) const;
  void survey(const syntax::Block& statements, std::string_view counter, bool inInnerLoop, ListLoop& found) const;
  // False if it is an ordinary loop, which is yet to be checked.
  bool loopOverList(const syntax::Statement& statement, TermId extent);
  std::map<size_t, TermId> runWithoutLists(const syntax::Statement& statement, TermId extent);
  void checkForItem(const syntax::Block& body, const syntax::Identifier& counter, const ListLoop& loop);
  bool isLeftOut(ExprId target) const;
  bool isIndexedByItem(size_t slot) const;
  bool narrowToItem(size_t slot, ExprId target, Change& change);
  void refusePhasesWithLists();

  ExprChecker& c_;
  const Signature& signature_;
  std::vector<Progress> progress_;
  std::vector<std::pair<size_t, Progress>> journal_;  // what each change replaced
  TermId guard_;                                      // absent if the statement always runs, or in every step
  int depth_ = 0;
  bool confused_ = false;  // a fault may hide the setting of an output

  std::vector<Variable> variables_;
  std::vector<size_t> changed_;                 // the variables whose names still have their old values
  std::map<size_t, size_t> argumentVariables_;  // by slot
  std::map<uint32_t, TermId> refsInPlace_;      // by input
  std::map<uint32_t, Addends> addends_;         // by output
  std::vector<Loop> loops_;
  const ListLoop* listLoop_ = nullptr;  // while its body is checked for the Item
  bool leavesOutLists_ = false;         // while it is checked as an ordinary loop

  Operand resultType_;
  std::vector<std::pair<TermId, Operand>> returned_;  // with their guards
  std::optional<size_t> loopResult_;                  // a variable for a `return` in a loop; the next says if it ran
  // In a func that is being folded, where loops run as they are checked.
  std::optional<syntax::Statement::Form> exit_;  // the statement that has left the step
  bool atRunTime_ = false;                       // a loop has met a value that is no constant
};

}  // namespace opc::check

// Adds Loops and Stores to a graph, and the tapes on which a loop leaves what its gradient needs.
#pragma once

#include <string>

#include "autodiff/terms.h"

namespace opc::autodiff {

// Thrown for a loop that the checker accepts, and that no kernel can run.
struct LoopLimit {
  Span span;
  std::string message;
  std::string help;
};

inline LoopLimit nestedTooDeep(Span span) {
  return {span, "loops are nested too deep after inlining", "nest fewer of the calls that have loops"};
}

// The value after the Loop of the variable that `carried` is.
TermId finalOf(Terms& terms, TermId loop, TermId carried);

// A Loop that is being put together.
class LoopDraft {
 public:
  LoopDraft(Terms& terms, TermId extent);

  TermId step() const { return step_; }
  // Adds a variable of the kind, shape and name of `model`, and returns its Carried.
  TermId carry(TermId first, const Term& model);
  const TermIds& carried() const { return carried_; }
  // Adds the Loop, with these values after each step and the flags of `loop`. Returns the Finals.
  TermIds finish(const TermIds& next, Term loop, TermId stop = {});

 private:
  Terms& terms_;
  TermId step_;
  TermIds carried_;
};

// Sets array[leading..., axes...] to value[axes...] for each element of the value and each step of `loops`.
TermId storeRow(Terms& terms, TermId array, TermIds leading, TermId value, TermIds loops, bool quiet);

// A tape holds a value for each step, and for each value of its free Indexes, which must have uniform extents.
TermId blankTape(Terms& terms, TermId steps, TermId value);
TermId storeOnTape(Terms& terms, TermId tape, TermId step, TermId value);
TermId readTape(Terms& terms, TermId tape, TermId step, TermId value);

// Lets a gradient go through the steps of a forward Loop backwards. The Loop gains variables that come after it in the
// graph, so the graph must then be put in order again.
// If nothing bounds the steps, a tape is a window on the last few, and the loop runs again to fill it with earlier
// ones.
class Tape {
 public:
  Tape(Terms& terms, Graph& graph, TermId loop) : terms_(terms), graph_(graph), loop_(loop) {}

  TermId loop() const { return loop_; }
  // How many steps the loop has taken.
  TermId count();
  // A uniform bound on that, or none. Unless it is to hold `surely`, it may be a guess, and the gradient fails past it.
  TermId bound(bool surely = false);
  // The value as it was in the step `past`, which the loop `backward` is taking again.
  TermId recall(TermId value, TermId past, LoopDraft& backward);
  // What the variables that `recall` has added to that loop are after its step.
  TermIds refill(TermId past);

 private:
  TermId step() const { return terms_[loop_].operands[0]; }
  TermId extent() const { return terms_[step()].operands[0]; }
  template <class Next>
  TermId addVariable(TermId first, Next next);
  TermId guessBound(bool surely);

  Terms& terms_;
  Graph& graph_;
  TermId loop_;
  TermId bound_;
  TermId window_;                                   // the rows of each tape, if they are windows
  std::vector<std::pair<TermId, TermId>> windows_;  // each tape's Carried in this loop, and in the backward one
};

}  // namespace opc::autodiff

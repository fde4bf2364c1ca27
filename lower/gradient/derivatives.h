// The derivatives of the operators and the reductions.
#pragma once

#include <unordered_map>

#include "lower/gradient/terms.h"

namespace opc::lower {

class Derivatives {
 public:
  // Studies the first `count` terms, which are the forward op's.
  Derivatives(Terms& terms, uint32_t count);

  // What an Apply whose adjoint is `d` gives to one of its operands, at each of its own elements.
  Adjoint ofOperand(TermId id, size_t operand, const Adjoint& d);
  // What a Reduce gives to its element, at each value of its Indexes.
  Adjoint ofElement(TermId id, const Adjoint& d);

 private:
  // The two sides of a min or max.
  struct Contest {
    TermId wins[2];
    TermId weights[2];  // how many tied operands each stands for; none is one
  };

  Contest contestOf(Operator op, TermId a, TermId b);
  TermId winnersOf(const Contest& contest, Kind kind);
  Adjoint share(const Contest& contest, size_t side, const Adjoint& d);
  Adjoint ofClamp(const Term& term, size_t operand, const Adjoint& d);
  Adjoint ofPower(TermId id, size_t operand, const Adjoint& d);
  Adjoint ofAngle(const Term& term, size_t operand, const Adjoint& d);
  Adjoint ofFunction(TermId id, const Adjoint& d);

  TermId countOf(const Term& reduce, TermId filter);
  Adjoint ofProduct(const Term& reduce, const Adjoint& d);
  Adjoint ofExtreme(TermId id, const Adjoint& d);

  TermId times(TermId a, TermId b) { return terms_.apply(Operator::Mul, {a, b}); }
  TermId over(TermId a, TermId b) { return terms_.apply(Operator::Div, {a, b}); }
  TermId minus(TermId a) { return terms_.apply(Operator::Neg, {a}); }

  Terms& terms_;
  std::unordered_map<TermId, TermId> winners_;  // of the inner links of max(a, b, c, ...)
};

}  // namespace opc::lower

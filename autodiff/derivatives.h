// The derivatives of the operators and the reductions.
#pragma once

#include <unordered_map>

#include "autodiff/terms.h"

namespace opc::autodiff {

class Derivatives {
 public:
  // `active` tells for each term of the forward op whether it has a derivative by some input.
  Derivatives(Terms& terms, const std::vector<bool>& active);

  // Whether the term can be far larger than the inputs, as an exponential, a product of two or a sum of those can.
  bool grows(TermId id) const { return grows_[id.index]; }
  // The adjoint of b in a / b. `relative` is that adjoint times b, and `weight` is the quotient's adjoint times a.
  Adjoint ofDivisor(TermId divisor, const Adjoint& relative, TermId weight);
  // The adjoint times the slope, with no division left to do.
  Adjoint scaled(const Adjoint& d, TermId slope);

  // What an Apply with the adjoint `d` adds to an operand's adjoint, before any sum over what the operand lacks.
  Adjoint ofOperand(TermId id, size_t operand, const Adjoint& d);
  // What an operand with that tangent adds to the tangent of an Apply.
  TermId alongOperand(TermId id, size_t operand, TermId tangent);
  // What a Reduce with the adjoint `d` adds to its element's adjoint, at each value of its Indexes.
  Adjoint ofElement(TermId id, const Adjoint& d);

 private:
  // The two sides of a min or max.
  struct Contest {
    TermId wins[2];
    TermId weights[2];  // how many tied operands each stands for; none is one
  };

  // `value`, which is the term by default, but NaN where the term overflowed. Otherwise log(x * x) at 1e30 would get
  // the slope 1 / inf = 0, a wrong number that looks right.
  TermId unlessOverflowed(TermId id, TermId value = {});
  // The one rule for both modes: an Apply works element by element, so it is its own transpose.
  Adjoint timesSlope(TermId id, size_t operand, const Adjoint& d);
  TermId slopeByBase(TermId power);
  Contest contestOf(Operator op, TermId a, TermId b);
  TermId winnersOf(const Contest& contest, Kind kind);
  Adjoint share(const Contest& contest, size_t side, const Adjoint& d);
  Adjoint ofClamp(const Term& term, size_t operand, const Adjoint& d);
  Adjoint ofBase(TermId id, const Adjoint& d);
  Adjoint ofExponent(TermId id, const Adjoint& d);
  Adjoint ofAngle(const Term& term, size_t operand, const Adjoint& d);
  Adjoint ofFunction(TermId id, size_t operand, const Adjoint& d);

  TermId countOf(const Term& reduce, TermId filter);
  TermId productOfOthers(const Term& reduce, TermId factor);
  Adjoint ofProduct(const Term& reduce, const Adjoint& d);
  Adjoint ofExtreme(TermId id, const Adjoint& d);

  TermId times(TermId a, TermId b) { return terms_.apply(Operator::Mul, {a, b}); }
  TermId over(TermId a, TermId b) { return terms_.apply(Operator::Div, {a, b}); }
  TermId less(TermId a, TermId b) { return terms_.apply(Operator::Sub, {a, b}); }
  TermId minus(TermId a) { return terms_.apply(Operator::Neg, {a}); }

  Terms& terms_;
  std::vector<bool> grows_;
  std::vector<bool> mayOverflow_;
  std::unordered_map<TermId, TermId> winners_;  // for max(a, b) in max(a, b, c): how many operands tie
};

}  // namespace opc::autodiff

// A real number that is not known to be rational: a graph of operations, evaluated in interval arithmetic when a
// question is asked of it, at doubling precision until the answer is certain.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "consteval/interval.h"
#include "consteval/representation.h"

namespace opc::constant {

enum class Step : uint8_t {
  Pi,
  Sum,
  Product,
  Larger,
  Reciprocal,
  Sqrt,
  // Those below cost far more than a multiplication.
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Atan,
  Tanh,
  Erf,
  Erfc,
  Erfinv,
  Lgamma,
};

// The operands are real; one that the step lacks is zero.
struct Node : Pair {
  Node(Step what, const Value& first, const Value& second);

  Step step;
  // An estimate of what the graph under this node costs, in multiplications.
  double weight;
  // The narrowest interval so far.
  mutable Precision precision = 0;
  mutable std::unique_ptr<Interval> interval;
};

// The caller has made sure that the operands lie in the step's domain.
Value enclose(Step step, const Value& left = {}, const Value& right = {});

// Null unless `value` is an enclosure whose last step is `step`.
const Node* asStep(const Value& value, Step step);

// Whether two real numbers are plainly computed in the same way. False says nothing.
bool sameExpression(const Value& a, const Value& b);

// Shows ever narrower intervals to `isEnough` until it accepts one. False if the precision or the work runs out first.
bool refine(const Value& enclosure, const std::function<bool(const Interval&)>& isEnough);

// What `staircase` gives for a real number. It never decreases, and steps only where interval::standIn allows.
Result<Rational> settle(const Value& real, const std::function<Rational(const Rational&)>& staircase);

}  // namespace opc::constant

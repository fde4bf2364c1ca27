// The notation in which types/builtins.def gives derivatives: arithmetic on a Formula adds terms to a graph.
#pragma once

#include <numbers>

#include "autodiff/terms.h"

namespace opc::autodiff::formula {

using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::log10e;

struct Formula {
  Terms* terms = nullptr;
  TermId id;

  template <class... More>
  Formula apply(Operator op, More... more) const {
    return {terms, terms->apply(op, {id, operand(more)...})};
  }

  // A number of the same kind.
  Formula constant(double number) const { return {terms, operand(number)}; }

 private:
  static TermId operand(Formula other) { return other.id; }
  TermId operand(double number) const { return terms->number((*terms)[id].kind, number); }
};

inline Formula operator-(Formula a) { return a.apply(Operator::Neg); }
Formula operator+(Formula a, auto b) { return a.apply(Operator::Add, b); }
Formula operator-(Formula a, auto b) { return a.apply(Operator::Sub, b); }
Formula operator*(Formula a, auto b) { return a.apply(Operator::Mul, b); }
Formula operator/(Formula a, auto b) { return a.apply(Operator::Div, b); }

#define OPC_BUILTIN(op, name, ...) \
  Formula name(Formula first, auto... more) { return first.apply(Operator::op, more...); }
#include "types/builtins.def"

// A derivative, as a factor over a divisor. Either may be absent, and then is 1.
struct Slope {
  TermId factor;
  TermId divisor;
};

inline Slope times(Formula factor) { return {factor.id, {}}; }
inline Slope over(Formula divisor) { return {{}, divisor.id}; }
inline Slope ratio(Formula factor, Formula divisor) { return {factor.id, divisor.id}; }
// For a function that needs masks at the edges of its domain, and so has a rule in derivatives.cc.
inline Slope byRule() { return {}; }

// s * (1 - s) for the sigmoid s of x, which would cancel.
inline Formula slopeOfSigmoid(Formula x) {
  const Formula small = exp(-abs(x));
  const Formula sum = small + 1;
  return small / (sum * sum);
}

// exp(-x * x). The exponential would magnify the rounding error of the square, so that is taken out again.
inline Formula gaussian(Formula x) {
  constexpr double kZeroFrom = 32;
  const Formula size = min(abs(x), kZeroFrom);
  const Formula square = size * size;
  return exp(-square) * (fma(-size, size, square) + 1);
}

// The slopes at x and at -x add up to 1, and the one below zero does not cancel in its tail.
inline Formula slopeOfSilu(Formula x) {
  constexpr double kZeroFrom = 1024;
  const Formula size = min(abs(x), kZeroFrom);
  const Formula small = exp(-size);
  const Formula sum = small + 1;
  const Formula below = (x.constant(1) - size + small) * small / (sum * sum);
  return {x.terms, x.terms->select(x.apply(Operator::Lt, 0.0).id, below.id, (x.constant(1) - below).id)};
}

// It is sqrt(pi) / 2 * exp(y * y), which would magnify the error of y. Times erfc(|y|), which is 1 - |x|, it does not.
inline Slope slopeOfErfinv(Formula x, Formula y) {
  constexpr double kAboveFiniteResults = 8;
  const Formula size = min(abs(y), kAboveFiniteResults);
  return ratio(erfc(size) / gaussian(size) * (0.5 / inv_sqrtpi), x.constant(1) - abs(x));
}

}  // namespace opc::autodiff::formula

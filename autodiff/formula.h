// The notation in which types/builtins.def gives derivatives: arithmetic on a Formula adds terms to a graph.
#pragma once

#include <numbers>

#include "autodiff/terms.h"

namespace opc::autodiff::formula {

using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::pi;
using std::numbers::sqrt2;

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

inline Formula select(Formula condition, Formula a, Formula b) {
  return {a.terms, a.terms->select(condition.id, a.id, b.id)};
}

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
  const Formula curvature = small / (sum * sum) * (size * (small - 1) / sum + 2);  // `abs` would lose it at zero
  return _with_slope(select(x.apply(Operator::Lt, 0.0), below, x.constant(1) - below), x, curvature);
}

inline Formula curvatureOfGelu(Formula x) {
  constexpr double kZeroFrom = 64;
  const Formula size = min(abs(x), kZeroFrom);
  return gaussian(size * (sqrt2 / 2)) * (x.constant(2) - size * size) * (inv_sqrtpi / sqrt2);
}

// The derivative of digamma: the first terms of the sum of 1 / (x + k)^2, and Euler and Maclaurin's series for the
// rest. Below zero it is reflected.
inline Formula trigamma(Formula x) {
  constexpr int kTerms = 12;
  constexpr double kBernoulli[] = {7.0 / 6, -691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30, 1.0 / 6};
  const Formula isNegative = x.apply(Operator::Lt, 0.0);
  const Formula one = x.constant(1);
  const Formula start = select(isNegative, one - x, x);
  const Formula inverse = one / (start + kTerms);
  Formula series = x.constant(0);
  for (const double number : kBernoulli) series = (series + number) * inverse * inverse;
  Formula sum = (series + inverse * 0.5 + 1) * inverse;
  for (int k = kTerms; k-- > 0;) {
    const Formula root = one / (start + k);
    sum = sum + root * root;
  }
  const Formula pole = x.constant(pi) / sin((x - round(x)) * pi);
  return select(isNegative, pole * pole - sum, sum);
}

// It is sqrt(pi) / 2 * exp(y * y), which would magnify the error of y. Times erfc(|y|), which is 1 - |x|, it does not.
inline Slope slopeOfErfinv(Formula x, Formula y) {
  constexpr double kAboveFiniteResults = 8;
  const Formula size = min(abs(y), kAboveFiniteResults);
  return ratio(erfc(size) / gaussian(size) * (0.5 / inv_sqrtpi), x.constant(1) - abs(x));
}

}  // namespace opc::autodiff::formula

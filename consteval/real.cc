#include "consteval/real.h"

#include <optional>

#include "consteval/enclosure.h"

namespace opc::constant::real {
namespace {

// Longer coefficients are left in the graph, or a long chain of operations would grow them without end.
constexpr size_t kCoefficientBits = 1024;

bool isCoefficient(const Value& x) { return isRational(x) && Rational(x).bits() <= kCoefficientBits; }

// Takes a leading coefficient off `x`, if its last step is `step` and has one.
Rational peel(Value& x, Step step, const Rational& otherwise) {
  const Node* node = asStep(x, step);
  if (!node || !isCoefficient(node->left)) return otherwise;
  Rational coefficient(node->left);
  x = Value(node->right);
  return coefficient;
}

Value build(const Rational& offset, const Rational& scale, const Value& core) {
  if (scale == 0) return offset;
  const Value term = scale == 1 ? core : enclose(Step::Product, scale, core);
  return offset == 0 ? term : enclose(Step::Sum, offset, term);
}

// The r of sqrt(r).
std::optional<Rational> radicand(const Value& core) {
  const Node* root = asStep(core, Step::Sqrt);
  if (!root || !isCoefficient(root->left)) return std::nullopt;
  return Rational(root->left);
}

// The scale that `y` has over the core of `x`, if it is plain that it has one.
std::optional<Rational> scaleOver(const Linear& x, const Linear& y) {
  if (sameExpression(x.core, y.core)) return y.scale;
  const auto r = radicand(x.core);
  const auto s = radicand(y.core);
  if (!r || !s) return std::nullopt;
  const auto ratio = (*s / *r).root(2);
  if (!ratio) return std::nullopt;
  return y.scale * *ratio;
}

// The product of two enclosures, if square roots in it cancel or merge.
std::optional<Value> multiplyRoots(const Linear& x, const Linear& y) {
  const Node* root = asStep(x.core, Step::Sqrt);
  if (!root) return std::nullopt;
  if (const auto scale = scaleOver(x, y)) {
    const Value mixed = build(x.offset * y.offset, x.offset * *scale + x.scale * y.offset, x.core);
    return add(mixed, multiply(x.scale * *scale, root->left));
  }
  const auto r = radicand(x.core);
  const auto s = radicand(y.core);
  if (!r || !s || x.offset != 0 || y.offset != 0) return std::nullopt;
  return multiply(x.scale * y.scale, squareRoot(*r * *s));
}

// `x` is not zero.
Value reciprocal(const Value& x) {
  if (isRational(x)) return 1 / Rational(x);
  const auto [offset, scale, core] = linear(x);
  if (const auto r = radicand(core)) {
    const Rational norm = offset * offset - scale * scale * *r;
    return build(offset / norm, -scale / norm, core);
  }
  if (offset != 0) return enclose(Step::Reciprocal, x);
  const Node* inverse = asStep(core, Step::Reciprocal);
  return multiply(1 / scale, inverse ? inverse->left : enclose(Step::Reciprocal, core));
}

}  // namespace

Linear linear(const Value& x) {
  if (isRational(x)) return {Rational(x), 0, {}};
  Value core = x;
  Rational offset = peel(core, Step::Sum, 0);
  Rational scale = peel(core, Step::Product, 1);
  return {std::move(offset), std::move(scale), std::move(core)};
}

Value add(const Value& a, const Value& b) {
  if (isRational(a)) return isRational(b) ? (Rational(a) + Rational(b)).value() : add(b, a);
  const Linear x = linear(a);
  const Linear y = linear(b);
  if (isRational(b)) return b.isZero() ? a : build(x.offset + y.offset, x.scale, x.core);
  if (const auto scale = scaleOver(x, y)) return build(x.offset + y.offset, x.scale + *scale, x.core);
  return enclose(Step::Sum, a, b);
}

Value subtract(const Value& a, const Value& b) {
  return isRational(a) && isRational(b) ? (Rational(a) - Rational(b)).value() : add(a, negate(b));
}

Value multiply(const Value& a, const Value& b) {
  if (isRational(a)) return isRational(b) ? (Rational(a) * Rational(b)).value() : multiply(b, a);
  const Linear x = linear(a);
  const Linear y = linear(b);
  if (isRational(b)) return build(x.offset * y.offset, x.scale * y.offset, x.core);
  if (auto product = multiplyRoots(x, y)) return *product;
  return enclose(Step::Product, a, b);
}

Value negate(const Value& x) { return multiply(x, Value::integer(-1)); }

Result<Value> divide(const Value& a, const Value& b) {
  const Result<int> side = sign(b);
  if (!side) return side.failure();
  if (*side == 0) return Failure::DivisionByZero;
  if (isRational(a) && isRational(b)) return (Rational(a) / Rational(b)).value();
  if (!isRational(a) && !isRational(b)) {
    const Linear x = linear(a);
    const Linear y = linear(b);
    const auto scale = scaleOver(x, y);
    if (scale && x.offset * *scale == y.offset * x.scale) return (x.scale / *scale).value();
  }
  return multiply(a, reciprocal(b));
}

Value squareRoot(const Value& x) {
  if (const auto root = isRational(x) ? Rational(x).root(2) : std::nullopt) return *root;
  return enclose(Step::Sqrt, x);
}

Value larger(const Value& a, const Value& b) {
  const Result<int> order = compare(a, b);
  if (!order) return enclose(Step::Larger, a, b);
  return *order < 0 ? b : a;
}

Value smaller(const Value& a, const Value& b) {
  const Result<int> order = compare(a, b);
  if (!order) return negate(enclose(Step::Larger, negate(a), negate(b)));
  return *order > 0 ? b : a;
}

Result<int> sign(const Value& x) {
  if (isRational(x)) return Rational(x).sign();
  const Result<Rational> side = settle(x, [](const Rational& bound) { return Rational(bound.sign()); });
  if (!side) return side.failure();
  return side->sign();
}

Result<int> compare(const Value& a, const Value& b) {
  if (!isRational(a) || !isRational(b)) return sign(subtract(a, b));
  const auto order = Rational(a) <=> Rational(b);
  return std::is_lt(order) ? -1 : static_cast<int>(std::is_gt(order));
}

}  // namespace opc::constant::real

#include "consteval/enclosure.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "consteval/budget.h"
#include "consteval/special.h"
#include "support/limits.h"

namespace opc::constant {
namespace {

constexpr Precision kFirstPrecision = 128;
// Any graph, however large, is evaluated this far.
constexpr Precision kGrantedPrecision = 256;
// Twice what tells a number from the nearest fraction within the size limit.
constexpr Precision kLastPrecision = 4 * Limits::kNumberBits;
// How many steps of two graphs are compared before they count as different.
constexpr int kComparedSteps = 64;

const Node* nodeOf(const Value& value) {
  return value.form() == Value::Form::Enclosure ? &Representation::unbox<Node>(value) : nullptr;
}

double weightOf(const Value& value) { return nodeOf(value) ? nodeOf(value)->weight : 0; }

// Operands of like weight mostly share their steps, as in x * (1 - x), and adding them up would double at each link.
double weightOfBoth(const Value& a, const Value& b) {
  const auto [light, heavy] = std::minmax({weightOf(a), weightOf(b)});
  return 2 * light < heavy ? heavy + light : heavy;
}

double multiplicationWork(Precision precision) {
  const double words = static_cast<double>(precision) / 64;
  return 300 + 10 * words * std::sqrt(words);
}

double multiplications(Step step, Precision precision) {
  // MPFR sums these series term by term, and erfinv sums several.
  if (step >= Step::Erf) return static_cast<double>(precision) * (step >= Step::Erfinv ? 16 : 1);
  return step <= Step::Sqrt ? 1 : 50;
}

// An operand's interval: an enclosure's own, or one made for a fraction.
class Operand {
 public:
  Operand(const Value& value, Precision precision) : node_(nodeOf(value)) {
    if (!node_) own_.emplace(interval::around(Rational(value), precision));
  }
  const Interval& operator*() const { return own_ ? *own_ : *node_->interval; }

 private:
  const Node* node_;
  std::optional<Interval> own_;
};

Interval evaluate(const Node& node, Precision precision) {
  const Operand x(node.left, precision);
  switch (node.step) {
    case Step::Pi:
      break;
    case Step::Sum:
      return interval::sum(*x, *Operand(node.right, precision), precision);
    case Step::Product:
      return interval::product(*x, *Operand(node.right, precision), precision);
    case Step::Larger:
      return interval::larger(*x, *Operand(node.right, precision), precision);
    case Step::Reciprocal:
      return interval::reciprocal(*x, precision);
    case Step::Sqrt:
      return interval::increasing(mpfr_sqrt, *x, precision);
    case Step::Exp:
      return interval::increasing(mpfr_exp, *x, precision);
    case Step::Expm1:
      return interval::increasing(mpfr_expm1, *x, precision);
    case Step::Log:
      return interval::increasing(mpfr_log, *x, precision);
    case Step::Log1p:
      return interval::increasing(mpfr_log1p, *x, precision);
    case Step::Sin:
      return interval::sine(*x, precision);
    case Step::Cos:
      return interval::cosine(*x, precision);
    case Step::Atan:
      return interval::increasing(mpfr_atan, *x, precision);
    case Step::Tanh:
      return interval::increasing(mpfr_tanh, *x, precision);
    case Step::Erf:
      return interval::increasing(mpfr_erf, *x, precision);
    case Step::Erfc:
      return interval::decreasing(mpfr_erfc, *x, precision);
    case Step::Erfinv:
      return interval::increasing(mpfrErfinv, *x, precision);
    case Step::Lgamma:
      return interval::logGamma(*x, precision);
  }
  return interval::pi(precision);
}

const Node* operandBelow(const Node& node, Precision precision) {
  for (const Node* operand : {nodeOf(node.left), nodeOf(node.right)}) {
    if (operand && operand->precision < precision) return operand;
  }
  return nullptr;
}

// Brings every node under `root` to `precision`, unless the budget runs out. No node is evaluated twice at one
// precision, so questions about every link of a chain take linear time together.
bool raise(const Node& root, Precision precision, double& budget) {
  const double work = precision > kGrantedPrecision ? multiplicationWork(precision) : 0;
  // The whole graph counts, evaluated before or not: otherwise a chain could keep a high precision for ever.
  if (root.weight * work > SharedBudget::kPerQuestion) return false;
  for (std::vector<const Node*> path{&root}; !path.empty();) {
    const Node& node = *path.back();
    if (const Node* operand = operandBelow(node, precision)) {
      path.push_back(operand);
      continue;
    }
    budget -= work * multiplications(node.step, precision);
    if (budget < 0) return false;
    node.interval = std::make_unique<Interval>(evaluate(node, precision));
    node.precision = precision;
    path.pop_back();
  }
  return true;
}

bool sameWithin(const Value& a, const Value& b, int& steps) {
  const Node* x = nodeOf(a);
  const Node* y = nodeOf(b);
  if (!x || !y) return x == y && Rational(a) == Rational(b);
  if (x == y) return true;
  if (x->step != y->step || x->weight != y->weight || --steps < 0) return false;
  if (sameWithin(x->left, y->left, steps) && sameWithin(x->right, y->right, steps)) return true;
  const bool commutes = x->step == Step::Sum || x->step == Step::Product;
  return commutes && sameWithin(x->left, y->right, steps) && sameWithin(x->right, y->left, steps);
}

}  // namespace

Node::Node(Step what, const Value& first, const Value& second)
    : Pair(first, second), step(what), weight(multiplications(what, kFirstPrecision) + weightOfBoth(first, second)) {}

Value enclose(Step step, const Value& left, const Value& right) {
  return Representation::box<Node>(Value::Form::Enclosure, step, left, right);
}

const Node* asStep(const Value& value, Step step) {
  const Node* node = nodeOf(value);
  return node && node->step == step ? node : nullptr;
}

bool sameExpression(const Value& a, const Value& b) {
  int steps = kComparedSteps;
  return sameWithin(a, b, steps);
}

bool refine(const Value& enclosure, const std::function<bool(const Interval&)>& isEnough) {
  const auto& root = Representation::unbox<Node>(enclosure);
  double budget = SharedBudget::allowance();
  while (!root.interval || !isEnough(*root.interval)) {
    const Precision next = std::max(kFirstPrecision, 2 * root.precision);
    const double before = budget;
    const bool raised = next <= kLastPrecision && raise(root, next, budget);
    SharedBudget::charge(before - std::max(budget, 0.0));
    if (!raised) return false;
  }
  return true;
}

Result<Rational> settle(const Value& real, const std::function<Rational(const Rational&)>& staircase) {
  if (isRational(real)) return staircase(Rational(real));
  Rational answer;
  const bool certain = refine(real, [&](const Interval& bounds) {
    answer = staircase(interval::standIn(bounds.low, 1));
    return answer == staircase(interval::standIn(bounds.high, -1));
  });
  if (!certain) return Failure::Undecided;
  return answer;
}

}  // namespace opc::constant

#include "lower/bounds.h"

#include <algorithm>

#include "ir/integer.h"

namespace opc::lower {
namespace {

using enum Operator;
using ir::Form;
using ir::NodeId;

// How far below a node, and at how many nodes, one query looks.
constexpr int kDepth = 24;
constexpr int kEffort = 192;
constexpr Wide kLongestLoop = Wide{1} << 60;

Linear number(Wide value) { return {value, {}}; }
Wide widen(Kind kind, int64_t value) { return is(kind, kUnsigned) ? Wide{static_cast<uint64_t>(value)} : Wide{value}; }

}  // namespace

// A scope for assumptions: the facts that are learned within it are forgotten at its end.
class Bounds::Query {
 public:
  explicit Query(Bounds& bounds) : bounds_(bounds), mark_(bounds.prover_.mark()), learned_(bounds.learned_.size()) {}
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query() {
    bounds_.prover_.forgetSince(mark_);
    for (auto& keys = bounds_.learned_; keys.size() > learned_; keys.pop_back()) bounds_.values_.erase(keys.back());
  }

  std::vector<Linear> facts() const { return bounds_.prover_.factsSince(mark_); }

 private:
  Bounds& bounds_;
  Prover::Mark mark_;
  size_t learned_;
};

NodeId unclamped(const ir::Builder& builder, NodeId extent) {
  const bool clamped = builder.applies(extent, Max) && builder.integerOf(builder[extent].operands[1]) == 0;
  return clamped ? builder[extent].operands[0] : extent;
}

NodeId loopRuns(ir::Builder& builder, NodeId index) {
  return builder.applyWith(Gt, unclamped(builder, builder[index].operands[0]), 0);
}

NodeId extentThatRuns(const ir::Builder& builder, NodeId condition) {
  const bool positive = builder.applies(condition, Gt) && builder.integerOf(builder[condition].operands[1]) == 0;
  return positive ? builder[condition].operands[0] : NodeId{};
}

void Bounds::exclude(NodeId condition) {
  effort_ = kEffort;
  assume(condition, false, kDepth);
  if (!nodes_.applies(condition, LogicalAnd)) return;
  if (const NodeId extent = extentThatRuns(nodes_, nodes_[condition].operands[0])) {
    excludedInLoops_[extent].push_back(nodes_[condition].operands[1]);
  }
}

void Bounds::excludeWrapping(NodeId result, Operator op, std::span<const NodeId> operands) {
  effort_ = kEffort;
  if (const std::optional<Linear> exact = arithmetic(op, operands, kDepth)) {
    if (values_.emplace(result, *exact).second) learned_.push_back(result);
    prover_.assume(*exact, 0, number(INT64_MAX));
    prover_.assume(number(INT64_MIN), 0, *exact);
  } else if (op == Mul && isNotNegative(operands[0]) && isNotNegative(operands[1])) {
    prover_.assume({}, 0, valueOf(result, kDepth));
  }
}

bool Bounds::isImpossible(NodeId condition, std::span<const NodeId> guards) {
  const Query query(*this);
  effort_ = kEffort;
  for (NodeId index : ir::IndexSet(dependence_.freeIndexes(condition))) {
    valueOf(index, kDepth);
    const NodeId extent = unclamped(nodes_, nodes_[index].operands[0]);
    prover_.assume(valueOf(extent, kDepth), 0, number(kLongestLoop));
  }
  for (NodeId guard : guards) assume(guard, true, kDepth);
  return holds(condition, false, kDepth);
}

bool Bounds::isInRange(NodeId index, NodeId size, NodeId user) {
  if (nodes_[index].form == Form::Index && nodes_[index].operands[0] == size) return true;
  const Query query(*this);
  effort_ = kEffort;
  for (NodeId loop : ir::IndexSet(dependence_.freeIndexes(user))) valueOf(loop, kDepth);
  const Linear limit = valueOf(size, kDepth);
  const Linear value = valueOf(index, kDepth);
  return prover_.proves({}, 0, value) && prover_.proves(value, 1, limit);
}

bool Bounds::isNotNegative(NodeId value) {
  const Query query(*this);
  effort_ = kEffort;
  return prover_.proves({}, 0, valueOf(value, kDepth));
}

bool Bounds::fits(const Linear& value, Kind kind) {
  return prover_.proves(number(ir::lowestInteger(kind)), 0, value) &&
         prover_.proves(value, 0, number(ir::highestInteger(kind)));
}

// The operation as a linear expression, ignoring overflow. None if it is not linear, as i * j is not.
std::optional<Linear> Bounds::arithmetic(Operator op, std::span<const NodeId> operands, int depth) {
  if (op != Add && op != Sub && op != Neg && op != Mul && op != Shl) return std::nullopt;
  const Linear a = valueOf(operands[0], depth - 1);
  if (op == Neg) return combine(-1, a, 0, {});
  const Linear b = valueOf(operands[1], depth - 1);
  if (op == Add || op == Sub) return combine(1, a, op == Add ? 1 : -1, b);
  if (op == Mul && a.terms.empty()) return combine(a.constant, b, 0, {});
  if (!b.terms.empty() || (op == Shl && (b.constant < 0 || b.constant > 62))) return std::nullopt;
  return combine(op == Mul ? b.constant : Wide{1} << b.constant, a, 0, {});
}

Linear Bounds::newAtom(NodeId id) {
  const ir::Node& node = nodes_[id];
  const bool counts =
      node.form == Form::Size || node.form == Form::Position || node.form == Form::Index || node.form == Form::Step;
  prover_.setRange(id, counts ? 0 : ir::lowestInteger(node.kind), ir::highestInteger(node.kind));
  return Linear::atom(id);
}

Linear Bounds::valueOf(NodeId id, int depth) {
  const ir::Node& node = nodes_[id];
  if (auto constant = nodes_.integerOf(id)) return number(widen(node.kind, *constant));
  if (auto found = values_.find(id); found != values_.end()) return found->second;
  if (depth <= 0 || --effort_ < 0) return newAtom(id);

  std::optional<Linear> exact;
  if (node.form == Form::Apply) exact = arithmetic(node.op, node.operands, depth);
  if (node.form == Form::Convert && is(nodes_.kindOf(node.operands[0]), kInteger)) {
    exact = valueOf(node.operands[0], depth - 1);
  }
  const bool linear = exact && fits(*exact, node.kind);
  Linear value = linear ? *exact : newAtom(id);
  if (values_.emplace(id, value).second) learned_.push_back(id);
  if (!linear) describe(id, depth - 1);
  return value;
}

// Tells the prover what an atom's definition implies.
void Bounds::describe(NodeId id, int depth) {
  const ir::Node& node = nodes_[id];
  if (node.form == Form::Attribute) describeAttribute(id);
  if (node.form == Form::Index || node.form == Form::Step) describeIndex(id, depth);
  if (node.form == Form::Apply) describeApply(id, depth);
  if (node.form == Form::Select) {
    prover_.assumeOneOf(id, caseOf(node.operands[1], node.operands[0], true, depth),
                        caseOf(node.operands[2], node.operands[0], false, depth));
  }
}

void Bounds::describeAttribute(NodeId id) {
  const Attribute& attribute = signature_.attributes[nodes_[id].number];
  const Kind kind = nodes_.kindOf(id);
  const Linear self = Linear::atom(id);
  const auto numberOf = [&](const AttrValue& value) { return widen(kind, std::get<int64_t>(value.value)); };
  if (attribute.type.list) {
    if (nodes_[id].operands.empty())
      prover_.assume({}, attribute.minimum ? std::max<Wide>(numberOf(*attribute.minimum), 0) : 0, self);
    return;
  }
  if (!is(attribute.type.kind, kInteger) || is(attribute.type.kind, kUnsigned) != is(kind, kUnsigned)) return;
  if (attribute.minimum) prover_.assume({}, numberOf(*attribute.minimum), self);
  if (!attribute.allowed || attribute.allowed->empty()) return;
  const auto [least, greatest] = std::minmax_element(attribute.allowed->begin(), attribute.allowed->end(),
                                                     [&](auto& a, auto& b) { return numberOf(a) < numberOf(b); });
  prover_.assume({}, numberOf(*least), self);
  prover_.assume(self, 0, number(numberOf(*greatest)));
}

void Bounds::describeIndex(NodeId id, int depth) {
  const NodeId extent = unclamped(nodes_, nodes_[id].operands[0]);
  const Linear limit = valueOf(extent, depth);
  prover_.assume(number(1), 0, limit);
  prover_.assume(Linear::atom(id), 1, limit);
  if (auto found = excludedInLoops_.find(extent); found != excludedInLoops_.end()) {
    for (size_t i = 0; i < found->second.size() && effort_ > kEffort / 2; ++i) assume(found->second[i], false, depth);
  }
}

void Bounds::describeQuotient(NodeId id, const Linear& dividend, const Linear& divisor) {
  const Linear quotient = Linear::atom(id);
  const bool natural = prover_.proves({}, 0, dividend);
  if (divisor.terms.empty() && divisor.constant > 0) {
    const std::optional<Linear> multiple = combine(divisor.constant, quotient, 0, {});
    if (!multiple) return;
    prover_.assume(*multiple, natural ? 0 : 1 - divisor.constant, dividend);
    prover_.assume(dividend, 1 - divisor.constant, *multiple);
  } else if (natural && prover_.proves({}, 0, divisor)) {
    prover_.assume({}, 0, quotient);
    prover_.assume(quotient, 0, dividend);
  }
}

void Bounds::describeExtreme(NodeId id, bool least, const Linear& a, const Linear& b) {
  for (const Linear* operand : {&a, &b}) {
    prover_.assume(least ? Linear::atom(id) : *operand, 0, least ? *operand : Linear::atom(id));
  }
  prover_.assumeOneOf(id, {a, {}}, {b, {}});
}

void Bounds::describeApply(NodeId id, int depth) {
  const ir::Node& node = nodes_[id];
  if (node.operands.size() < 2) return;
  const Linear self = Linear::atom(id);
  const Linear a = valueOf(node.operands[0], depth);
  const Linear b = valueOf(node.operands[1], depth);
  const auto boundBy = [&](const Linear& limit) {
    if (!prover_.proves({}, 0, limit)) return;
    prover_.assume({}, 0, self);
    prover_.assume(self, 0, limit);
  };
  if (node.op == Div) describeQuotient(id, a, b);
  if (node.op == Shr && b.terms.empty() && b.constant >= 0 && b.constant < 63) {
    describeQuotient(id, a, number(Wide{1} << b.constant));
  }
  if (node.op == Min || node.op == Max) describeExtreme(id, node.op == Min, a, b);
  if (node.op == Rem || node.op == And) boundBy(a);
  if (node.op == And) boundBy(b);
  if (node.op == Rem && prover_.proves({}, 1, b)) {
    prover_.assume(self, 1, b);
    if (auto lowest = combine(-1, b, 0, {})) prover_.assume(*lowest, 1, self);
  }
  if (node.op == Clamp) {
    const Linear high = valueOf(node.operands[2], depth);
    prover_.assume(self, 0, high);
    if (prover_.proves(b, 0, high)) prover_.assume(b, 0, self);
  }
}

// One side of a Select, with the facts that hold only on that side.
Prover::Case Bounds::caseOf(NodeId value, NodeId condition, bool truth, int depth) {
  const Query query(*this);
  assume(condition, truth, depth);
  Linear linear = valueOf(value, depth);
  return {std::move(linear), query.facts()};
}

std::optional<Bounds::Comparison> Bounds::comparisonOf(NodeId condition, bool truth, int depth) {
  const ir::Node& node = nodes_[condition];
  if (node.form != Form::Apply || !is(nodes_.kindOf(node.operands[0]), kInteger)) return std::nullopt;
  Comparison comparison{node.op, valueOf(node.operands[0], depth), valueOf(node.operands[1], depth)};
  if (node.op == Eq || node.op == Ne) {
    comparison.op = (node.op == Eq) == truth ? Eq : Ne;
  } else {
    comparison.op = (node.op == Lt || node.op == Gt) == truth ? Lt : Le;
    if ((node.op == Gt || node.op == Ge) == truth) std::swap(comparison.left, comparison.right);
  }
  return comparison;
}

void Bounds::assume(NodeId condition, bool truth, int depth) {
  if (depth <= 0 || --effort_ < 0 || !values_.emplace(condition, number(truth ? 1 : 0)).second) return;
  learned_.push_back(condition);
  const std::vector<NodeId>& operands = nodes_[condition].operands;
  if (nodes_.applies(condition, Not)) return assume(operands[0], !truth, depth - 1);
  if (nodes_.applies(condition, truth ? LogicalAnd : LogicalOr)) {
    for (NodeId operand : operands) assume(operand, truth, depth - 1);
  } else if (const auto comparison = comparisonOf(condition, truth, depth - 1)) {
    const auto& [op, left, right] = *comparison;
    if (op != Ne || prover_.proves(left, 0, right)) prover_.assume(left, op == Lt || op == Ne ? 1 : 0, right);
    if (op == Eq || (op == Ne && prover_.proves(right, 0, left))) prover_.assume(right, op == Ne ? 1 : 0, left);
  }
}

bool Bounds::holdsGiven(NodeId given, bool truthOfGiven, NodeId condition, bool truth, int depth) {
  const Query query(*this);
  assume(given, truthOfGiven, depth);
  return holds(condition, truth, depth);
}

bool Bounds::holds(NodeId condition, bool truth, int depth) {
  if (auto constant = nodes_.integerOf(condition)) return (*constant != 0) == truth;
  if (auto found = values_.find(condition); found != values_.end()) return (found->second.constant != 0) == truth;
  if (depth <= 0 || --effort_ < 0) return false;
  const std::vector<NodeId>& operands = nodes_[condition].operands;
  if (nodes_.applies(condition, Not)) return holds(operands[0], !truth, depth - 1);
  if (nodes_.applies(condition, truth ? LogicalAnd : LogicalOr)) {
    return holds(operands[0], truth, depth - 1) && holds(operands[1], truth, depth - 1);
  }
  if (nodes_.applies(condition, truth ? LogicalOr : LogicalAnd)) {
    return holdsGiven(operands[0], !truth, operands[1], truth, depth - 1) || holds(operands[0], truth, depth - 1);
  }
  const auto comparison = comparisonOf(condition, truth, depth - 1);
  if (!comparison) return false;
  const auto& [op, left, right] = *comparison;
  if (op == Ne) return prover_.proves(left, 1, right) || prover_.proves(right, 1, left);
  return prover_.proves(left, op == Lt ? 1 : 0, right) && (op != Eq || prover_.proves(right, 0, left));
}

}  // namespace opc::lower

#include "check/graph.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "consteval/fold.h"

namespace opc::check {
namespace {

using constant::Value;

// Applies `visit` to every reference to a node that the instance holds outside its nodes.
template <class Visit>
void forEachRoot(Instance& instance, Visit visit) {
  for (auto* tensors : {&instance.inputs, &instance.outputs}) {
    for (Tensor& tensor : *tensors) std::ranges::for_each(tensor.shape, visit);
  }
  for (Requirement& requirement : instance.requirements) visit(requirement.condition);
  std::ranges::for_each(instance.results, visit);
  for (Update& update : instance.updates) {
    std::ranges::for_each(update.indices, visit);
    visit(update.value);
    visit(update.guard);
  }
}

template <class Visit>
void forEachUse(Node& node, std::vector<Call>& calls, Visit visit) {
  std::ranges::for_each(node.operands, visit);
  std::ranges::for_each(node.shape, visit);
  if (node.form != Form::Call) return;
  Call& call = calls[node.number];
  for (auto* ids : {&call.attributes, &call.sizes, &call.batch}) std::ranges::for_each(*ids, visit);
}

}  // namespace

Kind findKind(KindFlags exactFlags, int bits) {
  for (const KindInfo& row : kindTable()) {
    if (row.flags == exactFlags && row.bits == bits) return row.kind;
  }
  return Kind::Invalid;
}

bool exceedsInt64(const Value& integer) {
  if (integer.asInt64()) return false;
  const auto positive = constant::apply(Operator::Gt, std::array{integer, Value()}, Kind::UntypedInt, hostTarget());
  return positive && positive->asBool();
}

Kind sized(Kind kind, const Target& target) {
  return is(kind, kWordSized) ? findKind(info(kind).flags & ~kWordSized, target.wordBits) : kind;
}

bool Graph::isUniform(const Node& node) const {
  if (!node.shape.empty()) return false;
  const bool operandsAre = std::ranges::all_of(node.operands, [&](NodeId id) { return id && (*this)[id].uniform; });
  switch (node.form) {
    case Form::Input:
    case Form::Call:
      return node.uniform && operandsAre;
    case Form::Index:
    case Form::Subscript:
    case Form::Build:
    case Form::Reduce:
      return false;
    default:
      return operandsAre;
  }
}

// Decides a test of an infinity or a NaN, beside which any finite number is as good as 0.
std::optional<bool> Graph::testNonFinite(const Node& node) const {
  std::array<float, 2> x{};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    x.at(i) = facts_[node.operands[i].index].nonFinite;
    if (x[i] == 0 && known(node.operands[i]) == nullptr) return std::nullopt;
  }
  if (x[0] == 0 && x[1] == 0) return std::nullopt;
  // clang-format off
  switch (node.op) {
    case Operator::Eq: return x[0] == x[1];
    case Operator::Ne: return x[0] != x[1];
    case Operator::Lt: return x[0] < x[1];
    case Operator::Le: return x[0] <= x[1];
    case Operator::Gt: return x[0] > x[1];
    case Operator::Ge: return x[0] >= x[1];
    case Operator::IsNan: return std::isnan(x[0]);
    case Operator::IsInf: return std::isinf(x[0]);
    default: return std::nullopt;
  }
  // clang-format on
}

std::optional<Known> Graph::deduce(const Node& node) const {
  if (!node.uniform || node.operands.empty()) return std::nullopt;
  if (node.form == Form::Select) {
    const Known* condition = known(node.operands[0]);
    const Known* chosen = condition != nullptr ? known(node.operands[condition->value.asBool() ? 1 : 2]) : nullptr;
    if (chosen == nullptr) return std::nullopt;
    return Known{chosen->value, chosen->byDefault || condition->byDefault};
  }
  if (node.form != Form::Apply && node.form != Form::Convert && node.form != Form::Fit) return std::nullopt;
  if (node.form == Form::Apply && node.kind == Kind::Bool) {
    if (const std::optional<bool> holds = testNonFinite(node)) return Known{Value::boolean(*holds), true};
  }

  const bool logical = node.form == Form::Apply && (node.op == Operator::LogicalAnd || node.op == Operator::LogicalOr);
  std::array<Value, 3> values;
  size_t count = 0;
  bool byDefault = false;
  for (const NodeId operand : node.operands) {
    const Known* fact = known(operand);
    if (fact == nullptr) continue;
    if (logical && fact->value.asBool() == (node.op == Operator::LogicalOr)) return *fact;
    values[count++] = fact->value;
    byDefault |= fact->byDefault;
  }
  if (count != node.operands.size()) return std::nullopt;
  const constant::Result<Value> exact =
      node.form == Form::Apply
          ? constant::apply(node.op, std::span(values).first(count), (*this)[node.operands[0]].kind, target_)
          : values[0];
  if (!exact) return std::nullopt;
  const auto fitted = constant::fit(*exact, node.kind, target_);
  if (!fitted) return std::nullopt;
  return Known{fitted->value, byDefault};
}

NodeId Graph::canonicalOf(NodeId id) {
  const Node& node = (*this)[id];
  if (!node.uniform) return id;
  std::vector<uint64_t> key = {static_cast<uint64_t>(node.kind)};
  if (const Value* value = certain(id); value != nullptr && is(node.kind, kInteger) && value->asInt64()) {
    key.push_back(static_cast<uint64_t>(*value->asInt64()));
  } else {
    const uint64_t number =
        node.form == Form::Call ? reinterpret_cast<uintptr_t>(instance.calls[node.number].callee) : node.number;
    key.insert(key.end(), {static_cast<uint64_t>(node.form), static_cast<uint64_t>(node.op), number, node.bits.real,
                           node.bits.imag});
    for (const NodeId operand : node.operands) key.push_back(facts_[operand.index].canonical.index);
    if (node.form == Form::Apply && (node.op == Operator::Add || node.op == Operator::Mul)) {
      std::sort(key.end() - 2, key.end());
    }
  }
  return expressions_.try_emplace(std::move(key), id).first->second;
}

NodeId Graph::canonical(NodeId root) {
  const auto isOpen = [&](NodeId id) { return !facts_[id.index].canonical; };
  for (std::vector<NodeId> stack = {root}; isOpen(root);) {
    const NodeId id = stack.back();
    const size_t height = stack.size();
    if ((*this)[id].uniform) std::ranges::copy_if((*this)[id].operands, std::back_inserter(stack), isOpen);
    if (stack.size() > height) continue;
    stack.pop_back();
    facts_[id.index].canonical = canonicalOf(id);
  }
  return facts_[root.index].canonical;
}

NodeId Graph::add(Node node, std::optional<Known> known) {
  node.kind = sized(node.kind, target_);
  node.uniform = isUniform(node);
  instance.handlesStrings |= is(node.kind, kString);
  if (!known) known = deduce(node);
  Facts facts{.known = known ? values_.add(std::move(*known)) : Id<Known>{}};
  facts.readsInput =
      node.form == Form::Input || std::ranges::any_of(node.operands, [&](NodeId id) { return id && readsInput(id); });
  if ((node.form == Form::Convert || node.form == Form::Fit) && is(node.kind, kFloat) && !is(node.kind, kNarrow)) {
    facts.nonFinite = facts_[node.operands[0].index].nonFinite;
  }
  facts_.push_back(facts);
  return instance.nodes.add(std::move(node));
}

NodeId Graph::constant(const Value& fitted, Kind kind, Span span, const Value& exact) {
  const constant::Bits bits = is(kind, kString) ? constant::Bits{} : constant::encode(fitted, kind, target_);
  const NodeId id = add({.form = Form::Constant, .kind = kind, .bits = bits, .span = span}, Known{fitted});
  facts_.back().exact = &exact == &fitted ? facts_.back().known : values_.add({exact});
  return id;
}

NodeId Graph::integer(int64_t number, Span span) {
  const Value value = Value::integer(number);
  return constant(value, Kind::Int64, span, value);
}

NodeId Graph::truth(bool holds, Span span) {
  const Value value = Value::boolean(holds);
  return constant(value, Kind::Bool, span, value);
}

NodeId Graph::test(Operator op, std::vector<NodeId> operands, Span span) {
  return add({.form = Form::Apply, .kind = Kind::Bool, .op = op, .operands = std::move(operands), .span = span});
}

NodeId Graph::convert(Form form, NodeId node, Kind kind, Span span) {
  if ((*this)[node].kind == sized(kind, target_)) return node;
  return add({.form = form, .kind = kind, .operands = {node}, .shape = shapeOf(node), .span = span});
}

NodeId Graph::index(NodeId extent, Span span, std::string_view name) {
  return add({.form = Form::Index, .kind = Kind::Int64, .operands = {extent}, .span = span, .name = name});
}

std::vector<NodeId> Graph::indicesOver(std::vector<NodeId> sizes, Span span) {
  for (NodeId& size : sizes) size = index(size, span);
  return sizes;
}

NodeId Graph::subscript(NodeId array, std::span<const NodeId> indices, Span span) {
  if (indices.empty()) return array;
  Node node{.form = Form::Subscript, .kind = (*this)[array].kind, .operands = {array}, .span = span};
  node.operands.insert(node.operands.end(), indices.begin(), indices.end());
  node.shape.assign(shapeOf(array).begin() + std::ssize(indices), shapeOf(array).end());
  return add(std::move(node));
}

NodeId Graph::build(NodeId element, std::span<const NodeId> indices, Span span) {
  if (indices.empty()) return element;
  Node node{.form = Form::Build, .kind = (*this)[element].kind, .operands = {element}, .span = span};
  for (const NodeId index : indices) {
    node.operands.push_back(index);
    node.shape.push_back((*this)[index].operands[0]);
  }
  node.shape.insert(node.shape.end(), shapeOf(element).begin(), shapeOf(element).end());
  return add(std::move(node));
}

void Graph::rename(NodeId node, std::string_view name) {
  if (instance.nodes[node].name.empty()) instance.nodes[node].name = name;
}

NodeId Graph::untypedConstant(const Value& exact, Kind untyped, Span span) {
  const NodeId id = choice({.form = Form::Constant, .kind = untyped, .span = span});
  facts_.back().exact = values_.add({exact});
  facts_.back().aboveInt64 = is(untyped, kInteger) && exceedsInt64(exact);
  return id;
}

NodeId Graph::choice(Node node) {
  node.uniform = isUniform(node);
  const bool above = std::ranges::any_of(node.operands, [&](NodeId operand) { return choosesAboveInt64(operand); });
  const NodeId id = instance.nodes.add(std::move(node));
  facts_.push_back({.canonical = id, .choice = true, .aboveInt64 = above});
  return id;
}

const Value* Graph::certain(NodeId id) const {
  const Known* fact = known(id);
  return fact != nullptr && !fact->byDefault ? &fact->value : nullptr;
}

const Value* Graph::exact(NodeId id) const {
  const Known* fact = find(facts_[id.index].exact);
  return fact != nullptr ? &fact->value : nullptr;
}

Instantiation Graph::finish() {
  Store<Node> all = std::exchange(instance.nodes, {});
  std::vector<Call> calls = std::exchange(instance.calls, {});
  std::vector<bool> used(all.size());
  const auto use = [&](NodeId id) {
    if (id) used[id.index] = true;
  };
  forEachRoot(instance, use);
  for (uint32_t i = all.size(); i-- > 0;) {
    if (used[i]) forEachUse(all[{i}], calls, use);
  }

  std::vector<NodeId> moved(all.size());
  const auto renumber = [&](NodeId& id) {
    if (id) id = moved[id.index];
  };
  for (uint32_t i = 0; i < all.size(); ++i) {
    if (!used[i]) continue;
    Node& node = all[{i}];
    forEachUse(node, calls, renumber);
    if (node.form == Form::Call) {
      instance.calls.push_back(std::move(calls[node.number]));
      node.number = static_cast<uint32_t>(instance.calls.size() - 1);
    }
    moved[i] = instance.nodes.add(std::move(node));
  }
  forEachRoot(instance, renumber);
  return std::move(instance);
}

}  // namespace opc::check

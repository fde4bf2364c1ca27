#include "check/reach.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_set.hpp>

#include "check/attributes.h"
#include "consteval/fold.h"

namespace opc::check {
namespace {

using constant::Value;
using Visited = boost::unordered_flat_set<NodeId, std::hash<NodeId>>;

// The operands that can become the node's value as they are.
std::span<const NodeId> passedOperands(const Node& node, bool throughExtremes) {
  const std::span<const NodeId> operands = node.operands;
  switch (node.form) {
    case Form::Select:
      return operands.subspan(1);
    case Form::Apply: {
      const bool extreme = node.op == Operator::Min || node.op == Operator::Max || node.op == Operator::Clamp;
      return operands.first(extreme && throughExtremes ? operands.size() : 0);
    }
    case Form::Reduce:
      return operands.first(throughExtremes && (node.reduction == Reduction::Min || node.reduction == Reduction::Max));
    case Form::Convert:
    case Form::Fit:
    case Form::Subscript:
    case Form::Build:
      return operands.first(is(node.kind, kBoolean) ? 0 : 1);
    default:
      return {};
  }
}

// What can arrive at `root`, leaving out what lies behind nodes that were visited before.
std::vector<Leaf> leavesOf(const Graph& graph, NodeId root, bool throughExtremes, Visited& visited) {
  std::vector<Leaf> leaves;
  for (std::vector<NodeId> stack = {root}; !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (!id || !visited.insert(id).second) continue;
    const Node& node = graph[id];
    if (node.form == Form::Input || node.form == Form::Attribute) {
      leaves.push_back({node.form, node.number});
    } else if (node.form == Form::Constant) {
      const Value* exact = graph.exact(id);
      if (exact != nullptr && is(node.kind, kNumeric) && !exact->isZero())
        leaves.push_back({node.form, 0, *exact, node.span});
    } else if (node.form == Form::Result && throughExtremes) {
      const Node& callNode = graph[node.operands[0]];
      const Call& call = graph.instance.calls[callNode.number];
      for (const Leaf& leaf : static_cast<const Instantiation*>(call.callee)->passes[node.number]) {
        if (leaf.form == Form::Constant) leaves.push_back({leaf.form, 0, leaf.exact, leaf.span, true});
        if (leaf.form == Form::Input) stack.push_back(callNode.operands[leaf.number]);
        if (leaf.form == Form::Attribute) stack.push_back(call.attributes[leaf.number]);
      }
    } else {
      std::ranges::copy(passedOperands(node, throughExtremes), std::back_inserter(stack));
    }
  }
  return leaves;
}

// If any constant fails a kind, then the highest, the lowest or the smallest does. Keeping only those stops the
// lists from growing along a chain of calls.
void keepExtremes(std::vector<Leaf>& leaves, const Target& target) {
  const auto constants = std::ranges::partition(leaves, [](const Leaf& leaf) { return leaf.form != Form::Constant; });
  constexpr size_t kFew = 8;
  if (constants.size() <= kFew) return;
  const auto unary = [&](Operator op) {
    return [&target, op](const Leaf& leaf) {
      const auto result = constant::apply(op, {&leaf.exact, 1}, Kind::UntypedComplex, target);
      return result ? *result : Value();
    };
  };
  const auto less = [&](const Value& a, const Value& b) {
    const auto result = constant::apply(Operator::Lt, std::array{a, b}, Kind::UntypedFloat, target);
    return result && result->asBool();
  };
  const std::array kept = {*std::ranges::min_element(constants, less, unary(Operator::Real)),
                           *std::ranges::max_element(constants, less, unary(Operator::Real)),
                           *std::ranges::min_element(constants, less, unary(Operator::Abs))};
  leaves.erase(constants.begin(), constants.end());
  leaves.insert(leaves.end(), kept.begin(), kept.end());
}

void checkArrival(ExprChecker& checker, const Value& value, Span span, const Sink& sink, bool inCallee = false) {
  Diagnostic* fault = checker.checkRange(value, sink.kind, span);
  if (fault == nullptr) return;
  fault->label(fmt::format("reaches {}", sink.role)).related(sink.span, "");
  if (inCallee && is(sink.kind, kNarrow)) {
    fault->note("a call widens narrow floats, so the callee's T is float32 unless the call names it, as in `f[T](x)`");
  }
}

void checkDefault(ExprChecker& checker, const Attribute& attribute, const Sink& sink) {
  if (!attribute.defaultValue || !is(attribute.type.kind, kNumeric)) return;
  const auto* list = std::get_if<AttrValue::List>(&attribute.defaultValue->value);
  for (const AttrValue& item : list != nullptr ? std::span(*list) : std::span(&*attribute.defaultValue, 1)) {
    const Operand x = operandOf(checker, item, attribute.type.kind);
    if (x.isConstant()) checkArrival(checker, asWritten(x), x.span, sink);
  }
}

}  // namespace

void checkReach(ExprChecker& checker, const Signature& signature) {
  Graph& graph = checker.graph;
  std::map<std::pair<Kind, bool>, Visited> visited;
  for (const auto& [root, sink] : checker.sinks) {
    for (const Leaf& leaf : leavesOf(graph, root, sink.throughExtremes, visited[{sink.kind, sink.throughExtremes}])) {
      if (leaf.form == Form::Constant) {
        checkArrival(checker, leaf.exact, leaf.span, sink, leaf.inCallee);
        continue;
      }
      if (leaf.form == Form::Attribute) checkDefault(checker, signature.attributes[leaf.number], sink);
      graph.instance.sinks.emplace_back(leaf, sink);
    }
  }
  for (const NodeId result : graph.instance.results) {
    Visited seen;
    graph.instance.passes.push_back(leavesOf(graph, result, true, seen));
    keepExtremes(graph.instance.passes.back(), *checker.run.target);
  }
}

}  // namespace opc::check

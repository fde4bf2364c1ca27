#include "check/late_widening.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnostics/codes/body.h"

namespace opc::check {
namespace {

// The values that an integer can have. A double is exact for the kinds of up to 32 bits, which are those that matter.
struct Range {
  double low = 0;
  double high = 0;

  double magnitude() const { return std::max(-low, high); }
  bool holds(Range other) const { return low <= other.low && other.high <= high; }
};

Range rangeOf(Kind kind) {
  if (is(kind, kBoolean)) return {0, 1};
  if (is(kind, kQuantized)) kind = info(kind).base;
  if (!is(kind, kInteger) || is(kind, kUntyped)) return {-0x1p64, 0x1p64};
  const double count = std::ldexp(1, info(kind).bits);
  return is(kind, kUnsigned) ? Range{0, count - 1} : Range{-count / 2, (count / 2) - 1};
}

Range spanning(std::initializer_list<double> values) { return {std::min(values), std::max(values)}; }
Range least(Range a, Range b) { return {std::min(a.low, b.low), std::min(a.high, b.high)}; }
Range greatest(Range a, Range b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }

bool isNarrowProduct(const Node& node) {
  return node.form == Form::Apply && node.op == Operator::Mul && is(node.kind, kInteger) && info(node.kind).bits < 64;
}

class Products {
 public:
  explicit Products(const Graph& graph) : graph_(graph) {
    for (uint32_t i = 0; i < graph.instance.nodes.size(); ++i) {
      const Node& node = graph[{i}];
      const Range whole = rangeOf(node.kind);
      const bool integer = is(node.kind, kInteger) && !graph.isChoice({i});
      const Range exact = integer ? beforeWrapping({i}) : whole;
      ranges_.push_back(whole.holds(exact) ? exact : whole);
      wrapped_.push_back(integer ? inherited(node) : NodeId{});
      if (!wrapped_.back() && isNarrowProduct(node) && !whole.holds(exact) && !onlySigns(node)) wrapped_.back() = {i};
    }
  }

  // A product that may have wrapped, and whose size matters to the node.
  NodeId wrappedIn(NodeId id) const { return id ? wrapped_[id.index] : id; }

 private:
  // `sign * a` wraps for the lowest integer alone, as `-a` does.
  bool onlySigns(const Node& product) const {
    return std::ranges::any_of(product.operands, [&](NodeId id) { return ranges_[id.index].magnitude() <= 1; });
  }

  Range beforeWrapping(NodeId id) const {
    const Node& node = graph_[id];
    if (const constant::Value* value = graph_.certain(id); value != nullptr && value->asInt64()) {
      return spanning({static_cast<double>(*value->asInt64())});
    }
    const auto operand = [&](size_t i) { return ranges_[node.operands[i].index]; };
    switch (node.form) {
      case Form::Convert:
      case Form::Fit:
      case Form::Subscript:
      case Form::Build:
        return operand(0);
      case Form::Index:
        return {0, std::max(0.0, operand(0).high - 1)};
      case Form::Select:
        return spanning({operand(1).low, operand(1).high, operand(2).low, operand(2).high});
      case Form::Apply:
        if (node.op == Operator::Clamp) return least(greatest(operand(0), operand(1)), operand(2));
        return applied(node, operand(0), operand(node.operands.size() - 1));
      default:
        return rangeOf(node.kind);
    }
  }

  static Range applied(const Node& node, Range a, Range b) {
    switch (node.op) {
      case Operator::Add:
        return {a.low + b.low, a.high + b.high};
      case Operator::Sub:
        return {a.low - b.high, a.high - b.low};
      case Operator::Mul:
        return spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      case Operator::Neg:
        return {-a.high, -a.low};
      case Operator::Abs:
        return {0, a.magnitude()};
      case Operator::Min:
        return least(a, b);
      case Operator::Max:
        return greatest(a, b);
      case Operator::Div:
        if (b.low < 1) return {-a.magnitude(), a.magnitude()};
        return spanning({0, std::trunc(a.low / b.low), std::trunc(a.high / b.low)});
      case Operator::Rem:
        return {a.low < 0 ? 1 - b.magnitude() : 0, b.magnitude() - 1};
      case Operator::Shr: {
        const int count = static_cast<int>(std::clamp(b.low, 0.0, 64.0));
        return spanning({0, std::floor(std::ldexp(a.low, -count)), std::floor(std::ldexp(a.high, -count))});
      }
      case Operator::And:
        if (a.low < 0 && b.low < 0) return rangeOf(node.kind);
        return {0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
      default:
        return rangeOf(node.kind);
    }
  }

  // The operands whose size matters to the node. What masks, mixes or takes a remainder means to wrap, as does the
  // shift of a hash: `(h * 2654435761) >> 8`.
  static std::span<const NodeId> arithmeticOperands(const Node& node) {
    using enum Operator;
    constexpr Operator kArithmetic[] = {Add, Sub, Mul, Div, Neg, Abs, Min, Max, Clamp};
    const std::span<const NodeId> operands = node.operands;
    switch (node.form) {
      case Form::Apply:
        if (node.op == Shr) return operands.first(node.kind == Kind::Uint32 ? 0 : 1);
        return operands.first(std::ranges::count(kArithmetic, node.op) > 0 ? operands.size() : 0);
      case Form::Select:
        return operands.subspan(1);
      case Form::Reduce:
        return operands.first(info(node.reduction).givesIndex ? 0 : 1);
      case Form::Convert:
      case Form::Fit:
      case Form::Subscript:
      case Form::Build:
        return operands.first(1);
      default:
        return {};
    }
  }

  NodeId inherited(const Node& node) const {
    for (const NodeId operand : arithmeticOperands(node)) {
      const NodeId product = wrappedIn(operand);
      if (product && info(graph_[product].kind).bits <= info(node.kind).bits) return product;
    }
    return {};
  }

  const Graph& graph_;
  std::vector<Range> ranges_;    // by node
  std::vector<NodeId> wrapped_;  // by node
};

}  // namespace

void warnOfLateWidening(ExprChecker& checker) {
  const Graph& graph = checker.graph;
  if (checker.faults.errors() > 0 || std::ranges::none_of(graph.instance.nodes, isNarrowProduct)) return;
  const Products products(graph);
  std::set<NodeId> reported;
  const auto widen = [&](NodeId value, Kind kind, Span span) {
    const NodeId id = products.wrappedIn(value);
    if (!id) return;
    const Node& product = graph[id];
    const bool wider = is(kind, kFloat | kComplex) || checker.run.target->bitsOf(kind) > info(product.kind).bits;
    if (!wider || !reported.insert(id).second) return;
    checker.faults
        .report(product.span, code::kLateWidening,
                fmt::format("this product may wrap in {} before it becomes {}", name(product.kind), name(kind)))
        .related(span, "widened here")
        .help("convert the factors before they are multiplied");
  };
  const auto index = [&](std::span<const NodeId> positions) {
    for (const NodeId position : positions) widen(position, Kind::Int64, graph[position].span);
  };
  // The conversions that the author wrote are among the sinks. The graph also has those that nobody asked for.
  for (const auto& [value, sink] : checker.sinks) widen(value, sink.kind, sink.span);
  for (const Node& node : graph.instance.nodes) {
    if (node.form == Form::Subscript) index(std::span(node.operands).subspan(1));
    if (node.form == Form::Index) index(node.operands);
  }
  for (const Update& update : graph.instance.updates) index(update.indices);
}

}  // namespace opc::check

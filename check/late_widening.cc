#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/instantiate.h"
#include "consteval/fold.h"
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
  kind = storedKind(kind);
  if (!is(kind, kInteger) || is(kind, kUntyped)) return {-0x1p64, 0x1p64};
  const double count = std::ldexp(1, info(kind).bits);
  return is(kind, kUnsigned) ? Range{0, count - 1} : Range{-count / 2, (count / 2) - 1};
}

Range spanning(std::initializer_list<double> values) { return {std::min(values), std::max(values)}; }
Range least(Range a, Range b) { return {std::min(a.low, b.low), std::min(a.high, b.high)}; }
Range greatest(Range a, Range b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }

bool isNarrowProduct(const Term& term) {
  return term.form == TermForm::Apply && term.op == Operator::Mul && is(term.kind, kInteger) &&
         info(term.kind).bits < 64;
}

class Products {
 public:
  explicit Products(const GraphBuilder& graph) : graph_(graph) {
    for (uint32_t i = 0; i < graph.instance.terms.size(); ++i) {
      const Term& term = graph[{i}];
      const Range whole = rangeOf(term.kind);
      const bool integer = is(term.kind, kInteger) && !graph.isChoice({i});
      const Range exact = integer ? beforeWrapping({i}) : whole;
      ranges_.push_back(whole.holds(exact) ? exact : whole);
      wrapped_.push_back(integer ? inherited(term) : TermId{});
      if (!wrapped_.back() && isNarrowProduct(term) && !whole.holds(exact) && !onlySigns(term)) wrapped_.back() = {i};
    }
  }

  // A product that may have wrapped, and whose size matters to the term.
  TermId wrappedIn(TermId id) const { return id ? wrapped_[id.index] : id; }

 private:
  // `sign * a` wraps for the lowest integer alone, as `-a` does.
  bool onlySigns(const Term& product) const {
    return std::ranges::any_of(product.operands, [&](TermId id) { return ranges_[id.index].magnitude() <= 1; });
  }

  Range beforeWrapping(TermId id) const {
    const Term& term = graph_[id];
    if (const constant::Value* value = graph_.certain(id); value != nullptr && value->asInt64()) {
      return spanning({static_cast<double>(*value->asInt64())});
    }
    if (const constant::Array* array = graph_.arrayOf(id)) {
      const auto [low, high] = std::ranges::minmax(array->elements, constant::isLess);
      if (low.asInt64() && high.asInt64())
        return spanning({static_cast<double>(*low.asInt64()), static_cast<double>(*high.asInt64())});
    }
    const auto operand = [&](size_t i) { return ranges_[term.operands[i].index]; };
    switch (term.form) {
      case TermForm::Convert:
      case TermForm::Fit:
      case TermForm::Subscript:
      case TermForm::Build:
      case TermForm::Provided:
        return operand(0);
      case TermForm::Index:
        return {0, std::max(0.0, operand(0).high - 1)};
      case TermForm::Select:
        return spanning({operand(1).low, operand(1).high, operand(2).low, operand(2).high});
      case TermForm::Apply:
        if (term.op == Operator::Clamp) return least(greatest(operand(0), operand(1)), operand(2));
        return applied(term, operand(0), operand(term.operands.size() - 1));
      default:
        return rangeOf(term.kind);
    }
  }

  static Range applied(const Term& term, Range a, Range b) {
    switch (term.op) {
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
        if (a.low < 0 && b.low < 0) return rangeOf(term.kind);
        return {0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
      default:
        return rangeOf(term.kind);
    }
  }

  // The operands whose size matters to the term. What masks, mixes or takes a remainder means to wrap, as does the
  // shift of a hash: `(h * 2654435761) >> 8`.
  static std::span<const TermId> arithmeticOperands(const Term& term) {
    using enum Operator;
    constexpr Operator kArithmetic[] = {Add, Sub, Mul, Div, Neg, Abs, Min, Max, Clamp};
    const std::span<const TermId> operands = term.operands;
    switch (term.form) {
      case TermForm::Apply:
        if (term.op == Shr) return operands.first(term.kind == Kind::Uint32 ? 0 : 1);
        return operands.first(std::ranges::count(kArithmetic, term.op) > 0 ? operands.size() : 0);
      case TermForm::Select:
        return operands.subspan(1);
      case TermForm::Scan:
      case TermForm::Reduce:
        return operands.first(info(term.reduction).givesIndex ? 0 : 1);
      case TermForm::Convert:
      case TermForm::Fit:
      case TermForm::Subscript:
      case TermForm::Build:
      case TermForm::Provided:
        return operands.first(1);
      default:
        return {};
    }
  }

  TermId inherited(const Term& term) const {
    for (const TermId operand : arithmeticOperands(term)) {
      const TermId product = wrappedIn(operand);
      if (product && info(graph_[product].kind).bits <= info(term.kind).bits) return product;
    }
    return {};
  }

  const GraphBuilder& graph_;
  std::vector<Range> ranges_;  // by term
  TermIds wrapped_;            // by term
};

}  // namespace

void warnOfLateWidening(ExprChecker& checker) {
  const GraphBuilder& graph = checker.graph;
  if (checker.findings.errors() > 0 || std::ranges::none_of(graph.instance.terms, isNarrowProduct)) return;
  const Products products(graph);
  std::set<TermId> reported;
  const auto widen = [&](TermId value, Kind kind, Span span) {
    const TermId id = products.wrappedIn(value);
    if (!id) return;
    const Term& product = graph[id];
    const bool wider = is(kind, kFloat | kComplex) || checker.run.target->bitsOf(kind) > info(product.kind).bits;
    if (!wider || !reported.insert(id).second) return;
    checker.findings
        .report(product.span, code::kLateWidening,
                fmt::format("this product may wrap in {} before it becomes {}", name(product.kind), name(kind)))
        .related(span, "widened here")
        .help("convert the factors before they are multiplied");
  };
  const auto index = [&](std::span<const TermId> positions) {
    for (const TermId position : positions) widen(position, Kind::Int64, graph[position].span);
  };
  // The conversions that the author wrote are among the sinks. The graph also has those that nobody asked for.
  for (const auto& [value, sink] : checker.sinks) widen(value, sink.kind, sink.span);
  for (const Term& term : graph.instance.terms) {
    if (term.form == TermForm::Subscript) index(std::span(term.operands).subspan(1));
    if (term.form == TermForm::Index) index(term.operands);
  }
  for (const Graph::Update& update : graph.instance.updates) index(update.indices);
}

}  // namespace opc::check

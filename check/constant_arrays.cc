// Arrays of constants. As an operand, one is a Value like any other array, so whatever does not know of them computes
// with them at run time. Its term also holds its exact elements, and what can fold looks at those first.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "check/expr_checker.h"
#include "check/sizes.h"
#include "consteval/fold.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/source.h"
#include "support/limits.h"

namespace opc::check {
namespace {

using constant::Array;
using constant::Value;
using Sizes = std::vector<Array::Size>;

// None unless every size is a constant above zero.
std::optional<Sizes> constantShape(const GraphBuilder& graph, const TermIds& shape) {
  Sizes sizes;
  for (const TermId size : shape) {
    sizes.push_back({certainInteger(graph, size).value_or(0), graph.stretches(size)});
    if (sizes.back().count <= 0) return std::nullopt;
  }
  return sizes;
}

// Finds elements of a term that only moves those of constant arrays, by following its index arithmetic.
class Mover {
 public:
  Mover(const GraphBuilder& graph, const Target& target) : graph_(graph), target_(target) {}

  // None if it is known only at run time.
  std::optional<Value> at(TermId id, std::span<const int64_t> place, int depth = 0) {
    constexpr int kDeepest = 2 * Limits::kNesting + 64;
    if (const Array* array = graph_.arrayOf(id)) return array->at(place);
    if (const Value* value = graph_.isChoice(id) ? graph_.exact(id) : graph_.certain(id)) return *value;
    if (++depth > kDeepest) return std::nullopt;
    const Term& term = graph_[id];
    place = place.last(term.shape.size());
    switch (term.form) {
      case TermForm::Index:
        return indexes_.contains(id) ? std::optional(Value::integer(indexes_.at(id))) : std::nullopt;
      case TermForm::Build:
        for (size_t d = 1; d < term.operands.size(); ++d) indexes_[term.operands[d]] = place[d - 1];
        return at(term.operands[0], place, depth);
      case TermForm::Subscript:
        return element(term, place, depth);
      case TermForm::Select: {
        const std::optional<Value> holds = at(term.operands[0], place, depth);
        return holds ? at(term.operands[holds->asBool() ? 1 : 2], place, depth) : std::nullopt;
      }
      case TermForm::Apply:
        // What the author wrote with constants has been folded already, so only derived indices are left.
        return term.reshapes || term.op == Operator::Lt || graph_.isDerived(id) ? arithmetic(term, place, depth)
                                                                                : std::nullopt;
      default:
        return std::nullopt;
    }
  }

 private:
  std::optional<Value> element(const Term& term, std::span<const int64_t> place, int depth) {
    std::vector<int64_t> inner;
    for (const TermId index : std::span(term.operands).subspan(1)) {
      const std::optional<Value> position = at(index, {}, depth);
      const int64_t size = certainInteger(graph_, graph_.shapeOf(term.operands[0])[inner.size()]).value_or(0);
      inner.push_back(position ? position->asInt64().value_or(-1) : -1);
      if (inner.back() < 0 || inner.back() >= size) return std::nullopt;
    }
    inner.insert(inner.end(), place.begin(), place.end());
    return at(term.operands[0], inner, depth);
  }

  std::optional<Value> arithmetic(const Term& term, std::span<const int64_t> place, int depth) {
    std::array<Value, 2> operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      std::optional<Value> operand = at(term.operands[i], place, depth);
      if (!operand) return std::nullopt;
      operands[i] = std::move(*operand);
    }
    const auto result = constant::apply(term.op, operands, Kind::Int64, target_);
    return result ? std::optional(*result) : std::nullopt;
  }

  const GraphBuilder& graph_;
  const Target& target_;
  std::map<TermId, int64_t> indexes_;
};

}  // namespace

const Array* ExprChecker::arrayOf(const Operand& x) const {
  return x.mode == Mode::Value ? graph.arrayOf(x.term) : nullptr;
}

Kind ExprChecker::elementKind(const Operand& x) const {
  if (x.isConstant() || !x.weak) return x.kind;
  return is(graph[x.term].kind, kUntyped) ? graph[x.term].kind : untypedOf(x.kind);
}

Operand ExprChecker::ofConstant(Span span, Kind kind, const Value& value) {
  if (asArray(value) == nullptr) return Operand::ofConstant(span, kind, value);
  const bool weak = is(kind, kUntyped) && is(kind, kNumeric);
  const Kind typed = is(kind, kUntyped) ? computingKind(kind) : kind;
  return Operand::ofTerm(span, typed, weak ? graph.untypedConstant(value, kind, span) : graph.table(value, typed, span),
                         weak);
}

Operand ExprChecker::foldedValue(ExprId expr, std::string_view role) {
  Operand x = value(expr);
  if (arrayOf(x) != nullptr) return Operand::ofConstant(x.span, elementKind(x), *graph.exact(x.term));
  return checkConstant(std::move(x), role);
}

bool ExprChecker::checkCount(std::span<const Array::Size> shape, Span span) {
  if (shape.size() > Limits::kNesting) {
    fail(span, code::kLimitExceeded, fmt::format("an array is nested more than {} deep", Limits::kNesting));
    return false;
  }
  double count = 1;
  for (const Array::Size size : shape) count *= static_cast<double>(size.count);
  if (count <= Limits::kArrayElements) return true;
  findings
      .report(span, code::kLimitExceeded,
              fmt::format("a constant array has more than {} elements", Limits::kArrayElements))
      .help("pass it as an input, or compute it with a builder in the body");
  return false;
}

Operand ExprChecker::gatherConstants(std::span<Operand> parts, Sizes shape, Span span) {
  const std::optional<TermIds> inner = commonShape(parts);
  if (!inner) return {};
  const Sizes ofPart = *constantShape(graph, *inner);
  shape.insert(shape.end(), ofPart.begin(), ofPart.end());
  if (!checkCount(shape, span)) return {};
  const auto isLikeFirst = [&](const Operand& x) { return elementKind(x) == elementKind(parts[0]); };
  if (!std::ranges::all_of(parts, isLikeFirst) && !unify(parts, span)) return {};

  Array whole{std::move(shape)};
  Kind kind = elementKind(parts[0]);
  for (const Operand& x : parts) {
    kind = std::max(kind, elementKind(x));
    const Array* array = arrayOf(x);
    std::vector<int64_t> place(ofPart.size());
    do {
      whole.elements.push_back(array != nullptr ? array->at(place) : x.value);
    } while (nextPlace(place, ofPart));
  }
  return spend(ofPart.empty() ? 1 : whole.elements.size(), span) ? ofConstant(span, kind, makeArray(std::move(whole)))
                                                                 : Operand{};
}

bool ExprChecker::forEachPlace(std::span<const Array::Size> shape,
                               const std::function<bool(std::span<const int64_t>)>& visit) {
  const size_t before = findings.count();
  std::vector<int64_t> place(shape.size());
  bool goesOn = true;
  do {
    const size_t mark = findings.count();
    const size_t errors = findings.errors();
    goesOn = visit(place);
    if (findings.count() == mark) continue;
    // Of the warnings, only the first element's is kept.
    if (mark > before && findings.errors() == errors) findings.dropSince(mark);
    findings.noteSince(mark, fmt::format("at index [{}] of the array", fmt::join(place, ", ")));
  } while (goesOn && nextPlace(place, shape));
  return goesOn;
}

std::optional<Operand> ExprChecker::foldEach(std::span<const Operand> operands, Span span, const Folding& each) {
  if (std::ranges::none_of(operands, [&](const Operand& x) { return arrayOf(x) != nullptr; }) ||
      !std::ranges::all_of(operands, [&](const Operand& x) { return isFolded(x); })) {
    return std::nullopt;
  }
  const std::optional<TermIds> shape = commonShape(operands);
  if (!shape) return Operand{};
  const Sizes sizes = *constantShape(graph, *shape);
  if (!checkCount(sizes, span)) return Operand{};
  std::vector<Operand> results;
  std::vector<Operand> elements(operands.size());
  const bool folded = forEachPlace(sizes, [&](std::span<const int64_t> place) {
    std::ranges::transform(operands, elements.begin(), [&](const Operand& x) {
      return x.isConstant() ? x : Operand::ofConstant(x.span, elementKind(x), arrayOf(x)->at(place));
    });
    return results.emplace_back(each(elements)).isConstant();
  });
  if (folded)
    return is(results[0].kind, kString) ? undefinedOn("[ ]", results[0], span) : gatherConstants(results, sizes, span);
  return results.back().invalid() ? std::optional(Operand{}) : std::nullopt;
}

Operand ExprChecker::fitArray(const Operand& x, Kind kind) {
  const auto key = std::pair(arrayOf(x), kind);
  const auto fit = [&](std::span<Operand> each) { return fitConstant(each[0], kind, true); };
  Operand fitted = fittedArrays_.contains(key) ? ofConstant(x.span, kind, fittedArrays_.at(key))
                                               : foldEach({&x, 1}, x.span, fit).value_or(Operand{});
  if (fitted.invalid()) return fitted;
  fittedArrays_.emplace(key, *graph.exact(fitted.term));
  graph.rename(fitted.term, graph[x.term].name);
  return fitted;
}

TermId ExprChecker::movable(const Operand& x) {
  if (x.isConstant() && x.isUntyped() && is(x.kind, kNumeric)) return graph.untypedConstant(x.value, x.kind, x.span);
  return x.mode == Mode::Value && graph.choosesFromArray(x.term) ? x.term : term(uncovered(x));
}

Operand ExprChecker::moved(const Operand& x, TermId result, Span span) {
  if (isFolded(x)) return foldMoves(elementKind(x), result, span);
  return Operand::ofTerm(span, x.kind, result, x.weak);
}

Operand ExprChecker::foldMoves(Kind kind, TermId result, Span span) {
  const bool weak = is(kind, kUntyped) && is(kind, kNumeric);
  Operand running = Operand::ofTerm(span, is(kind, kUntyped) ? computingKind(kind) : kind, result, weak);
  const std::optional<Sizes> sizes = constantShape(graph, graph.shapeOf(result));
  if (!sizes) return running;
  Mover mover(graph, *run.target);
  Array array{*sizes};
  std::vector<int64_t> place(sizes->size());
  do {
    std::optional<Value> element = mover.at(result, place);
    if (!element) return running;
    if (array.elements.empty() && !checkCount(*sizes, span)) return {};
    array.elements.push_back(std::move(*element));
  } while (nextPlace(place, *sizes));
  if (!spend(array.elements.size(), span)) return {};
  if (sizes->empty()) return Operand::ofConstant(span, kind, array.elements[0]);
  return ofConstant(span, kind, makeArray(std::move(array)));
}

}  // namespace opc::check

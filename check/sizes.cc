#include "check/sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "check/expr_checker.h"
#include "consteval/fold.h"
#include "consteval/print.h"
#include "graph/elements.h"

namespace opc::check {
namespace {

using enum Operator;

// Expressions are looked into this far.
constexpr int kDeepest = 8;
constexpr size_t kMostProducts = 16;

// The factor of each product of canonical terms; the empty product is the constant. Factors wrap, as int64 does.
using Polynomial = std::map<TermIds, uint64_t>;

void addTo(Polynomial& sum, const TermIds& product, uint64_t factor) {
  sum[product] += factor;
  if (sum[product] == 0) sum.erase(product);
}

Polynomial combined(Operator op, Polynomial a, const Polynomial& b) {
  if (op != Mul) {
    for (const auto& [product, factor] : b) addTo(a, product, op == Add ? factor : -factor);
    return a;
  }
  Polynomial result;
  for (const auto& [left, p] : a) {
    for (const auto& [right, q] : b) {
      TermIds product;
      std::ranges::merge(left, right, std::back_inserter(product), std::less<>());
      addTo(result, product, p * q);
    }
  }
  return result;
}

Polynomial expanded(GraphBuilder& graph, TermId id, int depth = kDeepest) {
  if (const std::optional<int64_t> number = certainInteger(graph, id)) {
    return *number == 0 ? Polynomial{} : Polynomial{{{}, static_cast<uint64_t>(*number)}};
  }
  id = graph.canonical(id);
  const Term& term = graph[id];
  if (depth > 0 && term.form == TermForm::Apply && (term.op == Add || term.op == Sub || term.op == Mul)) {
    Polynomial whole =
        combined(term.op, expanded(graph, term.operands[0], depth - 1), expanded(graph, term.operands[1], depth - 1));
    if (whole.size() <= kMostProducts) return whole;
  }
  return {{{id}, 1}};
}

// What is added comes first and the constant last, as in D - K + 1.
TermId termOf(GraphBuilder& graph, const Polynomial& polynomial, Span span) {
  const auto isSubtracted = [](uint64_t factor) { return static_cast<int64_t>(factor) < 0; };
  std::vector<std::pair<TermIds, uint64_t>> parts(polynomial.begin(), polynomial.end());
  std::ranges::stable_sort(parts, {},
                           [&](const auto& part) { return part.first.empty() ? 2 : int{isSubtracted(part.second)}; });
  TermId sum = graph.integer(0, span);
  for (auto [product, factor] : parts) {
    product.push_back(graph.integer(static_cast<int64_t>(isSubtracted(factor) ? -factor : factor), span));
    sum = graph.arithmetic(isSubtracted(factor) ? Sub : Add, sum, productOf(graph, product, span), span);
  }
  return sum;
}

std::optional<std::string> spelled(const ExprChecker& checker, TermId size, int precedence, int depth) {
  constexpr size_t kLongest = 80;
  const GraphBuilder& graph = checker.graph;
  if (const constant::Value* number = graph.certain(size)) return constant::briefText(*number);
  const Term& term = graph[size];
  if (term.bounded || (term.form == TermForm::Provided && !isByHost(term)))
    return spelled(checker, term.operands[0], precedence, depth);
  std::string text;
  if (graph.isDerived(size) && depth > 0) {
    const auto left = spelled(checker, term.operands[0], info(term.op).precedence, depth - 1);
    const auto right = spelled(checker, term.operands[1], info(term.op).precedence + 1, depth - 1);
    if (!left || !right) return std::nullopt;
    text = fmt::format("{} {} {}", *left, info(term.op).spelling, *right);
  } else if (term.span.file == checker.file.id && !graph.isDerived(size)) {
    text = oneLine(checker.run.sources->text(term.span));
  }
  if (text.empty() || text.size() > kLongest) return std::nullopt;
  const bool infix = term.form == TermForm::Apply && info(term.op).notation == Notation::Infix;
  return infix && info(term.op).precedence < precedence ? "(" + text + ")" : text;
}

// A uniform number of steps of `index` in which `position` leaves a dimension of that size, if one is evident.
TermId stepsWithin(GraphBuilder& graph, TermId position, TermId index, TermId size) {
  if (!graph.isUniform(size)) return {};
  const Term term = graph[position];
  if (term.form == TermForm::Apply && term.op == Div && term.operands[0] == index) {
    const TermId block = term.operands[1];
    const bool natural = graph[block].form == TermForm::Size || certainInteger(graph, block) > 0;
    return natural ? graph.arithmetic(Mul, size, block, term.span) : TermId{};
  }
  Polynomial rest = expanded(graph, position);
  const auto step = rest.extract({index});
  if (!step || (step.mapped() != 1 && -step.mapped() != 1)) return {};
  const auto varies = [&](const auto& part) { return dependsOn(graph, part.first, {&index, 1}); };
  return std::ranges::none_of(rest, varies) ? size : TermId{};
}

// The operands whose faults are the term's whatever their values.
std::span<const TermId> unconditionalOperands(const GraphBuilder& graph, const Term& term) {
  const std::span<const TermId> operands = term.operands;
  switch (term.form) {
    case TermForm::Apply:
      return operands.first(term.op == LogicalAnd || term.op == LogicalOr ? 1 : operands.size());
    case TermForm::Reduce: {
      const constant::Value* passes = graph.certain(operands[1]);
      const auto isRegular = [&](TermId index) { return graph.isUniform(graph[index].operands[0]); };
      return operands.first(passes != nullptr && passes->asBool() &&
                            std::ranges::all_of(boundIndexes(term), isRegular));
    }
    case TermForm::Subscript:
    case TermForm::Scan:
    case TermForm::Order:
    case TermForm::Result:
    case TermForm::Call:  // it is taken to use its arguments
      return operands;
    case TermForm::Select:
    case TermForm::Convert:
    case TermForm::Fit:
    case TermForm::Bitcast:
    case TermForm::Build:
    case TermForm::Provided:
      return operands.first(1);
    default:
      return {};
  }
}

}  // namespace

TermId collected(GraphBuilder& graph, Operator op, TermId a, TermId b, Span span) {
  if (certainInteger(graph, b) == 0) return a;
  return termOf(graph, combined(op, expanded(graph, a), expanded(graph, b)), span);
}

TermId productOf(GraphBuilder& graph, std::span<const TermId> factors, Span span) {
  TermId product = graph.integer(1, span);
  for (const TermId factor : factors) product = graph.arithmetic(Mul, product, factor, span);
  return product;
}

TermId plainElement(GraphBuilder& graph, TermId vector, TermId position) {
  return elementAt(graph.instance.terms, vector, position, [&](Term term) {
    if (const constant::Value* holds = term.form == TermForm::Select ? graph.certain(term.operands[0]) : nullptr)
      return term.operands[holds->asBool() ? 1 : 2];
    if (term.form != TermForm::Constant) return graph.add(std::move(term));
    const auto value = constant::decode(term.bits, term.kind, graph.target());
    return value ? graph.constant(*value, term.kind, term.span, *value) : graph.add(std::move(term));
  });
}

TermId elementOfSizes(GraphBuilder& graph, TermId sizes, TermId position, Span span) {
  // The formula of a `size` member may show that two sizes are equal.
  const TermId formula = isByHost(graph[sizes]) ? graph[sizes].operands[0] : sizes;
  const TermId plain = plainElement(graph, formula, position);
  if (plain && (graph.isUniform(plain) || !graph.isUniform(position))) return plain;
  const TermId hosted = formula != sizes || !graph.isUniform(position) ? sizes : graph.byHost(sizes);
  return graph.subscript(hosted ? hosted : sizes, {&position, 1}, span);
}

bool alwaysEqual(GraphBuilder& graph, TermId a, TermId b) { return expanded(graph, a) == expanded(graph, b); }

std::optional<int64_t> certainInteger(const GraphBuilder& graph, TermId id) {
  const constant::Value* number = graph.certain(id);
  return number != nullptr ? number->asInt64() : std::nullopt;
}

bool dependsOn(const GraphBuilder& graph, std::span<const TermId> terms, std::span<const TermId> indexes) {
  if (indexes.empty()) return false;
  const TermId oldest = *std::min_element(indexes.begin(), indexes.end());
  std::set<TermId> seen;
  for (TermIds pending(terms.begin(), terms.end()); !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    if (!id || id < oldest || graph.isUniform(id) || !seen.insert(id).second) continue;
    if (std::ranges::count(indexes, id) > 0) return true;
    pending.insert(pending.end(), graph[id].operands.begin(), graph[id].operands.end());
  }
  return false;
}

std::optional<std::string> spelledSize(const ExprChecker& checker, TermId size) {
  return spelled(checker, size, 0, kDeepest);
}

TermId limitFromSubscripts(GraphBuilder& graph, TermId element, TermId index) {
  std::set<TermId> seen;
  for (TermIds pending = {element}; !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    if (!id || id < index || !seen.insert(id).second) continue;
    const Term term = graph[id];
    for (size_t d = 1; term.form == TermForm::Subscript && d < term.operands.size(); ++d) {
      const TermId size = graph.limitOf(graph.shapeOf(term.operands[0])[d - 1]);
      if (const TermId limit = size ? stepsWithin(graph, term.operands[d], index, size) : size) return limit;
    }
    std::ranges::copy(unconditionalOperands(graph, term), std::back_inserter(pending));
  }
  return {};
}

}  // namespace opc::check

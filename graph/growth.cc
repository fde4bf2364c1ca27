#include "graph/growth.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opc {
namespace {

constexpr int kDeepest = 10;
constexpr int64_t kLargestSmall = 16;

// A constant or an attribute that is added to a tensor's size, as padding is, does not count.
bool hasSize(const Growth& growth) {
  return std::ranges::any_of(growth, [](const std::string& factor) { return factor[0] != '#'; });
}

Growth growthOf(const Graph& graph, TermId id, int depth) {
  using enum TermForm;
  const Term& term = graph.terms[id];
  const auto operand = [&](size_t i) { return growthOf(graph, term.operands[i], depth - 1); };
  const auto value = static_cast<int64_t>(term.bits.real);
  if (term.form == Constant) return value <= kLargestSmall ? Growth{} : Growth{fmt::format("#{}", value)};
  if (term.form == Attribute) return growthOfAttribute(term.number);
  if (term.form == Size) return {fmt::format("size {}", term.number)};
  constexpr TermForm kPassing[] = {Index, Step, Extent, Provided, Convert, Fit, Build};
  if (depth > 0 && std::ranges::count(kPassing, term.form) > 0) return operand(0);
  if (depth == 0 || term.form != Apply || term.operands.size() != 2) return {fmt::format("term {}", id.index)};

  Growth a = operand(0);
  Growth b = operand(1);
  if (term.op == Operator::Mul) a.merge(b);
  if (term.op == Operator::Mul || term.op == Operator::Div || term.op == Operator::Sub) return a;
  if (term.op == Operator::Min && covers(a, b)) return b;
  if (term.op == Operator::Min && covers(b, a)) return a;
  if (term.op == Operator::Add || term.op == Operator::Max) {
    if (covers(a, b) || (hasSize(a) && !hasSize(b))) return a;
    if (covers(b, a) || (hasSize(b) && !hasSize(a))) return b;
  }
  return {fmt::format("({} {} {})", fmt::join(a, " * "), info(term.op).spelling, fmt::join(b, " * "))};
}

}  // namespace

Growth growthOfAttribute(uint32_t number) { return {fmt::format("#attribute {}", number)}; }

Growth growthOf(const Graph& graph, std::span<const TermId> sizes) {
  Growth product;
  for (const TermId size : sizes) {
    if (size) product.merge(growthOf(graph, size, kDeepest));
  }
  return product;
}

}  // namespace opc

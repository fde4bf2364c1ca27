#include "check/axis.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/body.h"

namespace opc::check {

std::optional<CallArguments> splitArguments(ExprChecker& c, Span callee, std::span<const ExprId> arguments,
                                            std::initializer_list<std::string_view> names) {
  const auto isNamed = [&](ExprId argument) { return c.file[argument].form == syntax::Form::Keyword; };
  CallArguments split{{arguments.begin(), std::ranges::find_if(arguments, isNamed)}};
  for (const ExprId argument : arguments.subspan(split.positional.size())) {
    if (!isNamed(argument)) {
      c.fail(c.file.spanOf(argument), code::kBadCall, "an argument by position cannot follow one by name");
      return std::nullopt;
    }
    const auto [name, span] = c.file.identifierOf(c.file.children(argument)[0]);
    if (std::ranges::count(names, name) == 0) {
      Diagnostic& fault =
          c.findings.report(span, code::kBadCall, fmt::format("{} has no argument `{}`", c.quoted(callee), name));
      if (name == "dim" && std::ranges::count(names, "axis") > 0) {
        fault.help("write `axis`").fix = Fix{span, "axis"};
      } else if (name == "keepdim" || name == "keepdims") {
        fault.help("put the dimension back with `nil`, as in `sum(x, axis = 1)[:, nil]`");
      } else {
        fault.suggest(name, std::vector(names));
      }
      return std::nullopt;
    }
    if (!split.named.emplace(name, c.file.children(argument)[1]).second) {
      c.fail(span, code::kBadCall, fmt::format("`{}` is given twice", name));
      return std::nullopt;
    }
  }
  return split;
}

bool needsArray(ExprChecker& c, const Operand& x, Span callee) {
  if (x.invalid() || c.rankOf(x) > 0) return !x.invalid();
  Diagnostic& fault = c.findings.report(x.span, code::kRankMismatch,
                                        fmt::format("{} takes arrays, but this is a scalar", c.quoted(callee)));
  if (!x.isConstant()) fault.note("a body sees one batch element: `x T[...]` is a scalar, `x T[..., D]` a row");
  return false;
}

std::optional<size_t> axisOf(ExprChecker& c, ExprId expr, size_t rank) {
  const Operand x = c.assign(c.constantValue(expr, "an axis"), Kind::Int64, "an axis");
  if (x.invalid()) return std::nullopt;
  const int64_t axis = *x.value.asInt64();
  const auto count = static_cast<int64_t>(rank);
  if (axis >= -count && axis < count) return static_cast<size_t>(axis < 0 ? axis + count : axis);
  c.findings.report(x.span, code::kRankMismatch, fmt::format("the axis {} is out of range for rank {}", axis, rank))
      .note("a body sees one batch element, so the dimensions of `...` do not count");
  return std::nullopt;
}

Operand alongAxis(ExprChecker& c, const Operand& array, size_t axis, Span span,
                  const std::function<Operand(const Operand& row)>& each) {
  GraphBuilder& graph = c.graph;
  if (graph.shapeOf(array.term).size() == 1) return each(array);
  const TermId whole = c.movable(array);
  if (!whole) return {};
  TermIds indices = graph.indicesOver(graph.shapeOf(whole), span);
  const TermId along = graph.build(graph.subscript(whole, indices, span), {&indices[axis], 1}, span);
  Operand result = each(Operand::ofTerm(array.span, array.kind, along, array.weak));
  TermId element = c.movable(result);
  if (!element) return {};
  const TermIds inner = graph.indicesOver(graph.shapeOf(element), span);
  const auto place = indices.erase(indices.begin() + static_cast<ptrdiff_t>(axis));
  indices.insert(place, inner.begin(), inner.end());
  return c.moved(result, graph.build(graph.subscript(element, inner, span), indices, span), span);
}

}  // namespace opc::check

// A `sum` or `prod` of integers keeps its kind, but is computed in 64 bits until something needs that kind: with
// x uint8[D], `sum(x) / D` is a uint8 whose term is an int64.
#include <algorithm>

#include "check/expr_checker.h"

namespace opc::check {

bool ExprChecker::isCarried(const Operand& x) const {
  return x.mode == Mode::Value && is(x.kind, kInteger) && !x.weak && graph[x.term].kind != sized(x.kind, *run.target);
}

Operand ExprChecker::uncovered(Operand x) const {
  if (isCarried(x)) x.kind = graph[x.term].kind;
  return x;
}

Kind ExprChecker::uncover(std::span<Operand> operands) {
  const auto first = std::ranges::find_if(operands, [&](const Operand& x) { return isCarried(x); });
  if (first == operands.end()) return Kind::Invalid;
  const Kind kind = first->kind;
  Kind carrier = graph[first->term].kind;
  for (const Operand& x : operands) {
    const bool takesKind = x.isUntyped() ? is(x.kind, kNumeric) : x.weak && is(x.kind, kInteger);
    const auto isSize = [&] { return graph.isUniform(x.term) && !graph.readsInput(x.term); };  // as int32(D) is
    if (!takesKind && !(x.kind == kind && (x.isConstant() || isCarried(x) || isSize()))) return Kind::Invalid;
    if (isCarried(x) && graph[x.term].kind == Kind::Int64) carrier = Kind::Int64;
  }
  for (Operand& x : operands) {
    if (x.adapts()) continue;
    if (!x.isConstant()) x.term = graph.convert(TermForm::Convert, x.term, carrier, x.span);
    x.kind = carrier;
  }
  return kind;
}

Operand ExprChecker::cover(Operand x, Kind kind) {
  if (kind != Kind::Invalid && is(x.kind, kInteger)) x.kind = kind;
  return x;
}

TermId ExprChecker::carriedFor(Reduction reduction, Kind kind, TermId elements, Span span) {
  const bool grows = reduction == Reduction::Sum || reduction == Reduction::Prod;
  if (!grows || !is(kind, kInteger) || info(graph[elements].kind).bits == 64) return elements;
  // A sum of bytes has room for a sign, so that `sum(x) - 1` can be negative. Others may need every bit.
  const bool needsAll = kind == Kind::Uint32 || (reduction == Reduction::Prod && is(kind, kUnsigned));
  return graph.convert(TermForm::Convert, elements, needsAll ? Kind::Uint64 : Kind::Int64, span);
}

}  // namespace opc::check

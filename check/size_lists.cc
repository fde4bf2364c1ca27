// Sizes that are not uniform, but that the host can compute before the kernel starts: lists of sizes, their reductions,
// and what is read from shared integer vectors.
#include <fmt/format.h>

#include <algorithm>

#include "check/expr_checker.h"
#include "diagnostics/codes/body.h"

namespace opc::check {

TermId ExprChecker::byHost(TermId id) {
  if (graph.isUniform(id)) return id;
  return place == Place::Op && folder == nullptr ? graph.byHost(id) : TermId{};
}

Diagnostic& ExprChecker::reportNotByHost(Span span, std::string message) {
  return findings.report(span, code::kNotUniform, std::move(message))
      .note("it may use constants, sizes, attributes, rank-0 inputs such as `n int64[]`, and integer inputs of rank 1");
}

TermId ExprChecker::reduceSizes(Reduction reduction, TermId list, Span span) {
  TermId& result = sizeLists[list][reduction];
  if (result) return result;
  const TermIds loops = graph.indicesOver(graph.shapeOf(list), span);
  const TermId item = graph.subscript(list, loops, span);
  return result = byHost(graph.add({.form = TermForm::Reduce,
                                    .kind = Kind::Int64,
                                    .reduction = reduction,
                                    .operands = {item, graph.truth(true, span), loops[0]},
                                    .span = span}));
}

TermId ExprChecker::sizeList(ExprId expr, bool afterEach) {
  const Operand x = filters(expr) ? filteredSizes(expr) : integer(expr);
  const TermId id = term(x);
  if (!id) return id;
  if (graph.shapeOf(id).size() != 1) {
    Diagnostic& fault = findings.report(
        x.span, code::kRankMismatch,
        graph.shapeOf(id).empty() ? fmt::format("{} is one size, but here a list is needed", quoted(x.span))
                                  : fmt::format("a list of sizes has rank 1, but this has rank {}", rankOf(x)));
    if (graph.shapeOf(id).empty())
      fault.help(afterEach ? "for a size that all the tensors have, leave out the `each`"
                           : "for one dimension, leave out the `...`");
    return {};
  }
  if (!graph.hostCanCompute(id)) {
    reportNotByHost(x.span, "a size cannot depend on the elements of a tensor, or on an index");
    return {};
  }
  sizeLists[id];
  return id;
}

// Item j is the element at which the running count of the kept ones reaches j + 1.
Operand ExprChecker::filteredSizes(ExprId expr) {
  const Span span = file.spanOf(expr);
  const bool outer = std::exchange(inIndex_, true);
  const std::optional<Filtered> filtered = filteredBuilder(expr);
  inIndex_ = outer;
  if (!filtered) return {};
  if (filtered->loops.size() != 1 || rankOf(filtered->element) > 0)
    return fail(span, code::kRankMismatch, "a list of sizes that filters has one loop, and an integer for each step");
  const TermId element = term(assign(filtered->element, Kind::Int64, "a size"));
  if (!element) return {};
  const TermId elements = graph.build(element, filtered->loops, span);
  const TermId flags =
      graph.build(graph.convert(TermForm::Convert, filtered->filter, Kind::Int64, span), filtered->loops, span);
  const TermIds shape = graph.shapeOf(flags);
  const TermId counts = graph.add({.form = TermForm::Scan,
                                   .kind = Kind::Int64,
                                   .reduction = Reduction::Sum,
                                   .operands = {flags},
                                   .shape = shape,
                                   .span = span});
  const TermId length = reduceSizes(Reduction::Sum, flags, span);
  if (!length) {
    reportNotByHost(span, "a size cannot depend on the elements of a tensor, or on an index");
    return {};
  }
  const TermId j = graph.index(length, span);
  const TermId i = graph.index(shape[0], span);
  const auto at = [&](TermId array) { return graph.subscript(array, {&i, 1}, span); };
  const TermId one = graph.integer(1, span);
  const TermIds tests = {graph.test(Operator::Eq, {at(flags), one}, span),
                         graph.test(Operator::Eq, {at(counts), graph.arithmetic(Operator::Add, j, one, span)}, span)};
  const TermId item = graph.add({.form = TermForm::Reduce,
                                 .kind = Kind::Int64,
                                 .reduction = Reduction::Sum,
                                 .operands = {at(elements), graph.test(Operator::LogicalAnd, tests, span), i},
                                 .span = span});
  return Operand::ofTerm(span, Kind::Int64, graph.build(item, {&j, 1}, span), true);
}

Operand ExprChecker::sizeMember(const syntax::SizeMember& member) {
  const Span span = file.spanOf(member.value);
  const Operand x = filters(member.value) ? filteredSizes(member.value) : integer(member.value);
  if (x.isConstant()) return Operand::ofConstant(span, Kind::UntypedInt, x.value);
  const TermId written = term(x);
  if (!written) return {};
  if (rankOf(x) > 1)
    return fail(span, code::kRankMismatch,
                fmt::format("a `size` is an integer or a list, but this has rank {}", rankOf(x)));
  const TermId id = byHost(written);
  if (!id) {
    reportNotByHost(span, "a size cannot depend on the elements of a tensor");
    return {};
  }
  graph.rename(id, member.name.text);
  graph.instance.sizesReadInputs |= graph.readsInput(id);
  // It has its faults here, in its place among the requirements, even if nothing uses it.
  const TermId value = rankOf(x) > 0 ? reduceSizes(Reduction::Max, id, span) : id;
  const TermId computed = graph.provided(graph.truth(true, span), {value});
  if (graph.certain(value) == nullptr)
    graph.instance.requirements.push_back({isByHost(graph[value]) ? graph.byHost(computed) : computed, {}, span});
  return Operand::ofTerm(span, Kind::Int64, id, true);
}

}  // namespace opc::check

// `y = [element for i in N if condition]`, where y has the size `?`. Its value has a row for every step of the loops:
// first those that are kept, in order, and then zeros. A running count of the kept ones gives each row its place.
#include <fmt/format.h>

#include <algorithm>

#include "check/batch.h"
#include "check/body_checker.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"
#include "graph/reshape.h"

namespace opc::check {
namespace {

using enum Operator;

// The indices in the shape `to` of the element that has `indices` in the shape `from`.
TermIds reshaped(GraphBuilder& graph, const TermIds& indices, const TermIds& from, const TermIds& to, Span span) {
  const auto add = [&](Term term) {
    term.span = span;
    return graph.add(std::move(term));
  };
  const auto same = [&](TermId a, TermId b) { return alwaysEqual(graph, a, b); };
  return reshapedIndices(indices, from, to, {graph.integer(0, span), add, same});
}

struct Partition {
  TermId steps;  // of all the loops together
  TermId kept;
  TermId place;  // of the step that the loops' Indexes pick; no two have the same
};

Partition partition(GraphBuilder& graph, TermId filter, const TermIds& loops, Span span) {
  const TermId flags = graph.build(graph.convert(TermForm::Convert, filter, Kind::Int64, span), loops, span);
  const TermIds extents = graph.shapeOf(flags);
  const TermId steps = productOf(graph, extents, span);
  const TermIds flat = graph.indicesOver({steps}, span);
  const TermId flag = graph.subscript(flags, reshaped(graph, flat, {steps}, extents, span), span, /*covered=*/true);
  const TermId counts = graph.add({.form = TermForm::Scan,
                                   .kind = Kind::Int64,
                                   .reduction = Reduction::Sum,
                                   .operands = {graph.build(flag, flat, span)},
                                   .shape = {steps},
                                   .span = span,
                                   .name = "counts"});
  const auto countAt = [&](TermId step) { return graph.subscript(counts, {&step, 1}, span, /*covered=*/true); };
  const auto countBefore = [&](TermId step) {
    return orZero(graph, graph.test(Gt, {step, graph.integer(0, span)}, span),
                  countAt(graph.arithmetic(Sub, step, graph.integer(1, span), span)), span);
  };
  const TermId step = reshaped(graph, loops, extents, {steps}, span)[0];
  const TermId kept = countBefore(steps);
  const TermId before = countBefore(step);
  const TermId afterKept = graph.arithmetic(Add, kept, graph.arithmetic(Sub, step, before, span), span);
  // Only the counts decide, since a filter that is computed again might round otherwise.
  const TermId isKept = graph.test(Gt, {countAt(step), before}, span);
  const TermId place =
      graph.add({.form = TermForm::Select, .kind = Kind::Int64, .operands = {isKept, before, afterKept}, .span = span});
  return {steps, kept, place};
}

}  // namespace

bool ExprChecker::filters(ExprId expr) const {
  return file[expr].form == syntax::Form::Builder && file[file.children(expr).back()].form == syntax::Form::Filter &&
         file[file.children(expr)[1]].form != syntax::Form::Batch;
}

std::optional<ExprChecker::Filtered> ExprChecker::filteredBuilder(ExprId expr) {
  const std::span<const ExprId> parts = file.children(expr);
  const size_t mark = scope.mark();
  const std::optional<TermIds> loops = enterLoops(parts.subspan(1, parts.size() - 2), {});
  const TermId filter = loops ? term(condition(file.children(parts.back())[0])) : TermId{};
  const Operand element = loops ? value(parts[0]) : Operand{};
  scope.leave(mark);
  if (!loops || !filter || element.invalid() || !spend(1, file.spanOf(expr))) return std::nullopt;
  if (rankOf(element) > 0 && dependsOn(graph, graph.shapeOf(element.term), *loops)) {
    failRagged(file.spanOf(expr));
    return std::nullopt;
  }
  for (auto index = loops->begin(); const ExprId clause : parts.subspan(1)) {
    if (file[clause].form != syntax::Form::Loop) continue;
    const TermId extent = graph[*index++].operands[0];
    const Span span = file.spanOf(file.children(clause)[1]);
    if (!graph.isUniform(extent)) {
      findings.report(span, code::kNotUniform, "a builder that filters must loop over sizes, but this is data")
          .help("loop over a size, and test the bound in the `if`, as in `for t in N if t < length`");
    }
    if (!graph.isUniform(extent) || !checkSize(extent, span, "this")) return std::nullopt;
  }
  return Filtered{element, filter, *loops};
}

bool BodyChecker::setsOpenOutputs(const syntax::Statement& statement) {
  if (statement.form != syntax::Statement::Form::Assign || statement.targets.size() != statement.values.size() ||
      guard_ || !loops_.empty()) {
    return false;
  }
  std::vector<uint32_t> outputs;
  for (size_t i = 0; i < statement.targets.size(); ++i) {
    const ExprId target = statement.targets[i];
    const Local* local = c_.file[target].form == syntax::Form::Name ? c_.scope.find(c_.file.textOf(target)) : nullptr;
    if (local == nullptr || local->role != Local::Role::Output || !c_.filters(statement.values[i]) ||
        !isOpen(signature_.outputs[local->number])) {
      return false;
    }
    outputs.push_back(local->number);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Span target = c_.file.spanOf(statement.targets[i]);
    if (!claim(outputs[i], Progress::State::Set, target)) continue;
    const TermId rows = keptRows(outputs[i], statement.values[i], target);
    record(outputs[i], {rows ? Progress::State::Set : Progress::State::Failed, rows, target});
  }
  return true;
}

TermId BodyChecker::keptRows(uint32_t output, ExprId builder, Span target) {
  GraphBuilder& graph = c_.graph;
  const Span span = c_.file.spanOf(builder);
  const std::string_view name = c_.run.sources->text(signature_.outputs[output].span);
  const std::optional<ExprChecker::Filtered> filtered = c_.filteredBuilder(builder);
  if (!filtered) return {};
  Graph::Tensor tensor = graph.instance.outputs[output];
  const TermIds row(tensor.shape.begin() + 1, tensor.shape.end());
  Operand x = c_.store(filtered->element, tensor.kind, fmt::format("the output {}", name), {});
  if (c_.rankOf(x) > row.size()) {
    return c_
        .fail(x.span, code::kRankMismatch,
              fmt::format("this has rank {}, but a row of the output `{}` has rank {}", c_.rankOf(x), name, row.size()))
        .term;
  }
  const TermId element = c_.fitsShape(x, row, target) ? c_.term(x) : TermId{};
  if (!element) return {};

  const auto [steps, kept, place] = partition(graph, filtered->filter, filtered->loops, span);
  tensor.shape[0] = steps;
  tensor.kept = kept;
  const TermIds columns = graph.indicesOver(row, span);
  const TermId scalar = graph.subscript(element, std::span(columns).last(graph.shapeOf(element).size()), span);
  const TermId blank = graph.add({.form = TermForm::Blank, .kind = tensor.kind, .shape = tensor.shape, .span = span});
  Term store{.form = TermForm::Store,
             .kind = tensor.kind,
             .number = static_cast<uint32_t>(tensor.shape.size()),
             .operands = {blank, graph.truth(true, span), orZero(graph, filtered->filter, scalar, span), place},
             .shape = tensor.shape,
             .span = span,
             .name = name};
  for (const TermIds* more : {&columns, &filtered->loops, &columns})
    store.operands.insert(store.operands.end(), more->begin(), more->end());
  graph.instance.outputs[output] = std::move(tensor);
  return graph.add(std::move(store));
}

void BodyChecker::refuseOpenOutput(uint32_t output, const Change& change) {
  record(output, {Progress::State::Failed});
  confused_ = true;
  if (change.value.invalid()) return;
  const std::string& name = signature_.outputs[output].name;
  c_.findings
      .report(change.target, code::kBadAssignment,
              fmt::format("the output `{}` has the size `?`, so only a builder that filters can set it", name))
      .help(fmt::format("write `{} = [... for i in N if condition]`", name));
}

}  // namespace opc::check

#include <fmt/format.h>

#include <algorithm>

#include "check/axis.h"
#include "check/batch.h"
#include "check/lists.h"
#include "check/record.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/source.h"
#include "support/limits.h"

namespace opc::check {
namespace {

// Gives a builder's sizes that are data the limits that its subscripts imply, so that it can be stored and need not be
// computed again for each reader. [f(k[t]) for t in length] is then a fault if `length` exceeds the size of k.
TermId withBoundedSizes(GraphBuilder& graph, TermId array) {
  const Term build = graph[array];
  TermIds sizes;
  for (const TermId index : boundIndexes(build)) {
    const TermId size = sizes.emplace_back(graph[index].operands[0]);
    const TermId limit = graph.limitOf(size) ? TermId{} : limitFromSubscripts(graph, build.operands[0], index);
    if (!limit) continue;
    const auto ordered = [&](TermId a, TermId b) { return graph.test(Operator::Le, {a, b}, build.span); };
    const TermId fits = graph.test(Operator::LogicalAnd,
                                   {ordered(graph.integer(0, build.span), size), ordered(size, limit)}, build.span);
    const std::string text = fmt::format(
        "the size {{}} of the array over {} is out of range: its subscripts allow 0 to {{}}", graph[index].name);
    sizes.back() = graph.boundedSize(size, limit, {graph.require(fits, text, {size, limit}, build.span)});
  }
  if (std::equal(sizes.begin(), sizes.end(), build.shape.begin())) return array;
  const TermIds loops = graph.indicesOver(sizes, build.span);
  return graph.build(graph.subscript(array, loops, build.span, /*covered=*/true), loops, build.span);
}

// Whether a term since the Index is a scan or an order, or calls what has one or a loop.
bool storesSince(const GraphBuilder& graph, TermId index) {
  for (TermId id = index; id.index < graph.instance.terms.size(); ++id.index) {
    if (takesRow(graph[id])) return true;
    if (graph[id].form != TermForm::Call) continue;
    const auto& callee = static_cast<const Instantiation&>(*graph.instance.calls[graph[id].number].callee);
    if (callee.hasLoops || callee.hasRows) return true;
  }
  return false;
}

// Likewise for the extents of a Reduce, if it repeats what must be stored.
Term withBoundedExtents(GraphBuilder& graph, Term reduce) {
  const Span span = reduce.span;
  for (size_t d = 2; d < reduce.operands.size(); ++d) {
    const TermId index = reduce.operands[d];
    const TermId size = graph[index].operands[0];
    const bool isRagged = dependsOn(graph, std::span(reduce.operands).subspan(d + 1), {&index, 1});
    if (graph.limitOf(size) || isRagged || !storesSince(graph, index)) continue;
    const bool isFiltered =
        graph.certain(reduce.operands[1]) == nullptr || !graph.certain(reduce.operands[1])->asBool();
    const TermId limit = limitFromSubscripts(graph, reduce.operands[isFiltered ? 1 : 0], index);
    if (!limit) continue;
    const std::string text =
        fmt::format("the extent {{}} of {} is out of range: its subscripts allow at most {{}}", graph[index].name);
    const TermId fits = graph.require(graph.test(Operator::Le, {size, limit}, span), text, {size, limit}, span);
    const TermId bounded = reduce.operands[d] = graph.index(graph.boundedSize(size, limit, {fits}), span);
    for (TermId& part : std::span(reduce.operands).first(isFiltered ? 2 : 1))
      part = graph.subscript(graph.build(part, {&index, 1}, span), {&bounded, 1}, span, /*covered=*/true);
  }
  return reduce;
}

bool isItem(const GraphBuilder& graph, const TermIds& indices) {
  return !indices.empty() && graph[indices.front()].form == TermForm::Item;
}

}  // namespace

Operand ExprChecker::integer(ExprId expr) {
  const bool outer = std::exchange(inIndex_, true);
  Operand x = value(expr);
  // pow(2, k) is a float, as pow(2, -k) must be, unless only an integer will do.
  if (x.mode == Mode::Value && x.weak && is(x.kind, kFloat) && !wholePowers_) {
    wholePowers_ = true;
    x = value(expr);
    wholePowers_ = false;
  }
  inIndex_ = outer;
  if (x.invalid()) return x;
  if (is(x.kind, x.isUntyped() ? kNumeric : kInteger)) return adapt(x, Kind::Int64);
  return fail(x.span, code::kTypeMismatch, fmt::format("an index or a size must be an integer, not {}", describe(x)));
}

TermId ExprChecker::indexValue(ExprId expr) {
  const Operand x = integer(expr);
  const TermId id = term(x);
  if (!id || graph.shapeOf(id).empty()) return id;
  Diagnostic& fault = findings.report(x.span, code::kRankMismatch, "expected one integer, found an array");
  if (sizeLists.contains(id)) {
    fault.help(fmt::format("{} is a list of sizes: reduce it with `prod` or `sum`, or in a shape write `...` after it",
                           quoted(x.span, "this")));
  }
  return {};
}

TermId ExprChecker::size(ExprId expr) {
  const auto earlierCalls = std::ssize(graph.instance.calls);
  const TermId id = indexValue(expr);
  if (!id) return id;
  const Span span = file.spanOf(expr);
  const auto loops = [](const Graph::Call& call) { return static_cast<const Instantiation*>(call.callee)->hasLoops; };
  if (!graph.isUniform(id) &&
      std::any_of(graph.instance.calls.begin() + earlierCalls, graph.instance.calls.end(), loops))
    return fail(span, code::kNotUniform, "a func with a loop gives a size only if it is called with constants").term;
  const TermId uniform = byHost(id);
  if (!uniform) reportNotByHost(span, "a size cannot depend on the elements of a tensor, or on an index");
  return uniform && checkSize(uniform, span, "this") ? uniform : TermId{};
}

bool ExprChecker::checkSize(TermId size, Span span, std::string_view what) {
  if (const Known* known = graph.known(size); known != nullptr && *known->value.asInt64() < 0) {
    fail(span, code::kSizeMismatch,
         fmt::format("a size cannot be negative, but {} is {}{}", what, *known->value.asInt64(),
                     known->byDefault ? " by default" : ""));
    return false;
  }
  graph.instance.sizesReadInputs |= graph.readsInput(size);
  return true;
}

bool ExprChecker::require(TermId condition, std::string message, Span span) {
  const Known* known = graph.known(condition);
  if (known != nullptr && !known->value.asBool()) {
    Diagnostic& fault = findings.report(span, code::kRequireFailed, std::move(message));
    fault.label(known->byDefault ? "false when the attributes have their defaults" : "false");
    return false;
  }
  if (graph.certain(condition) == nullptr) graph.instance.requirements.push_back({condition, std::move(message), span});
  return true;
}

bool ExprChecker::declareInClause(const syntax::Identifier& name, const Operand& x, size_t mark) {
  if (name.text != "_" && scope.declaredSince(mark, name.text)) {
    findings.add(declaredTwice(name, scope.find(name.text)->name.span));
    return false;
  }
  scope.declare({name, Local::Role::Binding, x});
  return true;
}

// Declares the names of loops and bindings, and returns the loops' Indexes. The caller leaves their scope. If
// the `whole` builder or generator only goes through the tensors of a list, it returns the Item instead.
std::optional<TermIds> ExprChecker::enterLoops(std::span<const ExprId> clauses, ExprId whole) {
  const auto runs = [&](ExprId clause) {
    return file[clause].form == syntax::Form::Loop || file[clause].form == syntax::Form::Batch;
  };
  const size_t mark = scope.mark();
  TermIds indices;
  for (const ExprId clause : clauses) {
    if (file[clause].form == syntax::Form::Batch) continue;
    const syntax::Identifier name = file.identifierOf(file.children(clause)[0]);
    Operand x;
    if (file[clause].form == syntax::Form::Binding) {
      x = value(file.children(clause)[1]);
      if (x.mode == Mode::Value) graph.rename(x.term, name.text);
      if (run.record != nullptr && graph.instance.owner != nullptr) run.record->add(*this, name.span, x);
    } else if (const TermId extent = indexValue(file.children(clause)[1])) {
      const uint32_t list = listWithLength(*this, extent);
      const bool isItem = whole && list != kNoList && std::ranges::count_if(clauses, runs) == 1 &&
                          isOutsideLoops(*this) && mentionsList(*this, whole);
      indices.push_back(isItem ? itemOf(graph, list, name.span, name.text) : graph.index(extent, name.span, name.text));
      x = Operand::ofTerm(name.span, Kind::Int64, indices.back(), true);
    }
    if (x.invalid() || !declareInClause(name, x, mark)) return std::nullopt;
  }
  return indices;
}

Operand ExprChecker::failRagged(Span span) {
  findings.report(span, code::kNotUniform, "a size here depends on an index of the same loops")
      .note("all rows of an array, and all elements of a generator, have one shape");
  return {};
}

Operand ExprChecker::builder(ExprId expr) {
  if (std::optional<Operand> folded = foldsLoops() ? foldBuilder(expr) : std::nullopt) return std::move(*folded);
  const Span span = file.spanOf(expr);
  const std::span<const ExprId> parts = file.children(expr);
  if (file[parts[1]].form == syntax::Form::Batch)
    return fail(file.spanOf(parts[1]), code::kAcrossBatch,
                "only a reduction can run over the batch, as in `sum(x for ...)`");
  if (filters(expr)) {
    findings
        .report(file.spanOf(parts.back()), code::kMisplacedForm,
                "a builder that filters can only set an output of size `?`, outside any `if` or `for`")
        .help("elsewhere keep the size, and choose with `select(condition, a, b)`");
    return {};
  }
  const size_t mark = scope.mark();
  const auto indices = enterLoops(parts.subspan(1), expr);
  Operand element = indices ? value(parts[0]) : Operand{};
  scope.leave(mark);
  if (is(element.kind, kString)) return undefinedOn("[ ]", element, span);
  if (element.adapts() && is(element.kind, kInteger) &&
      (element.isConstant() ? exceedsInt64(element.value) : graph.choosesAboveInt64(element.term))) {
    element = adapt(element, Kind::Uint64);  // as in [T.max for i in N]
    element.weak = true;
  }
  if (indices && isItem(graph, *indices)) return collect(*this, element, indices->front(), span);
  const TermId id = element.isConstant() ? term(element) : movable(element);
  if (!id || !spend(1, span)) return {};
  if (indices->size() + graph.shapeOf(id).size() > Limits::kNesting) {
    return fail(span, code::kLimitExceeded, fmt::format("an array is nested more than {} deep", Limits::kNesting));
  }
  for (auto index = indices->begin(); const ExprId clause : parts.subspan(1)) {
    if (file[clause].form != syntax::Form::Loop) continue;
    const TermId extent = graph[*index++].operands[0];
    if (graph.isUniform(extent) && !checkSize(extent, file.spanOf(file.children(clause)[1]), "this")) return {};
  }
  const TermId array = graph.build(id, *indices, span);
  if (dependsOn(graph, graph.shapeOf(array), *indices)) return failRagged(span);
  const Kind kind = element.isUntyped() ? computingKind(element.kind) : element.kind;
  return Operand::ofTerm(span, kind, withBoundedSizes(graph, array), element.adapts() && is(kind, kNumeric));
}

Operand ExprChecker::reduce(Reduction reduction, const Operand& array, Span span) {
  if (array.invalid()) return array;
  if (array.isConstant() || graph.shapeOf(array.term).empty()) {
    Diagnostic& fault =
        findings.report(array.span, code::kRankMismatch,
                        fmt::format("`{}` reduces an array, but this is a scalar", info(reduction).spelling));
    if (!array.isConstant()) fault.note("a body sees one batch element: `x T[...]` is a scalar, `x T[..., D]` a row");
    return {};
  }
  if (std::optional<Operand> folded = foldReduction(reduction, array, std::nullopt, span)) return std::move(*folded);
  const TermId whole = term(uncovered(array));
  if (!whole) return {};
  constexpr Reduction kOfSizes[] = {Reduction::Sum, Reduction::Prod, Reduction::Max, Reduction::Min};
  if (sizeLists.contains(whole) && std::ranges::count(kOfSizes, reduction) > 0)
    return Operand::ofTerm(span, Kind::Int64, reduceSizes(reduction, whole, span), array.weak);
  const TermIds indices = graph.indicesOver(graph.shapeOf(whole), span);
  const Operand element = Operand::ofTerm(array.span, array.kind, graph.subscript(whole, indices, span), array.weak);
  return this->reduction(reduction, element, graph.truth(true, span), indices, span);
}

Operand ExprChecker::reduceAlong(Reduction reduction, Span callee, std::span<const ExprId> arguments, Span span) {
  const std::optional<CallArguments> split = splitArguments(*this, callee, arguments, {"axis"});
  if (!split || !countArguments(callee, split->positional, 1, span)) return {};
  const Operand array = value(arguments[0]);
  if (rankOf(array) == 0) return reduce(reduction, array, span);
  const std::optional<size_t> axis = axisOf(*this, (*split)["axis"], rankOf(array));
  if (!axis) return {};
  if (std::optional<Operand> folded = foldReduction(reduction, array, axis, span)) return std::move(*folded);
  return alongAxis(*this, array, *axis, span, [&](const Operand& row) { return reduce(reduction, row, span); });
}

Operand ExprChecker::reduceGenerator(Reduction reduction, ExprId generator, Span span) {
  if (auto folded = foldsLoops() ? foldGenerator(reduction, generator, span) : std::nullopt) return std::move(*folded);
  const std::span<const ExprId> parts = file.children(generator);
  const bool acrossBatch = file[parts[1]].form == syntax::Form::Batch;
  if (acrossBatch && !mayReduceBatch(*this, reduction, span)) return {};
  const bool filtered = file[parts.back()].form == syntax::Form::Filter;
  const size_t mark = scope.mark();
  const auto indices = enterLoops(parts.subspan(1, parts.size() - (filtered ? 2 : 1)), generator);
  TermId filter;
  if (indices) filter = filtered ? term(condition(file.children(parts.back())[0])) : graph.truth(true, span);
  const Operand element = indices ? value(parts[0]) : Operand{};
  scope.leave(mark);
  if (filter && isItem(graph, *indices)) return reduceOverList(reduction, element, filter, indices->front(), span);
  if (rankOf(element) > 0 && dependsOn(graph, graph.shapeOf(element.term), *indices)) return failRagged(span);
  const Operand reduced = filter ? this->reduction(reduction, element, filter, *indices, span) : Operand{};
  return acrossBatch ? overBatch(*this, reduced) : reduced;
}

// Each tensor of the list gives its element, and the reduction runs over those.
Operand ExprChecker::reduceOverList(Reduction reduction, Operand element, TermId filter, TermId item, Span span) {
  const bool filters = graph.certain(filter) == nullptr;
  if (filters && element.mode == Mode::Value) element.term = orZero(graph, filter, term(uncovered(element)), span);
  element = collect(*this, element, item, span);
  if (element.mode == Mode::List) return failRagged(span);
  if (element.invalid()) return element;
  const TermIds index = {graph.index(graph.shapeOf(element.term)[0], span)};
  if (filters)
    filter = graph.subscript(collect(*this, Operand::ofTerm(span, Kind::Bool, filter), item, span).term, index, span);
  element.term = graph.subscript(element.term, index, span);
  return this->reduction(reduction, element, filter, index, span);
}

Operand ExprChecker::reduction(Reduction reduction, Operand element, TermId filter, std::span<const TermId> indices,
                               Span span) {
  if (element.invalid() || !spend(1, span)) return {};
  const ReductionInfo& row = info(reduction);
  if (reduction == Reduction::Sum && is(element.kind, kBoolean)) {  // a count is weak, as a size is
    element = Operand::ofTerm(element.span, Kind::Int64,
                              graph.convert(TermForm::Convert, term(element), Kind::Int64, span), true);
  }
  const bool weak = element.adapts() && is(element.kind, kNumeric);
  if (element.adapts()) {
    const bool toFloat = is(element.kind, kInteger) && reduction == Reduction::Mean;
    element = adapt(element, toFloat ? Kind::Float64 : computingKind(element.kind));
    if (element.invalid()) return element;
  }
  element = widen(element);
  if (!is(element.kind, row.accepts)) return undefinedOn(row.spelling, element, span);

  // A generator of arrays is reduced element by element.
  const TermId each = carriedFor(reduction, element.kind, term(uncovered(element)), span);
  const TermIds outer = graph.indicesOver(graph.shapeOf(each), span);
  const Kind kind = row.givesIndex ? Kind::Int64 : element.kind;
  Term term{
      .form = TermForm::Reduce, .kind = row.givesIndex ? kind : graph[each].kind, .reduction = reduction, .span = span};
  term.operands = {graph.subscript(each, outer, span), filter};
  term.operands.insert(term.operands.end(), indices.begin(), indices.end());
  const TermId reduced = graph.add(withBoundedExtents(graph, std::move(term)));
  return Operand::ofTerm(span, kind, graph.build(reduced, outer, span), weak && !row.givesIndex);
}

}  // namespace opc::check

#include "check/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "diagnostics/codes/body.h"
#include "graph/batch.h"
#include "graph/domains.h"

namespace opc::check {
namespace {

bool isInBatchedOp(ExprChecker& c, std::string_view form, Span span) {
  const bool inOp = c.place == Place::Op && c.folder == nullptr && c.graph.instance.owner != nullptr;
  if (inOp && declaresBatch(c.graph.instance.owner->signature)) return c.graph.instance.acrossBatch = true;
  Diagnostic& fault = c.findings.report(
      span, code::kAcrossBatch,
      fmt::format("`{}` needs a batch, and {}", form, inOp ? "no input has `...`" : "only an op's body has one"));
  if (c.place == Place::Func) fault.help("compute it in the op, and pass it as an argument");
  return false;
}

TermIds partsOf(const GraphBuilder& graph, TermId id) {
  const Term& term = graph[id];
  TermIds parts = term.shape;
  if (term.form != TermForm::Total)
    std::ranges::copy_if(term.operands, std::back_inserter(parts), [](TermId part) { return static_cast<bool>(part); });
  return parts;
}

// Makes the scalar terms of one reduction over the batch. They may use the Indexes `free`.
class BatchReducer {
 public:
  BatchReducer(GraphBuilder& graph, const Term& reduce, TermIds free)
      : graph_(graph),
        span_(reduce.span),
        filter_(reduce.operands[1]),
        inner_(boundIndexes(reduce).begin(), boundIndexes(reduce).end()),
        free_(std::move(free)) {}

  TermId reduce(Reduction reduction, TermId element) {
    return reduction == Reduction::Mean ? mean(element) : total(reduction, element, free_);
  }

 private:
  bool isFiltered() const { return graph_.certain(filter_) == nullptr || !graph_.certain(filter_)->asBool(); }
  TermId convert(TermId x, Kind kind) { return graph_.convert(TermForm::Convert, x, kind, span_); }
  TermId apply(Operator op, TermId a, TermId b) {
    return graph_.add({.form = TermForm::Apply, .kind = graph_[a].kind, .op = op, .operands = {a, b}, .span = span_});
  }

  TermId total(Reduction reduction, TermId element, const TermIds& free) {
    TermId filter = graph_.truth(true, span_);
    if (!inner_.empty()) {
      Term own{.form = TermForm::Reduce, .kind = graph_[element].kind, .reduction = reduction, .span = span_};
      own.operands = {element, filter_};
      own.operands.insert(own.operands.end(), inner_.begin(), inner_.end());
      element = graph_.add(std::move(own));
    } else if (isFiltered()) {
      element = orZero(graph_, filter_, element, span_);
      if (reduction != Reduction::Sum)
        filter = originsOf(graph_, {filter_}).free.empty() ? filter_ : graph_.build(filter_, free, span_);
    }
    return graph_.subscript(addTotal(graph_, reduction, graph_.build(element, free, span_), filter, span_), free,
                            span_);
  }

  TermId count() {
    if (inner_.empty() && !isFiltered())
      return graph_.add({.form = TermForm::Total, .kind = Kind::Int64, .span = span_});
    TermIds roots = inner_;
    roots.push_back(filter_);
    const std::set<TermId> used = originsOf(graph_, roots).free;
    TermIds free = free_;
    std::erase_if(free, [&](TermId index) { return !used.contains(index); });
    return total(Reduction::Sum, graph_.integer(1, span_), free);
  }

  // The mean of equal values must be that value. A sum in 64 bits gives that for narrower floats; a float64 takes a
  // second pass, which adds the mean of what the first one left.
  TermId mean(TermId element) {
    const Kind kind = graph_[element].kind;
    const Kind widest = is(kind, kComplex) ? Kind::Complex128 : Kind::Float64;
    const TermId divisor = convert(count(), widest);
    const auto average = [&](TermId x) { return apply(Operator::Div, total(Reduction::Sum, x, free_), divisor); };
    const TermId first = average(convert(element, widest));
    if (kind != Kind::Float64) return convert(first, kind);
    const TermId second = apply(Operator::Add, first, average(apply(Operator::Sub, element, first)));
    const TermId overflows = graph_.test(
        Operator::LogicalOr,
        {graph_.test(Operator::IsNan, {second}, span_), graph_.test(Operator::IsInf, {second}, span_)}, span_);
    return graph_.add({.form = TermForm::Select, .kind = kind, .operands = {overflows, first, second}, .span = span_});
  }

  GraphBuilder& graph_;
  Span span_;
  TermId filter_;
  TermIds inner_;  // the Indexes of `for ..., k in K`
  TermIds free_;
};

}  // namespace

Origins originsOf(const GraphBuilder& graph, const TermIds& roots) {
  std::map<TermId, std::set<TermId>> free;
  for (TermIds pending = roots; !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    if (id && free.try_emplace(id).second) std::ranges::copy(partsOf(graph, id), std::back_inserter(pending));
  }
  Origins origins;
  for (auto& [id, own] : free) {
    const Term& term = graph[id];
    for (const TermId part : partsOf(graph, id)) own.insert(free.at(part).begin(), free.at(part).end());
    if (counts(term)) own.insert(id);
    if (term.form == TermForm::Loop) own.erase(term.operands[0]);
    for (const TermId index : boundIndexes(term)) own.erase(index);
    if (std::ranges::count(roots, id) > 0) origins.free.insert(own.begin(), own.end());
    if (term.form == TermForm::Input) origins.inputs.insert(term.number);
    if (!origins.ofElement && isOfElement(term, graph.instance.owner->signature)) origins.ofElement = id;
    origins.hasTotal = origins.hasTotal || term.form == TermForm::Total;
  }
  return origins;
}

bool declaresBatch(const Signature& signature) { return std::ranges::any_of(signature.inputs, isBatched); }

Operand batchIndex(ExprChecker& c, Span span) {
  if (!isInBatchedOp(c, kBatchIndex, span)) return {};
  const TermId term = c.graph.add({.form = TermForm::Position, .kind = Kind::Int64, .span = span, .name = kBatchIndex});
  return Operand::ofTerm(span, Kind::Int64, term, true);
}

bool mayReduceBatch(ExprChecker& c, Reduction reduction, Span span) {
  if (!isInBatchedOp(c, "for ...", span)) return false;
  if (!info(reduction).givesIndex) return true;
  const std::string_view extreme = reduction == Reduction::ArgMax ? "max" : "min";
  c.findings.report(span, code::kAcrossBatch, fmt::format("`{}` cannot run over the batch", info(reduction).spelling))
      .help(fmt::format("write `min(batch_index for ... if x == {}(x for ...))`", extreme));
  return false;
}

Operand overBatch(ExprChecker& c, Operand reduced) {
  if (reduced.invalid()) return reduced;
  GraphBuilder& graph = c.graph;
  const Term whole = graph[reduced.term];
  const bool isArray = whole.form == TermForm::Build;
  const TermId scalar = isArray ? whole.operands[0] : reduced.term;
  Term reduce = graph[scalar];
  // Where the whole batch discards the result, no element takes part, and so none has a fault.
  for (const auto& [condition, truth] : c.conditions | std::views::reverse) {
    const Origins origins = originsOf(graph, {condition});
    if (origins.ofElement || !origins.free.empty() || !graph.shapeOf(condition).empty()) continue;
    const TermId taken = truth ? condition : graph.test(Operator::Not, {condition}, reduce.span);
    reduce.operands[1] = graph.test(Operator::LogicalAnd, {taken, reduce.operands[1]}, reduce.span);
  }
  const std::set<TermId> free = originsOf(graph, {scalar}).free;
  for (const TermId index : free) {
    if (graph[index].form == TermForm::Step) {
      c.findings.report(reduced.span, code::kAcrossBatch, "a reduction over the batch cannot change from step to step")
          .related(graph[index].span, "it depends on this loop")
          .help("reduce the whole array before the loop, and subscript the result");
      return {};
    }
    if (!graph.isUniform(graph[index].operands[0])) {
      c.findings
          .report(reduced.span, code::kAcrossBatch, "an array whose size is data cannot be reduced over the batch")
          .note("all batch elements must give it the same shape");
      return {};
    }
  }
  const TermId result =
      BatchReducer(graph, reduce, {free.begin(), free.end()}).reduce(reduce.reduction, reduce.operands[0]);
  reduced.term = isArray ? graph.build(result, boundIndexes(whole), reduced.span) : result;
  return reduced;
}

TermId addTotal(GraphBuilder& graph, Reduction reduction, TermId value, TermId filter, Span span) {
  graph.instance.acrossBatch = graph.instance.hasTotals = true;
  return graph.add({.form = TermForm::Total,
                    .kind = graph[value].kind,
                    .reduction = reduction,
                    .operands = {value, filter},
                    .shape = graph.shapeOf(value),
                    .span = span});
}

TermId orZero(GraphBuilder& graph, TermId condition, TermId value, Span span) {
  if (!condition) return value;
  const Kind kind = graph[value].kind;
  const TermId zero = graph.add({.form = TermForm::Constant, .kind = kind, .span = span});
  return graph.add({.form = TermForm::Select,
                    .kind = kind,
                    .operands = {condition, value, zero},
                    .shape = graph.shapeOf(value),
                    .span = span});
}

}  // namespace opc::check

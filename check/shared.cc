// Sets the outputs and `ref`s that all batch elements share: once, from results of the batch, or by `+=` from each.
#include <fmt/format.h>

#include <algorithm>

#include "check/batch.h"
#include "check/body_checker.h"
#include "diagnostics/codes/body.h"
#include "graph/batch.h"
#include "graph/domains.h"

namespace opc::check {
namespace {

// The kind in which a tensor's addends are summed.
Kind addingKind(Kind kind) { return is(kind, kInteger) ? Kind::Int64 : wide(kind); }

TermId plus(GraphBuilder& graph, TermId a, TermId b, const TermIds& shape, Span span) {
  if (!a || !b) return a ? a : b;
  return graph.add({.form = TermForm::Apply,
                    .kind = graph[a].kind,
                    .op = Operator::Add,
                    .operands = {a, b},
                    .shape = shape,
                    .span = span});
}

// The value with dimensions in front, up to the shape.
TermId spreadTo(GraphBuilder& graph, TermId value, const TermIds& shape, Span span) {
  const TermIds missing(shape.begin(), shape.end() - std::ssize(graph.shapeOf(value)));
  return graph.build(value, graph.indicesOver(missing, span), span);
}

}  // namespace

bool BodyChecker::isSharedOutput(uint32_t number) const {
  return !isBatched(signature_.outputs[number]) && declaresBatch(signature_);
}

// What `+=` adds, in its adding kind and the part's whole shape. None after a fault.
TermId BodyChecker::addendOf(Kind kind, const Selection& part, const TermIds& whole, const Change& change) {
  const Span span = change.target;
  const TermIds shape = shapeOf(part, whole);
  if (change.value.invalid()) return {};
  if (!is(kind, kInteger | kFloat))
    return c_
        .fail(span, code::kAcrossBatch, fmt::format("the batch adds only to integers and floats, not {}", name(kind)))
        .term;
  Operand x = c_.store(change.value, wide(kind), fmt::format("what is added to {}", c_.quoted(span)), {});
  const TermId value = c_.fitsShape(x, shape, span) && c_.spend(1, span) ? c_.term(x) : TermId{};
  if (!value) return {};
  return spreadTo(c_.graph, c_.graph.convert(TermForm::Convert, value, addingKind(kind), span), shape, span);
}

// Whether the statement uses a result of the batch, and nothing that differs between its elements.
bool BodyChecker::setsFromBatch(const Selection& part, const Change& change) const {
  TermIds roots = part.indices;
  roots.insert(roots.end(), {change.value.term, guard_});
  return c_.graph.instance.hasTotals && originsOf(c_.graph, roots).isResultOfBatch();
}

void BodyChecker::refuseRepeatedUpdate(const Change& change) {
  c_.findings
      .report(
          change.target, code::kAcrossBatch,
          fmt::format("each batch element would update {} by the same result of the batch", c_.quoted(change.target)))
      .help("set it once, with `=`");
}

// Floats are summed in float64, which is as accurate as `sum` for all but those.
size_t BodyChecker::variableOfAddends(uint32_t number) {
  std::optional<size_t>& variable = addends_[number].variable;
  if (variable) return *variable;
  const Graph::Tensor tensor = c_.graph.instance.outputs[number];
  const Span span = signature_.outputs[number].span;
  const Kind kind = is(tensor.kind, kFloat) ? Kind::Float64 : Kind::Int64;
  const TermId zero = c_.graph.add({.form = TermForm::Constant, .kind = kind, .span = span});
  const TermId zeros = spreadTo(c_.graph, zero, tensor.shape, span);
  c_.graph.rename(zeros, c_.run.sources->text(span));
  return variable.emplace(
      addVariable({c_.run.sources->text(span), kind, tensor.shape, Operand::ofTerm(span, kind, zeros)}));
}

void BodyChecker::addToOutput(uint32_t number, ExprId target, const Change& change) {
  GraphBuilder& graph = c_.graph;
  const Span span = change.target;
  if (!claim(number, Progress::State::ByElement, span)) return;
  record(number, {Progress::State::Failed});
  const Graph::Tensor tensor = graph.instance.outputs[number];
  const TermId zero = graph.add({.form = TermForm::Constant, .kind = tensor.kind, .span = span});
  const TermId zeros = spreadTo(graph, zero, tensor.shape, span);
  graph.rename(zeros, c_.run.sources->text(signature_.outputs[number].span));
  const std::optional<Selection> part =
      partOf(target, Operand::ofTerm(c_.file.spanOf(baseOf(target)), tensor.kind, zeros));
  if (!part) return;
  if (setsFromBatch(*part, change)) return refuseRepeatedUpdate(change);
  const TermId addend = addendOf(tensor.kind, *part, tensor.shape, change);
  if (!addend) return;
  record(number, {Progress::State::ByElement, {}, span});
  const auto isUniform = [&](TermId size) { return graph.isUniform(size); };
  if (!isSharedOutput(number) || !loops_.empty() || !std::ranges::all_of(graph.shapeOf(addend), isUniform)) {
    const size_t variable = variableOfAddends(number);
    const Kind kind = variables_[variable].kind;
    const Operand each = Operand::ofTerm(change.value.span, kind, graph.convert(TermForm::Convert, addend, kind, span));
    return setPart(variable, *part, {each, Operator::Add, span});
  }
  Addends& addends = addends_[number];
  if (part->indices.empty() && part->loops.empty()) {
    addends.whole = plus(graph, addends.whole, orZero(graph, guard_, addend, span), tensor.shape, span);
    return;
  }

  TermIds loops = part->loops;
  TermIds place = part->indices;
  for (size_t d = place.size(); d < tensor.shape.size(); ++d)
    loops.push_back(place.emplace_back(graph.index(tensor.shape[d], span)));
  TermId guard = guard_;
  for (const TermId requirement : part->requirements) guard = both(guard, requirement, span);
  // A Part skips an index that is out of range. Reading the same place of the zeros makes it a fault.
  const TermId checked = graph.provided(graph.subscript(addend, loops, span), {graph.subscript(zeros, place, span)});
  const TermId value = orZero(graph, guard, checked, span);
  Term term{.form = TermForm::Part,
            .kind = graph[value].kind,
            .number = static_cast<uint32_t>(place.size()),
            .operands = {value},
            .span = span};
  for (const TermIds& more : {place, loops}) term.operands.insert(term.operands.end(), more.begin(), more.end());
  addends.parts.push_back(graph.add(std::move(term)));
  addends.values.push_back(graph.build(value, loops, span));
}

bool BodyChecker::setSharedRef(uint32_t number, const Selection& part, const Operand& ref, Change change) {
  GraphBuilder& graph = c_.graph;
  const Span span = change.target;
  const bool whole = part.indices.empty() && part.loops.empty();
  const bool fromBatch = setsFromBatch(part, change);
  const TermId guard = guard_;
  if (fromBatch && change.op) {
    refuseRepeatedUpdate(change);
    return true;
  }
  if (whole && change.op == Operator::Add && !loops_.empty()) {
    c_.findings.report(span, code::kAcrossBatch, fmt::format("a loop cannot add to the whole of {}", c_.quoted(span)))
        .help("add once, with a `sum` or a `var`");
    return true;
  }
  if (whole && change.op == Operator::Add) {
    const TermIds shape = graph.shapeOf(ref.term);
    const TermId addend = addendOf(ref.kind, part, shape, change);
    if (!addend) return true;
    const TermId total =
        addTotal(graph, Reduction::Sum, orZero(graph, guard, addend, span), graph.truth(true, span), span);
    const TermId old = graph.convert(TermForm::Convert, ref.term, graph[total].kind, span);
    const TermId sum = graph.convert(TermForm::Convert, plus(graph, old, total, shape, span), ref.kind, span);
    change.value = Operand::ofTerm(span, ref.kind, sum);
    guard_ = {};
  } else if (!fromBatch) {
    // `steps = steps + 1` beside a reduction
    const bool isAlike =
        whole && !change.op && graph.instance.hasTotals && !originsOf(graph, {change.value.term, guard}).ofElement;
    if (!isAlike) return false;
  }
  if (!loops_.empty() || !part.loops.empty()) {
    c_.findings
        .report(span, code::kAcrossBatch,
                "a result of the batch cannot be stored by a loop, a slice or an array of indices")
        .help("set the whole `ref`, or one part of it");
    return true;
  }
  const size_t position = graph.instance.updates.size();
  addUpdate(number, part, ref, change);
  if (position < graph.instance.updates.size()) graph.instance.updates.back().once = true;
  guard_ = guard;
  return true;
}

TermId BodyChecker::sumOfAddends(uint32_t number) {
  GraphBuilder& graph = c_.graph;
  const Addends& addends = addends_.at(number);
  const Graph::Tensor tensor = graph.instance.outputs[number];
  const Span span = progress_[number].where;
  const TermId always = graph.truth(true, span);
  const TermId own = addends.variable ? variables_[*addends.variable].value.term : TermId{};
  if (!isSharedOutput(number)) return graph.convert(TermForm::Convert, own, tensor.kind, span);
  const TermId whole =
      plus(graph, addends.whole, own ? graph.convert(TermForm::Convert, own, addingKind(tensor.kind), span) : own,
           tensor.shape, span);
  TermId sum = whole ? addTotal(graph, Reduction::Sum, whole, always, span) : TermId{};
  if (!addends.parts.empty()) {
    const TermId scatter = graph.add({.form = TermForm::Scatter,
                                      .kind = addingKind(tensor.kind),
                                      .operands = addends.parts,
                                      .shape = tensor.shape,
                                      .span = span});
    const TermId total = addTotal(graph, Reduction::Sum, scatter, always, span);
    std::ranges::copy(addends.values, std::back_inserter(graph.instance.terms[total].operands));
    sum = plus(graph, sum, total, tensor.shape, span);
  }
  return graph.convert(TermForm::Convert, sum, tensor.kind, span);
}

// A gradient's output may instead be each element's share.
void BodyChecker::finishSharedOutput(uint32_t number) {
  Progress& progress = progress_[number];
  if (progress.state == Progress::State::ByElement)
    progress = {Progress::State::Set, sumOfAddends(number), progress.where};
  if (progress.state != Progress::State::Set || !isSharedOutput(number)) return;
  const Origins origins = originsOf(c_.graph, {progress.value});
  if (c_.module.gradientOps.contains(signature_.name) && !origins.isResultOfBatch()) return;
  c_.graph.instance.outputs[number].once = c_.graph.instance.acrossBatch = true;
  if (!origins.ofElement) return;
  const Argument& output = signature_.outputs[number];
  c_.findings
      .report(output.span, code::kRankMismatch,
              fmt::format("the output `{}` has no `...`, but its value differs between batch elements", output.name))
      .related(progress.where, "set here")
      .related(c_.graph[origins.ofElement].span, "it depends on this")
      .help("give it `...`, or reduce over the batch, as in `sum(x for ...)`");
}

// What runs once sees each `ref` as it was at the call, though it runs before or after the elements.
void BodyChecker::checkOrderOfRefs() {
  const Instantiation& instance = c_.graph.instance;
  const auto refuse = [&](Span span, const Graph::Update& other, std::string_view what) {
    c_.findings
        .report(span, code::kAcrossBatch,
                fmt::format("batch elements update `{}` in turn, so {}", signature_.inputs[other.input].name, what))
        .related(other.span, "updated here");
  };
  for (const Graph::Update& update : instance.updates) {
    if (!update.once) continue;
    TermIds roots;
    forEachTermOfUpdate(update, [&](TermId id) { roots.push_back(id); });
    const std::set<uint32_t> read = originsOf(c_.graph, roots).inputs;
    for (const Graph::Update& other : instance.updates) {
      if (!other.once && (other.input == update.input || read.contains(other.input)))
        return refuse(update.span, other, "a statement for the whole batch cannot use it");
    }
  }
  for (const Graph::Update& other : instance.updates) {
    for (TermId id{0}; other.inPlace && id.index < instance.terms.size(); ++id.index) {
      const Term& total = instance.terms[id];
      if (total.form == TermForm::Total && findReached(instance, {id}, true)[refsInPlace_.at(other.input).index])
        return refuse(total.span, other, "a reduction over the batch cannot read the part that they set");
    }
  }
}

void BodyChecker::finishShared() {
  for (uint32_t number = 0; number < signature_.outputs.size(); ++number) finishSharedOutput(number);
  if (c_.graph.instance.hasTotals && c_.findings.errors() == 0) checkOrderOfRefs();
}

}  // namespace opc::check

#include "lower/fuse.h"

#include "lower/extremes.h"
#include "lower/reshapes.h"
#include "lower/sites.h"

namespace opc::lower {
namespace {

using ir::NodeId;

std::vector<NodeId> valuesOf(std::span<const Element> elements) {
  std::vector<NodeId> values;
  values.reserve(elements.size());
  for (const Element& element : elements) values.push_back(element.value);
  return values;
}

}  // namespace

void Fuser::store(std::vector<bool> chosen) {
  chosen_ = std::move(chosen);
  // Older sites are checked first. So that a cause is reported and not what follows from it, the Requires on scalar
  // arguments get their sites now, in the order written.
  using enum TermForm;
  constexpr TermForm kPlain[] = {Constant, Input, Attribute, Size, Apply, Select, Convert, Fit, Require};
  std::vector<bool> plain;
  for (TermId id{0}; id.index < graph_.terms.size(); ++id.index) {
    const Term& term = graph_.terms[id];
    plain.push_back(std::ranges::count(kPlain, term.form) > 0 && term.shape.empty() && !term.running &&
                    std::ranges::all_of(term.operands, [&](TermId operand) { return plain[operand.index]; }));
    if (plain.back() && term.form == Require) elementOf(id);
  }
}

Element Fuser::elementOf(TermId term, const std::vector<NodeId>& axes) {
  return elementAt({term.index, Position({.rank = axes.size()}, axes).coordinatesOf(domains_[term])});
}

Element Fuser::elementIn(TermId term, const Position& position) {
  return elementAt({term.index, position.coordinatesOf(domains_[term])});
}

std::vector<NodeId> Fuser::stepsAround(TermId id) const {
  const TermId step = domains_[id].step();
  return step ? steps_.at(step) : std::vector<NodeId>{};
}

Element Fuser::elementAt(const ir::Place& goal) {
  return demand_.solve(goal, [&](const ir::Place& place) {
    work_.limitSize();
    const TermId id{place.node};
    const bool stored = place.node < chosen_.size() && chosen_[place.node];
    const std::optional<Element> element =
        stored ? readTemporary(id, place.coordinates) : compute(id, place.coordinates);
    if (element) build_.label(element->value, graph_.terms[id].name, work_.lineOf(graph_.terms[id].span));
    return element;
  });
}

std::optional<Element> Fuser::need(TermId term, const Position& position) {
  return demand_.need({term.index, position.coordinatesOf(domains_[term])});
}

std::optional<Fuser::Elements> Fuser::need(std::span<const TermId> terms, const Position& position) {
  Elements elements;
  for (TermId term : terms) {
    if (const std::optional<Element> element = need(term, position)) elements.push_back(*element);
  }
  return elements.size() == terms.size() ? std::optional(std::move(elements)) : std::nullopt;
}

FaultId Fuser::faultOf(const Elements& operands) {
  FaultId fault;
  for (const Element& operand : operands) fault = faults_.either(fault, operand.fault);
  return fault;
}

FaultId Fuser::at(std::optional<Site> site, Span span) {
  if (!site) return {};
  site->check.line = work_.lineOf(span);
  return faults_.at(std::move(*site));
}

FaultId Fuser::checkIndex(NodeId index, NodeId size, size_t dimension, std::string_view array, Span span) {
  return at(indexOutOfRange(build_, index, size, dimension, array), span);
}

// The author's name for a value, or for what it was widened or taken from.
std::string_view Fuser::nameOf(TermId id) const {
  for (int steps = 8; steps > 0 && graph_.terms[id].name.empty(); --steps) {
    const Term& term = graph_.terms[id];
    const Kind from = term.operands.empty() ? term.kind : graph_.terms[term.operands[0]].kind;
    const bool widens = term.form == TermForm::Convert && is(from, kInteger) == is(term.kind, kInteger) &&
                        info(from).bits <= info(term.kind).bits;
    if (!widens && term.form != TermForm::Fit && term.form != TermForm::Subscript) break;
    id = term.operands[0];
  }
  return graph_.terms[id].name;
}

// The name to blame for a value that does not fit. In select(c, n, 0) it is n, since constants are known to fit.
std::string_view Fuser::nameOfMisfit(TermId id) const {
  const auto isConstant = [&](TermId side) { return graph_.terms[side].form == TermForm::Constant; };
  while (graph_.terms[id].form == TermForm::Select && graph_.terms[id].name.empty()) {
    const std::vector<TermId>& operands = graph_.terms[id].operands;
    if (!isConstant(operands[1]) && !isConstant(operands[2])) break;
    id = operands[isConstant(operands[1]) ? 2 : 1];
  }
  return nameOf(id);
}

std::optional<Fuser::Temporary> Fuser::fillTemporary(TermId id) {
  const Term& term = graph_.terms[id];
  if (takesRow(term)) return fillRows(id);
  std::vector<TermId> sizes;
  for (TermId index : domains_[id].free) sizes.push_back(graph_.terms[index].operands[0]);
  sizes.insert(sizes.end(), term.shape.begin(), term.shape.end());
  const std::optional<Elements> extents = need(sizes, Position({}, {}));
  if (!extents) return std::nullopt;
  std::vector<NodeId> loops;
  for (const Element& extent : *extents) loops.push_back(work_.loop(extent.value, static_cast<uint32_t>(loops.size())));
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (!domains_[sizes[d]].limit) continue;
    const std::optional<Element> limit = need(domains_[sizes[d]].limit, Position({}, {}));
    if (!limit) return std::nullopt;
    work_.limits[build_[loops[d]].operands[0]] = limit->value;
  }
  if (term.form == TermForm::Scatter) return fillScatter(id, loops);

  const std::optional<Element> element = compute(id, loops);
  if (!element) return std::nullopt;
  build_.label(element->value, term.name, work_.lineOf(term.span));
  const std::vector<NodeId> steps = stepsAround(id);
  const ir::BufferId buffer =
      work_.addTemporary(std::string(term.name.empty() ? "kept" : term.name), term.kind, loops, work_.innermost(steps));
  work_.kernel.stages.push_back({.loops = loops,
                                 .writes = {{buffer, loops, element->value, {}, false, work_.lineOf(term.span)}},
                                 .steps = steps});
  return Temporary{buffer, loops, element->fault};
}

std::optional<Element> Fuser::readTemporary(TermId id, const std::vector<NodeId>& coordinates) {
  if (!temporaries_.contains(id)) {
    std::optional<Temporary> filled = fillTemporary(id);
    if (!filled) return std::nullopt;
    temporaries_.emplace(id, std::move(*filled));
  }
  const Temporary& temporary = temporaries_.at(id);
  return Element{build_.load(temporary.buffer, work_.withinFilled(temporary.loops, coordinates)),
                 faults_.read(temporary.fault, temporary.loops, coordinates)};
}

std::optional<Element> Fuser::compute(TermId id, const std::vector<NodeId>& coordinates) {
  const Term& term = graph_.terms[id];
  Position position(domains_[id], coordinates);
  if (term.form == TermForm::Index) return Element{position.valueOf(id), {}};
  if (term.form == TermForm::Step) return Element{steps_.at(id).back(), {}};
  if (term.form == TermForm::Blank) return Element{build_.constant(term.kind, {}), {}};
  if (isResident(term)) {
    const auto [buffer, version, fault, row] = residents_.at(id);
    return Element{work_.loadVariable(buffer, position.axes, version, work_.innermost(stepsAround(id))),
                   row ? faults_.read(fault, {row}, position.axes) : fault};
  }
  if (term.running) return readRunning(term, position);
  if (term.form == TermForm::Subscript) return subscript(term, position);
  if (term.form == TermForm::Build) return build(term, position);
  // A requirement is reported before the faults that follow from its failure, so its site must be the older.
  if (term.form == TermForm::Provided && !need(std::span(term.operands).subspan(1), position)) return std::nullopt;
  if (term.form == TermForm::Reduce) return reduce(term, position, work_.depthWithin(coordinates));
  const std::optional<Elements> operands = need(term.operands, position);
  return operands ? std::optional(combine(id, *operands, position)) : std::nullopt;
}

std::optional<Element> Fuser::subscript(const Term& term, Position& position) {
  const TermId array = term.operands[0];
  const std::span<const TermId> written = std::span(term.operands).subspan(1);
  const std::optional<Elements> indices = need(written, position);
  const std::optional<Elements> sizes = need(std::span(graph_.terms[array].shape).first(written.size()), position);
  if (!indices || !sizes) return std::nullopt;

  FaultId fault = faultOf(*indices);
  for (size_t d = 0; d < written.size(); ++d) {
    const NodeId size = (*sizes)[d].value;
    if (const Term& index = graph_.terms[written[d]]; index.form == TermForm::Index) {
      const std::optional<Element> extent = need(index.operands[0], position);
      if (!extent) return std::nullopt;
      if (extent->value == size) continue;  // whoever gave the Index its value has checked it
    }
    // The check of an affine index is made once before the loops, and proves the load.
    if (term.covered && !findExtremes(work_, (*indices)[d].value)) continue;
    fault = faults_.either(fault, checkIndex((*indices)[d].value, size, d, nameOf(array), term.span));
  }
  std::vector<NodeId> leading = valuesOf(*indices);
  // An element that is discarded may still be computed, and a wild index must not make that take for ever.
  for (size_t d = 0; d < leading.size() && domains_[array].ragged; ++d) {
    const NodeId size = (*sizes)[d].value;
    if (work_.bounds.isInRange(leading[d], size, leading[d])) continue;
    leading[d] =
        build_.apply(Operator::Clamp, {leading[d], build_.integer(0), build_.applyWith(Operator::Sub, size, 1)});
  }
  position.axes.insert(position.axes.begin(), leading.begin(), leading.end());
  const std::optional<Element> element = need(array, position);
  if (!element) return std::nullopt;
  return Element{element->value, faults_.either(fault, element->fault)};
}

std::optional<Element> Fuser::build(const Term& term, Position& position) {
  position.bindAxes(boundIndexes(term));
  FaultId fault;
  for (TermId index : boundIndexes(term)) {
    const std::optional<Element> extent = need(graph_.terms[index].operands[0], position);
    if (!extent) return std::nullopt;
    fault = faults_.either(fault, extent->fault);
    fault = faults_.either(fault, at(negativeExtent(build_, extent->value, term.name), term.span));
  }
  const std::optional<Element> element = need(term.operands[0], position);
  if (!element) return std::nullopt;
  return Element{element->value, faults_.either(fault, element->fault)};
}

std::optional<Element> Fuser::reduce(const Term& term, Position& position, uint32_t depth) {
  Elements loops;  // each with the fault of its extent
  for (TermId index : boundIndexes(term)) {
    const std::optional<Element> extent = need(graph_.terms[index].operands[0], position);
    if (!extent) return std::nullopt;
    loops.push_back({work_.loop(extent->value, depth++), extent->fault});
    position.bind(index, loops.back().value);
  }
  const std::optional<Elements> operands = need(std::span(term.operands).first(2), position);
  if (!operands) return std::nullopt;
  const Element& element = (*operands)[0];
  const Element& filter = (*operands)[1];

  FaultId fault = faults_.either(filter.fault, faults_.guarded(filter.value, element.fault));
  for (size_t i = loops.size(); i-- > 0;) fault = faults_.either(loops[i].fault, faults_.over(loops[i].value, fault));
  ir::Node node{.form = ir::Form::Reduce,
                .kind = term.kind,
                .reduction = term.reduction,
                .number = term.number,
                .operands = {element.value, filter.value}};
  std::ranges::copy(valuesOf(loops), std::back_inserter(node.operands));
  const NodeId value = build_.add(std::move(node));
  if (info(term.reduction).givesIndex) {
    fault = faults_.either(fault, at(extremeOfNothing(work_, value, nameOf(term.operands[0])), term.span));
  }
  return Element{value, fault};
}

Element Fuser::combine(TermId id, const Elements& operands, const Position& position) {
  const Term& term = graph_.terms[id];
  const std::vector<NodeId> values = valuesOf(operands);
  switch (term.form) {
    case TermForm::Constant:
      return {build_.constant(term.kind, term.bits), {}};
    case TermForm::Input:
      return {build_.load({term.number}, position.axes), {}};
    case TermForm::Attribute:
      return attribute(term, operands);
    case TermForm::Table:
      return table(term, values[0]);
    case TermForm::Size:
      return {build_.add({.form = ir::Form::Size, .kind = term.kind, .number = term.number}), {}};
    case TermForm::Position:
      return {build_.add({.form = ir::Form::Position, .kind = term.kind}), {}};
    case TermForm::Apply:
      return apply(id, operands);
    case TermForm::Select: {
      const FaultId then = faults_.guarded(values[0], operands[1].fault);
      const FaultId otherwise =
          operands[2].fault ? faults_.guarded(build_.negate(values[0]), operands[2].fault) : FaultId{};
      return {build_.select(values[0], values[1], values[2]),
              faults_.either(operands[0].fault, faults_.either(then, otherwise))};
    }
    case TermForm::Extent:
      return {build_.select(values[1], values[0], build_.integer(0)), operands[0].fault};
    case TermForm::Convert:
      return {build_.convert(term.kind, values[0]), operands[0].fault};
    case TermForm::Fit: {
      const FaultId own = at(misfit(build_, values[0], term.kind, nameOfMisfit(term.operands[0])), term.span);
      return {build_.convert(term.kind, values[0]), faults_.either(operands[0].fault, own)};
    }
    case TermForm::Bitcast:
      return {build_.add({.form = ir::Form::Bitcast, .kind = term.kind, .operands = values}), operands[0].fault};
    case TermForm::Require:
      return require(term, operands);
    default:
      return {values[0], faultOf(operands)};
  }
}

Element Fuser::attribute(const Term& term, const Elements& operands) {
  const NodeId value = build_.add(
      {.form = ir::Form::Attribute, .kind = term.kind, .number = term.number, .operands = valuesOf(operands)});
  if (operands.empty()) return {value, {}};
  const NodeId length = build_.add({.form = ir::Form::Attribute, .kind = Kind::Int64, .number = term.number});
  return {value, faults_.either(operands[0].fault, checkIndex(operands[0].value, length, 0, term.name, term.span))};
}

Element Fuser::table(const Term& term, NodeId index) {
  const auto same = std::ranges::find_if(tables_, [&](const auto& each) {
    return each.first == term.kind && (each.second == term.table || *each.second == *term.table);
  });
  const constant::Table table =
      same != tables_.end() ? same->second : tables_.emplace_back(term.kind, term.table).second;
  return {build_.add({.form = ir::Form::Table, .kind = term.kind, .operands = {index}, .table = table}), {}};
}

Element Fuser::apply(TermId id, const Elements& operands) {
  const Term& term = graph_.terms[id];
  const std::vector<NodeId> values = valuesOf(operands);
  if (term.reshapes) return {applyInReshape(work_, term.op, values[0], values[1]), faultOf(operands)};
  const NodeId result = build_.apply(term.op, values);
  if (term.op == Operator::LogicalAnd || term.op == Operator::LogicalOr) {
    const NodeId goesOn = term.op == Operator::LogicalAnd ? values[0] : build_.negate(values[0]);
    return {result, faults_.either(operands[0].fault, faults_.guarded(goesOn, operands[1].fault))};
  }
  FaultId fault = faultOf(operands);
  std::optional<Site> own;
  if ((term.op == Operator::Div || term.op == Operator::Rem) && is(term.kind, kInteger)) {
    own = divisionByZero(build_, values[1], nameOf(term.operands[1]));
  } else if (isShift(term.op)) {
    own = negativeShift(build_, values[1], nameOf(term.operands[1]));
  } else if (term.op == Operator::IntegerPow) {
    own = negativeExponent(build_, values[1], nameOf(term.operands[1]));
  }
  if (own) own->structural = domains_[id].sizing;
  fault = faults_.either(fault, at(std::move(own), term.span));
  if (domains_[id].sizing && term.kind == Kind::Int64) {
    std::optional<Site> overflow = sizeOverflow(build_, term.op, values);
    std::string names;
    for (TermId operand : term.operands) {
      if (const std::string_view name = nameOf(operand); !name.empty()) {
        names.append(names.empty() ? ", from " : " and ").append(name);
      }
    }
    if (overflow) overflow->check.text += names;
    fault = faults_.either(fault, at(std::move(overflow), term.span));
  }
  return {result, fault};
}

Element Fuser::require(const Term& term, const Elements& operands) {
  Site site{.check = {build_.negate(operands[0].value), graph_.messages[term.number]}, .structural = true};
  for (const Element& shown : std::span(operands).subspan(1)) {
    site.check.values.push_back(build_.convert(wide(build_.kindOf(shown.value)), shown.value));
  }
  site.range = rangeOfFirst(work_, operands[0].value, site.check.values);
  return {operands[0].value, faults_.either(operands[0].fault, at(std::move(site), term.span))};
}

}  // namespace opc::lower

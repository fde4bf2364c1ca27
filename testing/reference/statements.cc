// The part of Reader that runs Stores and Loops. Each makes a whole value at once, which its elements are read from.
#include <array>

#include "testing/reference/operations.h"
#include "testing/reference/reader.h"

namespace opc::testing::reference {
namespace {

// -1 if the place is out of range.
int64_t offsetIn(const Sizes& shape, std::span<const int64_t> place) {
  int64_t offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (place[d] < 0 || place[d] >= shape[d]) return -1;
    offset = offset * shape[d] + place[d];
  }
  return offset;
}

}  // namespace

Reading Reader::element(Frame& frame, TermId id, Axes axes) {
  const Sizes place(axes.begin(), axes.end());
  const Variable variable = valueOf(frame, id, frame.graph.terms[id]);
  const int64_t offset = offsetIn(variable.shape, place);
  return {offset < 0 ? Estimate{Range::of(0)} : variable.contents[offset], variable.faults};
}

bool Reader::isBlind(const Frame& frame, TermId id) const {
  const auto isAnywhere = [&](TermId index) { return frame.slots[index.index].coordinate == kAnywhere; };
  return probing_ || std::ranges::count(frame.context, kAnywhere) > 0 ||
         std::ranges::any_of(frame.slots[id.index].free, isAnywhere);
}

Reader::Variable Reader::valueOf(Frame& frame, TermId id, const Term& model) {
  const Term& term = frame.graph.terms[id];
  if (isResident(term) && term.shape.size() == model.shape.size()) {
    if (term.form == TermForm::Carried) return frame.slots[id.index].variables.at(0);
    if (term.form == TermForm::Final) return execute(frame, term.operands[0])[term.number];
    if (term.form == TermForm::Store) return execute(frame, id)[0];
  }
  Variable variable;
  for (const TermId size : model.shape)
    variable.shape.push_back(static_cast<int64_t>(std::max<Number>(at(frame, size).estimate.real.high, 0)));
  const auto all = [](const Estimate& value) { return Contents([value](int64_t) { return value; }); };
  if (term.form == TermForm::Blank || term.inPlace) {
    variable.contents = all(anything(kindOf(term.kind)));
    if (term.inPlace && !probing_) {
      variable.contents = Contents(
          [this, input = term.number](int64_t offset) { return stored(input, starts_[input] + offset, INT64_MAX); });
    }
    return variable;
  }
  const bool blind = isBlind(frame, id);
  const auto elements = std::make_shared<std::vector<Estimate>>();
  Sizes place;
  const Visit read = [&](bool real) {
    const Reading& value = at(frame, id, place);
    if (real) elements->push_back(value.estimate);
    return value.faults;
  };
  variable.faults = sweep(variable.shape, place, read, 0, probing_ || !blind);
  variable.contents =
      blind ? all(anything(kindOf(term.kind))) : Contents([elements](int64_t offset) { return (*elements)[offset]; });
  return variable;
}

// The result of a Store, or those of a Loop. They last until the statement is run again.
const std::vector<Reader::Variable>& Reader::execute(Frame& frame, TermId id) {
  Slot& slot = frame.slots[id.index];
  Sizes key = frame.context;
  for (const TermId index : slot.free) key.push_back(frame.slots[index.index].coordinate);
  key.push_back(static_cast<int64_t>(epoch_));
  if (slot.executed == key) return slot.variables;
  spend(1);
  deeper([&] {
    const Term& term = frame.graph.terms[id];
    slot.variables = term.form == TermForm::Loop ? runLoop(frame, id) : std::vector{runStore(frame, id)};
  });
  slot.executed = std::move(key);
  return slot.variables;
}

Reader::Variable Reader::runStore(Frame& frame, TermId id) {
  const Term& store = frame.graph.terms[id];
  Variable variable = valueOf(frame, store.operands[0], store);
  const bool blind = isBlind(frame, id);
  const Reading guard = at(frame, store.operands[1]);
  const Range holds = guard.truth();
  const Visit setElement = [&](bool real) {
    const Reading value = at(frame, store.operands[2]);
    Sizes place;
    Risk faults = pick(frame, placeOf(store), store.shape, nameOf(frame, id), place, [&](bool certain) {
      const int64_t offset = real && !blind ? offsetIn(variable.shape, place) : -1;
      if (offset < 0) return Risk{};
      Estimate result = value.estimate;
      if (store.adds) result = apply(Operator::Add, kindOf(store.kind), std::array{variable.contents[offset], result});
      if (!certain || !holds.isPoint()) result.include(variable.contents[offset]);
      variable.contents.set(offset, result);
      return Risk{};
    });
    faults.add(value.faults);
    return faults;
  };
  variable.faults.add(guard.faults);
  if (holds.mayBeTrue())
    variable.faults.add(loop(frame, boundIndexes(store), probing_ || !blind, setElement), holds.isPoint());
  return variable;
}

// Takes the step `number`. Returns whether the loop then ends.
Range Reader::takeStep(Frame& frame, const Term& loop, int64_t number, std::vector<Variable>& variables, Risk& faults) {
  // Each step that is ever taken has a coordinate of its own, so that nothing is kept from another.
  Slot& counter = frame.slots[loop.operands[0].index];
  counter.coordinate = ++stepsTaken_;
  counter.step = number;
  for (size_t i = 0; i < variables.size(); ++i) {
    variables[i].faults = {};
    frame.slots[carriedOf(loop, i).index].variables = {variables[i]};
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    variables[i] = valueOf(frame, nextOf(loop, i), frame.graph.terms[carriedOf(loop, i)]);
    faults.add(variables[i].faults);
  }
  // Where a gradient has no room for a step, it fails though its forward op does not.
  const Term& condition = frame.graph.terms[loop.operands[1]];
  const bool needsRoom = condition.form == TermForm::Provided && !manner_.checks && !probing_;
  if (needsRoom && at(frame, condition.operands[1]).truth().mayBeFalse()) throw Undecided{};
  const Reading& stop = at(frame, loop.operands[1]);
  faults.add(stop.faults);
  return stop.truth();
}

std::vector<Reader::Variable> Reader::runLoop(Frame& frame, TermId id) {
  const Term& loop = frame.graph.terms[id];
  const Reading extent = sizeAt(frame, frame.graph.terms[loop.operands[0]].operands[0]);
  const Range& length = extent.estimate.real;
  const bool blind = isBlind(frame, id);
  Risk faults = extent.faults;
  std::vector<Variable> variables;
  for (uint32_t i = 0; i < variableCount(loop); ++i) {
    const Term& carried = frame.graph.terms[carriedOf(loop, i)];
    faults.add(variables.emplace_back(valueOf(frame, carried.operands[1], carried)).faults);
    if (blind) variables.back().contents = Contents([any = anything(kindOf(carried.kind))](int64_t) { return any; });
  }
  const Term& condition = frame.graph.terms[loop.operands[1]];
  const bool mayStop = condition.form != TermForm::Constant || condition.bits.real != 0;
  const int64_t count = length.isPoint() ? std::max<int64_t>(static_cast<int64_t>(length.low), 0) : 0;
  if (!blind && !length.isPoint()) throw Undecided{};
  if (!blind && !mayStop && count > steps_) throw Undecided{};

  // A probe takes the first step and the last, each with any values in the variables.
  for (int64_t step = 0; step < count && (probing_ || !blind);
       step = blind ? std::max(step + 1, count - 1) : step + 1) {
    spend(1);
    Risk own;
    std::vector<Variable> unknown = blind ? variables : std::vector<Variable>{};
    const Range stops = takeStep(frame, loop, step, blind ? unknown : variables, own);
    // A fault of a step never counts where the loop's results have no element.
    faults.add({.ordinary = own.any()}, !blind || !mayStop);
    if (!stops.mayBeTrue()) continue;
    if (!blind && stops.mayBeFalse() && faults.any() != Chance::Sure) throw Undecided{};
    break;
  }
  for (Variable& variable : variables) variable.faults = faults;
  return variables;
}

}  // namespace opc::testing::reference

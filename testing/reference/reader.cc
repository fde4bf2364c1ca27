#include "testing/reference/reader.h"

#include <fmt/format.h>

#include <array>
#include <bit>

#include "graph/domains.h"
#include "graph/tapes.h"
#include "signature/gradient.h"
#include "testing/reference/floats.h"
#include "testing/reference/operations.h"

namespace opc::testing::reference {
namespace {

using enum Operator;
constexpr std::string_view kAnyText = "...";

Estimate estimateOf(Number value) { return {Range::of(value)}; }

Estimate estimateOf(const AttrValue& attribute, Kind kind) {
  if (const auto* truth = std::get_if<bool>(&attribute.value)) return estimateOf(*truth ? 1 : 0);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) return decode(kind, {encode(kind, *integer)});
  if (const auto* real = std::get_if<double>(&attribute.value)) return estimateOf(*real);
  const auto number = std::get<std::complex<double>>(attribute.value);
  return {Range::of(number.real()), Range::of(number.imag())};
}

Range isOutside(const Range& x, Number lowest, Number highest) {
  return Range::truth(x.high >= lowest && x.low <= highest, x.low < lowest || x.high > highest);
}

}  // namespace

void Risk::add(const Risk& other, bool certain) {
  for (const auto sort : {&Risk::ordinary, &Risk::structural, &Risk::wrapped})
    this->*sort = std::max(this->*sort, std::min(other.*sort, certain ? Chance::Sure : Chance::Maybe));
}

void Reading::include(const Reading& other, bool certain) {
  estimate.include(other.estimate);
  faults.add(other.faults, certain);
  unrounded.include(other.unrounded);
  if (other.roundedTo != Kind::Invalid) roundedTo = other.roundedTo;
}

// After a fault a kernel may go on with any value, and meet a fault on either side.
Range Reading::truth() const { return faults.any() == Chance::Sure ? Range::truth(true, true) : estimate.real; }

Estimate Reading::addend(Kind kind) const {
  Estimate either = estimate;
  if (roundedTo == kind) either.real.include(unrounded);
  return either;
}

Reader::Reader(const Graph& graph, const Signature& signature, Manner manner)
    : graph_(graph),
      signature_(signature),
      manner_(manner),
      parts_(graph.inputs.size()),
      sights_(findSights(graph, signature)) {
  enter(graph, nullptr, nullptr);
}

Reader::Frame& Reader::enter(const Graph& graph, Frame* caller, const Term* call) {
  Frame& frame = frames_.emplace_back(Frame{graph, caller, call, {}, std::vector<Slot>(graph.terms.size())});
  for (uint32_t id = 0; id < graph.terms.size(); ++id) {
    const Term& term = graph.terms[{id}];
    Slot& slot = frame.slots[id];
    slot.uniform =
        term.shape.empty() && !counts(term) && term.form != TermForm::Position && term.form != TermForm::Total;
    slot.loopsOnData = term.form == TermForm::Call && !graph.calls[term.number].callee->outputs.empty();
    std::set<TermId> free;
    for (const TermIds* parts : {&term.operands, &term.shape}) {
      for (const TermId part : *parts) {
        if (!part) continue;
        const Slot& other = frame.slots[part.index];
        free.insert(other.free.begin(), other.free.end());
        slot.uniform = slot.uniform && other.uniform;
        slot.loopsOnData = slot.loopsOnData || other.loopsOnData || (term.form == TermForm::Index && !other.uniform);
      }
    }
    if (counts(term)) free.insert({id});
    if (term.form == TermForm::Loop) free.erase(term.operands[0]);
    for (const TermId index : boundIndexes(term)) free.erase(index);
    slot.free.assign(free.begin(), free.end());
    if (term.form == TermForm::Input && slot.uniform) {
      const TermId passed = caller == nullptr ? TermId{} : call->operands.at(term.number);
      slot.uniform = passed ? caller->slots[passed.index].uniform
                            : caller != nullptr || !isBatched(signature_.inputs[term.number]);
    }
    if (isByHost(term) && term.shape.empty()) slot.uniform = true;
    if (term.form == TermForm::Size && caller != nullptr) {
      const TermId passed = caller->graph.calls[call->number].sizes.at(term.number);
      slot.uniform = !passed || caller->slots[passed.index].uniform;
    }
    slot.tabled = term.form == TermForm::Reduce || term.form == TermForm::Scatter || takesRow(term);
    if (term.form == TermForm::Subscript) frame.slots[term.operands[0].index].tabled = true;
  }
  return frame;
}

Kind Reader::kindOf(Kind declared) const {
  return manner_.inFloat64 && is(declared, kFloat) ? Kind::Float64 : storedKind(declared);
}

void Reader::spend(int64_t steps) {
  if (steps > steps_) throw Undecided{};
  steps_ -= steps;
}

// A callee's own names may give way to its caller's.
std::string_view Reader::nameOf(const Frame& frame, TermId id) {
  return frame.caller != nullptr || frame.graph.terms[id].name.empty() ? kAnyText : frame.graph.terms[id].name;
}

// In place of a huge index, a kernel may say that it overflows.
std::string Reader::shown(const Range& integer) {
  return integer.isPoint() && integer.magnitude() < 0x1p40 ? fmt::to_string(static_cast<int64_t>(integer.low))
                                                           : std::string(kAnyText);
}

Chance Reader::fault(const Range& failed, const std::function<Message()>& message) {
  if (!manner_.checks || !failed.mayBeTrue()) return Chance::No;
  if (messages_.size() <= kMostMessages) messages_.insert(message());
  probeFailed_ = probeFailed_ || !failed.mayBeFalse();
  return failed.mayBeFalse() ? Chance::Maybe : Chance::Sure;
}

Chance Reader::checkIndex(const Range& index, Number size, size_t dimension, std::string_view name) {
  return fault(isOutside(index, 0, size - 1), [&] {
    return fmt::format("index {} is out of range for dimension {} of {}, whose size is {}", shown(index), dimension,
                       name, shown(Range::of(size)));
  });
}

Reading Reader::sizeAt(Frame& frame, TermId id) {
  Reading value = at(frame, id);
  Risk& faults = value.faults;
  if (frame.slots[id.index].uniform)
    faults.structural = std::max({faults.structural, faults.wrapped, std::min(faults.ordinary, Chance::Maybe)});
  faults.wrapped = Chance::No;
  return value;
}

Risk Reader::checkSize(Frame& frame, TermId size) {
  Reading value = sizeAt(frame, size);
  const Range& x = value.estimate.real;
  if (x.isPoint()) longestLoop_ = std::max(longestLoop_, x.low);
  value.faults.add({.structural = fault(isOutside(x, 0, kInfinity), [&] {
                      return fmt::format("a size of ... is {}, which is negative", shown(x));
                    })});
  return value.faults;
}

Risk Reader::repeat(const Range& extent, int64_t& coordinate, bool real, const Visit& visit) {
  const int64_t outer = coordinate;
  if (real && !probing_ && !extent.isPoint()) throw Undecided{};
  const int64_t count = real && extent.isPoint() ? std::max<int64_t>(static_cast<int64_t>(extent.low), 0) : 0;
  if (!probing_) spend(count);
  Risk faults;
  int64_t halfway = steps_;
  for (int64_t done = 0; done < count; done = probing_ ? std::max(done + 1, count - 1) : done + 1) {
    // It gives up as soon as the rest would take too many steps at the latest pace, not only when they have run out.
    if (!probing_ && std::has_single_bit(static_cast<uint64_t>(done))) {
      if (done >= 8 && (halfway - steps_) / (done / 2) > steps_ / (count - done)) throw Undecided{};
      halfway = steps_;
    }
    coordinate = done;
    faults.add(visit(true));
  }
  if (manner_.checks && (count == 0 || probing_)) {
    coordinate = kAnywhere;
    faults.add({.structural = visit(false).structural});
  }
  coordinate = outer;
  return faults;
}

Risk Reader::sweep(const Sizes& shape, Sizes& place, const Visit& visit, size_t d, bool real) {
  if (d == shape.size()) return visit(real);
  place.reserve(place.size() + shape.size() - d);
  const Risk faults = repeat(Range::of(shape[d]), place.emplace_back(), real,
                             [&](bool inner) { return sweep(shape, place, visit, d + 1, inner); });
  place.pop_back();
  return faults;
}

Risk Reader::loop(Frame& frame, std::span<const TermId> indexes, bool real, const Visit& visit) {
  if (indexes.empty()) return visit(real);
  Reading extent = sizeAt(frame, frame.graph.terms[indexes[0]].operands[0]);
  if (extent.estimate.real.isPoint()) longestLoop_ = std::max(longestLoop_, extent.estimate.real.low);
  extent.faults.add(repeat(extent.estimate.real, frame.slots[indexes[0].index].coordinate, real,
                           [&](bool inner) { return loop(frame, indexes.subspan(1), inner, visit); }));
  return extent.faults;
}

Risk Reader::pick(Frame& frame, std::span<const TermId> indices, const TermIds& shape, std::string_view name,
                  Sizes& place, const Visit& visit, bool certain) {
  const size_t d = place.size();
  if (d == indices.size()) return visit(certain);
  if (const Term& plain = frame.graph.terms[indices[d]];
      plain.form == TermForm::Index && plain.operands[0] == shape[d]) {
    place.push_back(frame.slots[indices[d].index].coordinate);
    const Risk faults = pick(frame, indices, shape, name, place, visit, certain);
    place.pop_back();
    return faults;
  }
  Reading index = at(frame, indices[d]);
  Range picked = index.estimate.real;
  // A gradient reads past the end of an array where it masks the result, or to invert a subscript.
  if (manner_.checks || !picked.isPoint()) {
    const Number size = at(frame, shape[d]).estimate.real.high;
    index.faults.add({checkIndex(picked, size, d, name)});
    const Number last = std::max<Number>(size - 1, 0);
    const bool blind = !picked.isPoint() && (probing_ || std::ranges::any_of(frame.slots[indices[d].index].key,
                                                                             [](int64_t i) { return i == kAnywhere; }));
    picked =
        blind ? Range::of(kAnywhere) : Range{std::clamp(picked.low, 0.0L, last), std::clamp(picked.high, 0.0L, last)};
  }
  const auto others = static_cast<int64_t>(picked.high - picked.low);
  spend(others);
  for (int64_t i = 0; i <= others; ++i) {
    place.push_back(static_cast<int64_t>(picked.low) + i);
    index.faults.add(pick(frame, indices, shape, name, place, visit, certain && others == 0), others == 0);
    place.pop_back();
  }
  return index.faults;
}

const Reading& Reader::at(Frame& frame, TermId id, Axes axes) {
  const Term& term = frame.graph.terms[id];
  Slot& slot = frame.slots[id.index];
  key_.assign(frame.context.begin(), slot.uniform ? frame.context.begin() : frame.context.end());
  for (const TermId index : slot.free) key_.push_back(frame.slots[index.index].coordinate);
  key_.insert(key_.end(), axes.end() - std::ssize(term.shape), axes.end());
  if (slot.epoch == epoch_ && std::ranges::equal(slot.key, key_, std::equal_to<>())) return slot.value;
  if (slot.epoch != epoch_) slot.table.clear();
  slot.epoch = epoch_;
  slot.key = key_;
  if (const auto found = slot.table.find(key_); found != slot.table.end()) return slot.value = found->second;

  if (term.form != TermForm::Index && term.form != TermForm::Build) spend(1);
  const bool blind = std::ranges::count(key_, kAnywhere) > 0;
  deeper([&] { slot.value = compute(frame, id, blind); });
  if (blind) slot.value.estimate = anything(kindOf(term.kind));
  if (!slot.uniform) slot.value.faults.wrapped = Chance::No;
  const Range& number = slot.value.estimate.real;
  if (probing_ && slot.uniform && is(term.kind, kReal) && number.isFinite()) clues_.push_back(number.low);
  if (slot.tabled) slot.table.emplace(slot.key, slot.value);
  return slot.value;
}

Reading Reader::compute(Frame& frame, TermId id, bool blind) {
  const Term& term = frame.graph.terms[id];
  const Slot& slot = frame.slots[id.index];
  const Axes axes = Axes(slot.key).last(term.shape.size());
  if (isResident(term)) return element(frame, id, axes);
  switch (term.form) {
    case TermForm::Constant:
      return {decode(storedKind(term.kind), term.bits)};
    case TermForm::Input:
    case TermForm::Attribute:
    case TermForm::Size:
      return argument(frame, term, id);
    case TermForm::Table: {  // the Build around it has one value for each coordinate
      const Number index = at(frame, term.operands[0]).estimate.real.low;
      const bool exists = index >= 0 && index < static_cast<Number>(term.table->size());
      return {decode(storedKind(term.kind), exists ? (*term.table)[static_cast<size_t>(index)] : constant::Bits{})};
    }
    case TermForm::Require:
      return required(frame, id);
    case TermForm::Provided: {
      if (isByHost(term) && !onHost_) return byHost(term.operands[0], axes);
      Risk faults;
      for (size_t i = 1; manner_.checks && i < term.operands.size(); ++i)
        faults.add(at(frame, term.operands[i]).faults);
      Reading value = at(frame, term.operands[0], axes);
      value.faults.add(faults);
      return value;
    }
    case TermForm::Index:
      return {estimateOf(slot.coordinate)};
    case TermForm::Step:
      return {estimateOf(slot.step)};
    case TermForm::Position:
      return {probing_ ? anything(term.kind) : estimateOf(position_)};
    case TermForm::Total:
      return totalAt(id, axes);
    case TermForm::Blank:
      return {anything(kindOf(term.kind))};
    case TermForm::Apply:
      return term.op == LogicalAnd || term.op == LogicalOr ? choose(frame, term, axes) : applied(frame, id, axes);
    case TermForm::Select:
      return choose(frame, term, axes);
    case TermForm::Convert:
    case TermForm::Fit:
    case TermForm::Bitcast:
      return converted(frame, term, axes);
    case TermForm::Subscript:
      return subscript(frame, id, axes);
    case TermForm::Build: {
      Sizes outer;
      Risk faults;
      for (const TermId index : boundIndexes(term)) {
        outer.push_back(std::exchange(frame.slots[index.index].coordinate, axes[outer.size()]));
        if (manner_.checks) faults.add(checkSize(frame, frame.graph.terms[index].operands[0]));
      }
      Reading element = at(frame, term.operands[0], axes);
      for (size_t d = 0; d < outer.size(); ++d) frame.slots[boundIndexes(term)[d].index].coordinate = outer[d];
      element.faults.add(faults);
      return element;
    }
    case TermForm::Reduce:
      return reduction(frame, term, blind);
    case TermForm::Scan:
    case TermForm::Order:
      return alongRow(frame, id, blind);
    case TermForm::Result:
      return result(frame, term, slot.key);
    case TermForm::Extent: {
      const Range counts = at(frame, term.operands[1]).estimate.real;
      Reading extent = counts.mayBeTrue() ? at(frame, term.operands[0]) : Reading{};
      if (counts.mayBeFalse()) extent.estimate.include(estimateOf(0));
      return extent;
    }
    case TermForm::Scatter: {  // all of its elements go into the table at once
      Sizes shape;
      for (const TermId size : term.shape) shape.push_back(static_cast<int64_t>(at(frame, size).estimate.real.high));
      std::map<Sizes, std::vector<Contribution>> addends;
      scatter(frame, term, [&](const Sizes& place, const Contribution& addend) { addends[place].push_back(addend); });
      Sizes key(slot.key.begin(), slot.key.end() - std::ssize(axes));
      sweep(shape, key, [&](bool) {
        const Sizes place(key.end() - std::ssize(axes), key.end());
        frame.slots[id.index].table[key] = {reduce(Reduction::Sum, kindOf(term.kind), addends[place])};
        return Risk{};
      });
      return slot.table.contains(slot.key) ? slot.table.at(slot.key) : Reading{estimateOf(0)};
    }
    default:
      return at(frame, term.operands[0], axes);
  }
}

void Reader::scatter(Frame& frame, const Term& term, const Add& add) {
  for (const TermId id : term.operands) {
    const Term& part = frame.graph.terms[id];
    Sizes place;
    const Visit addHere = [&](bool certain) {
      add(place, {at(frame, part.operands[0]).estimate, 0, certain});
      return Risk{};
    };
    const auto indices = std::span(part.operands).subspan(1, part.number);
    loop(frame, boundIndexes(part), true, [&](bool) { return pick(frame, indices, term.shape, {}, place, addHere); });
  }
}

int64_t Reader::offsetOf(size_t tensor, Axes place) const {
  int64_t offset = 0;
  for (size_t d = 0; d < place.size(); ++d) {
    if (place[d] < 0 || place[d] >= shapes_[tensor][d]) return -1;
    offset = offset * shapes_[tensor][d] + place[d];
  }
  return starts_[tensor] + offset;
}

Estimate Reader::stored(uint32_t input, int64_t offset, int64_t time) const {
  const auto next = time > 0 ? written_.lower_bound({input, offset, time}) : written_.end();
  if (time > 0 && next != written_.lower_bound({input, offset, 0})) return std::prev(next)->second;
  return decode(kindOf(graph_.inputs[input].kind), arguments_->inputs[input].elements.at(offset));
}

Estimate Reader::load(const Term& input, Sight sight, Axes place) const {
  if (onHost_ && !place.empty()) {
    const std::vector<constant::Bits>& elements = arguments_->inputs[input.number].elements;
    return decode(kindOf(input.kind), static_cast<size_t>(place[0]) < elements.size() ? elements[place[0]] : kPadding);
  }
  const bool isData = !place.empty() || isBatched(signature_.inputs[input.number]);
  if (probing_ && isData) return anything(kindOf(input.kind));
  const int64_t offset = isData ? offsetOf(input.number, place) : 0;
  if (offset < 0) return estimateOf(0);
  if (sight > Sight::Unclear)
    return stored(input.number, offset, time_ + (sight == Sight::EarlierStatements ? input.updatesBefore : 0));
  Estimate value = stored(input.number, offset, 0);
  for (const Sizes& part : parts_[input.number]) {
    if (sight == Sight::AtCall || !std::equal(part.begin(), part.end(), place.begin())) continue;
    value.include(stored(input.number, offset, time_));
    value.include(stored(input.number, offset, time_ + input.updatesBefore));
  }
  return value;
}

Reading Reader::argument(Frame& frame, const Term& term, TermId id) {
  const Sizes& key = frame.slots[id.index].key;
  if (frame.caller != nullptr) {
    const Graph::Call& call = frame.caller->graph.calls[frame.call->number];
    const TermIds& passed = term.form == TermForm::Input  ? frame.call->operands
                            : term.form == TermForm::Size ? call.sizes
                                                          : call.attributes;
    const TermId whole = passed.at(term.number);
    const TermIds& shape = frame.caller->graph.terms[whole].shape;
    if (term.form != TermForm::Attribute || shape.empty()) return at(*frame.caller, whole, key);
    const Reading length = at(*frame.caller, shape[0]);
    if (term.operands.empty()) return length;
    Reading index = at(frame, term.operands[0]);
    const Chance outside = checkIndex(index.estimate.real, length.estimate.real.high, 0, kAnyText);
    index.faults.add({outside});
    if (outside != Chance::No || !index.estimate.real.isPoint()) return {anything(kindOf(term.kind)), index.faults};
    const auto position = static_cast<int64_t>(index.estimate.real.low);
    Reading item = at(*frame.caller, whole, {&position, 1});
    item.faults.add(index.faults);
    return item;
  }
  if (term.form == TermForm::Input) return {load(term, sights_[id.index], Axes(key).last(term.shape.size()))};
  if (isRoom(term)) return {estimateOf(int64_t{1} << 32)};  // a tape takes memory here only where it is set
  if (term.form == TermForm::Size) return {estimateOf(arguments_->sizes[term.number])};
  const AttrValue& value =
      arguments_->attributes.at(term.number).value();  // NOLINT(bugprone-unchecked-optional-access)
  if (std::holds_alternative<std::string>(value.value)) {
    const auto allowed = signature_.attributes[term.number].allowed.value_or(std::vector<AttrValue>{});
    return {estimateOf(std::ranges::find_if(allowed, [&](auto& each) { return sameValue(each, value); }) -
                       allowed.begin())};
  }
  const auto* list = std::get_if<AttrValue::List>(&value.value);
  if (list == nullptr) return {estimateOf(value, kindOf(term.kind))};
  const auto length = static_cast<Number>(list->size());
  if (term.operands.empty()) return {estimateOf(length)};
  Reading item = at(frame, term.operands[0]);
  const Range index = item.estimate.real;
  item.faults.add({checkIndex(index, length, 0, signature_.attributes[term.number].name)});
  if (!index.isPoint()) return {anything(kindOf(term.kind)), item.faults};
  const bool exists = index.low >= 0 && index.low < length;
  return {exists ? estimateOf((*list)[static_cast<size_t>(index.low)], kindOf(term.kind)) : estimateOf(0), item.faults};
}

Reading Reader::byHost(TermId id, Axes axes) {
  constexpr int64_t kMostSteps = 1 << 16;
  if (hostFrame_ == nullptr) hostFrame_ = &enter(graph_, nullptr, nullptr);
  const bool probing = std::exchange(probing_, false);
  const auto [steps, depth] = std::pair(std::exchange(steps_, kMostSteps), depth_);
  onHost_ = true;
  std::optional<Reading> value;
  try {
    value = at(*hostFrame_, id, axes);
  } catch (const Undecided&) {
    depth_ = depth;
    ++epoch_;
  }
  onHost_ = false;
  probing_ = probing;
  steps_ = steps;
  if (!value && !probing) throw Undecided{};
  return value.value_or(Reading{anything(kindOf(graph_.terms[id].kind)), {.structural = Chance::Maybe}});
}

// The host takes the elements in order, and no partial result may overflow.
Chance Reader::overflowsByHost(Reduction reduction, std::span<const Contribution> elements) {
  const Operator op = reduction == Reduction::Sum ? Operator::Add : Mul;
  Number total = op == Operator::Add ? 0 : 1;
  for (const Contribution& each : elements) {
    const Number x = each.value.real.low;
    if (!each.value.real.isPoint()) break;
    if (overflows(op, total, x)) return fault(Range::of(1), [] { return "a size overflows int64"; });
    total = op == Operator::Add ? total + x : total * x;
  }
  return Chance::No;
}

Reading Reader::result(Frame& frame, const Term& term, const Sizes& key) {
  const Term& site = frame.graph.terms[term.operands[0]];
  const Graph::Call& call = frame.graph.calls[site.number];
  Frame*& callee = frame.slots[term.operands[0].index].callee;
  if (callee == nullptr) callee = &enter(*call.callee, &frame, &site);
  callee->context.assign(key.begin(), key.end() - (std::ssize(term.shape) - std::ssize(call.batch)));
  Reading value = at(*callee, call.callee->results[term.number], key);
  for (const TermId size : call.batch) value.faults.add(checkSize(frame, size));
  for (const Graph::Requirement& each : call.callee->requirements) {
    const Reading holds = sizeAt(*callee, each.condition);
    value.faults.add(holds.faults);
    value.faults.add({.structural = fault(isOutside(holds.estimate.real, 1, 1),
                                          [&] { return fmt::format("in {}: {}", call.callee->name, each.message); })});
  }
  return value;
}

// One that depends on no Index counts even if the array that carries it has no element. A kernel may find that others
// do not depend on theirs.
Reading Reader::required(Frame& frame, TermId id) {
  const Term& term = frame.graph.terms[id];
  Reading holds = sizeAt(frame, term.operands[0]);
  const Chance fails = fault(isOutside(holds.truth(), 1, 1), [&] {
    std::string text = frame.graph.messages[term.number];
    for (size_t at = 0; (at = text.find("{}", at)) != std::string::npos;) text.replace(at, 2, kAnyText);
    return text;
  });
  const Slot& slot = frame.slots[id.index];
  const bool whole = slot.uniform || (slot.free.empty() && frame.caller == nullptr);
  holds.faults.add({.ordinary = fails, .structural = whole ? fails : std::min(fails, Chance::Maybe)});
  return holds;
}

// a && b is select(a, b, false), and a || b is select(a, true, b).
Reading Reader::choose(Frame& frame, const Term& term, Axes axes) {
  const Reading& condition = at(frame, term.operands[0], axes);
  const Range truth = condition.truth();
  const bool logical = term.form == TermForm::Apply;
  Reading value{.faults = condition.faults};
  for (const bool side : {true, false}) {
    if (!(side ? truth.mayBeTrue() : truth.mayBeFalse())) continue;
    const bool settled = logical && side == (term.op == LogicalOr);
    value.include(settled ? Reading{estimateOf(side ? 1 : 0)} : at(frame, term.operands[logical || side ? 1 : 2], axes),
                  truth.isPoint());
  }
  return value;
}

Reading Reader::applied(Frame& frame, TermId id, Axes axes) {
  const Term& term = frame.graph.terms[id];
  const Kind kind = kindOf(frame.graph.terms[term.operands[0]].kind);
  std::array<Estimate, 3> all;
  const auto operands = std::span(all).first(term.operands.size());
  Reading value;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Reading& operand = at(frame, term.operands[i], axes);
    if (term.op == Plus || onlySteersGradient(term.op)) return operand;
    operands[i] = operand.estimate;
    value.faults.add(operand.faults);
  }
  const Range& a = operands.front().real;
  const Range& b = operands.back().real;
  Range& result = (value.estimate = apply(term.op, kind, operands)).real;
  if (is(kind, kFloat) && is(term.kind, kFloat)) {
    if (manner_.loose) result = allowStableForms(term.op, kind, operands, result);
    if (rounds(term.op)) largestRounded_ = std::max(largestRounded_, a.magnitude());
    if (term.op == Fmod) largestRounded_ = std::max(largestRounded_, a.magnitude() / b.magnitude());
    if (term.op == Mul) value.unrounded = unroundedProduct(value.roundedTo = kind, a, b);
  } else if (is(kind, kInteger) && (term.op == Div || term.op == Rem)) {
    value.faults.add({fault(compare(Eq, b, Range::of(0)), [&] {
      return fmt::format("integer division by zero: {} is 0", nameOf(frame, term.operands[1]));
    })});
  } else if (isShift(term.op)) {
    value.faults.add({fault(isOutside(b, 0, kInfinity), [&] {
      return fmt::format("negative shift count: {} is {}", nameOf(frame, term.operands[1]), shown(b));
    })});
  } else if (term.op == IntegerPow) {
    value.faults.add({fault(isOutside(b, 0, kInfinity), [&] {
      return fmt::format("negative exponent of an integer: {} is {}", nameOf(frame, term.operands[1]), shown(b));
    })});
  }
  if (kind == Kind::Int64 && (frame.slots[id.index].uniform || onHost_) && a.isPoint() && b.isPoint()) {
    const Chance wraps =
        fault(Range::of(overflows(term.op, a.low, b.low) ? 1 : 0), [] { return "a size overflows int64"; });
    value.faults.add(onHost_ ? Risk{wraps} : Risk{.wrapped = wraps});
  }
  return value;
}

Reading Reader::converted(Frame& frame, const Term& term, Axes axes) {
  const Kind declared = storedKind(frame.graph.terms[term.operands[0]].kind);
  const Kind from = kindOf(declared);
  const Kind to = kindOf(term.kind);
  Reading value = at(frame, term.operands[0], axes);
  const Estimate x = value.estimate;
  if (term.form == TermForm::Bitcast) {  // it sees the declared kinds, even in float64
    const Kind cast = storedKind(term.kind);
    return {convert(to, cast, bitcast(cast, declared, convert(declared, from, x))), value.faults};
  }
  value.estimate = convert(to, from, x);
  if (is(from, kFloat) && is(to, kInteger)) largestRounded_ = std::max(largestRounded_, x.real.magnitude());
  if (!is(to, kFloat)) value.roundedTo = Kind::Invalid;
  if (is(to, kNarrow) && is(to, kFloat) && value.roundedTo != to)
    value = {value.estimate, value.faults, roundTo(wide(to), x.real), to};
  if (term.form != TermForm::Fit) return value;
  value.faults.add({fault(misfits(to, x, value.estimate), [&] {
    return fmt::format("{} does not fit {}", is(from, kInteger) ? shown(x.real) : "", name(to));
  })});
  return value;
}

Reading Reader::subscript(Frame& frame, TermId id, Axes axes) {
  const Term& term = frame.graph.terms[id];
  const Term& array = frame.graph.terms[term.operands[0]];
  const auto indices = std::span(term.operands).subspan(1);
  const bool direct = array.form == TermForm::Input && !array.inPlace && frame.caller == nullptr;
  Sizes place;
  // A kernel may store the whole array, so a loop in any of its elements can make the call too long.
  const Slot& whole = frame.slots[term.operands[0].index];
  if (whole.loopsOnData && whole.epoch != epoch_ && frame.graph.terms[indices[0]].form != TermForm::Index) {
    Sizes shape;
    for (const TermId size : array.shape) shape.push_back(static_cast<int64_t>(at(frame, size).estimate.real.high));
    sweep(shape, place, [&](bool) { return at(frame, term.operands[0], place).faults; });
  }
  Reading value;
  place.reserve(array.shape.size());
  value.faults = pick(frame, indices, array.shape, nameOf(frame, term.operands[0]), place, [&](bool) {
    place.insert(place.end(), axes.begin(), axes.end());
    const Reading* element = direct ? nullptr : &at(frame, term.operands[0], place);
    direct ? value.estimate.include(load(array, sights_[id.index], place)) : value.include(*element, true);
    place.resize(indices.size());
    return direct ? Risk{} : element->faults;
  });
  return value;
}

Reading Reader::reduction(Frame& frame, const Term& term, bool blind) {
  const Kind kind = kindOf(frame.graph.terms[term.operands[0]].kind);
  const bool adds = term.reduction == Reduction::Sum || term.reduction == Reduction::Mean;
  std::vector<Contribution> elements;
  int64_t position = 0;
  Risk faults = loop(frame, boundIndexes(term), !blind, [&](bool real) {
    const Reading& filter = at(frame, term.operands[1]);
    Risk own = filter.faults;
    if (const Range passes = filter.truth(); passes.mayBeTrue()) {
      const Reading& element = at(frame, term.operands[0]);
      own.add(element.faults, passes.isPoint());
      if (real) elements.push_back({adds ? element.addend(kind) : element.estimate, position, passes.isPoint()});
    }
    position += real ? 1 : 0;
    return own;
  });
  const Estimate estimate = probing_ ? anything(kindOf(term.kind)) : reduce(term.reduction, kind, elements);
  if (onHost_ && kind == Kind::Int64 && (term.reduction == Reduction::Sum || term.reduction == Reduction::Prod))
    faults.add({overflowsByHost(term.reduction, elements)});
  if (!info(term.reduction).givesIndex) return {estimate, faults};
  const bool empty = std::ranges::any_of(boundIndexes(term), [&](TermId index) {
    const TermId extent = frame.graph.terms[index].operands[0];
    return frame.slots[extent.index].uniform && at(frame, extent).estimate.real.high <= 0;
  });
  faults.add({fault(empty ? Range::of(1) : isOutside(estimate.real, 0, kInfinity),
                    [&] { return fmt::format("{} of nothing", info(term.reduction).spelling); })});
  return {estimate, faults};
}

}  // namespace opc::testing::reference

#include "lower/size_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <set>

#include "ir/integer.h"
#include "lower/sites.h"
#include "support/limits.h"
#include "support/mapped.h"
#include "types/reduction_step.h"

namespace opc::lower {
namespace {

using enum Operator;

// Whether its word is its value, or for a uint64 has its bits.
bool isPlainInteger(Kind kind) { return is(kind, kBoolean) || (is(kind, kInteger) && !is(kind, kNarrow)); }
bool isOrderedAsWord(Kind kind) { return isPlainInteger(kind) && kind != Kind::Uint64; }

}  // namespace

ir::SizeId SizeBuilder::add(ir::SizeNode node) {
  const Id id{nodes_.size()};
  Facts facts{{}, 1, node.form != Form::Unknown};
  std::vector<int64_t> key = {static_cast<int64_t>(node.form), static_cast<int64_t>(node.kind),
                              static_cast<int64_t>(node.op), node.form == Form::Index ? id.index : node.number,
                              reinterpret_cast<intptr_t>(node.table.get())};
  for (const Id operand : node.operands) {
    const Facts& own = facts_[operand.index];
    facts.free.insert(facts.free.end(), own.free.begin(), own.free.end());
    facts.depth = std::max(facts.depth, own.depth + 1);
    facts.whole = facts.whole && own.whole;
    key.push_back(operand.index);
  }
  for (const Kind kind : node.operandKinds) key.push_back(static_cast<int64_t>(kind));
  // Without these forms, the nodes that use them would be malformed.
  const bool needed = node.form == Form::Unknown || node.form == Form::Index || node.form == Form::Carried ||
                      node.form == Form::Shown || node.form >= Form::BoundList;
  if (!needed && (facts.depth > Limits::kSizeDepth || is(node.kind, kComplex))) return unknown();
  const auto [found, fresh] = added_.try_emplace({std::move(key), node.text}, id);
  if (!fresh) return found->second;
  if (node.form == Form::Index) facts.free.push_back(id);
  std::ranges::sort(facts.free);
  facts.free.erase(std::ranges::unique(facts.free).begin(), facts.free.end());
  if (node.form == Form::Fold || node.form == Form::Build) std::erase(facts.free, node.operands[0]);
  if (!facts.free.empty()) node.scope = facts.free.back();
  facts_.push_back(std::move(facts));
  return nodes_.add(std::move(node));
}

ir::SizeId SizeBuilder::select(Id condition, Id then, Id otherwise) {
  if (isConstant(condition)) return nodes_[condition].number != 0 ? then : otherwise;
  return add({.form = Form::Select, .kind = nodes_[then].kind, .operands = {condition, then, otherwise}});
}

// Of words.
ir::SizeId SizeBuilder::compare(Operator op, Id a, Id b) {
  if (op == Gt || op == Le) std::swap(a, b);
  const bool equality = op == Eq || op == Ne;
  const Id holds =
      isConstant(a) && isConstant(b)
          ? constant(equality ? nodes_[a].number == nodes_[b].number : nodes_[a].number < nodes_[b].number, Kind::Bool)
          : add({.form = Form::Arithmetic, .kind = Kind::Bool, .op = equality ? Eq : Lt, .operands = {a, b}});
  return op == Eq || op == Lt || op == Gt ? holds : apply(Not, Kind::Bool, {holds});
}

ir::SizeId SizeBuilder::apply(Operator op, Kind kind, const Ids& x) {
  const auto native = [&](Operator which, Id a, Id b) {
    return add({.form = Form::Arithmetic, .kind = kind, .op = which, .operands = {a, b}});
  };
  if (op == Plus || onlySteersGradient(op)) return x[0];
  if (op == LogicalAnd) return select(x[0], x[1], constant(0, kind));
  if (op == LogicalOr) return select(x[0], constant(1, kind), x[1]);
  if (op == Not) return select(x[0], constant(0, kind), constant(1, kind));
  if (isOrderedAsWord(kind)) {
    if (compares(op, std::partial_ordering::less)) return compare(op, x[0], x[1]);
    if (op == Min || op == Max) return native(op, x[0], x[1]);
    if (op == Clamp) return native(Min, native(Max, x[0], x[1]), x[2]);
  }
  if (kind == Kind::Int64) {
    constexpr Operator kNative[] = {Add, Sub, Mul, Div, Rem, Shl, Shr, IntegerPow};
    if (std::ranges::count(kNative, op) > 0) return native(op, x[0], x[1]);
    if (op == Neg) return native(Sub, constant(0), x[0]);
    if (op == Abs) return native(Max, x[0], apply(Neg, kind, x));
  }
  std::vector<Kind> kinds(x.size(), kind);
  if (isShift(op)) kinds[1] = nodes_[x[1]].kind == Kind::Uint64 ? Kind::Uint64 : Kind::Int64;
  if (is(kind, kComplex)) return unknown();
  return add({.form = Form::Apply, .kind = resultKind(op, kind), .op = op, .operands = x, .operandKinds = kinds});
}

ir::SizeId SizeBuilder::convert(Kind from, Kind to, Id value) {
  if (from == to) return value;
  if (is(from, kComplex)) return unknown();
  if (isPlainInteger(from) && to == Kind::Bool) return compare(Ne, value, constant(0));
  if (isPlainInteger(from) && isPlainInteger(to) &&
      (from == Kind::Bool || info(to).bits == 64 ||
       (ir::lowestInteger(to) <= ir::lowestInteger(from) && ir::highestInteger(to) >= ir::highestInteger(from)))) {
    return value;
  }
  return add({.form = Form::Convert, .kind = to, .operands = {value}, .operandKinds = {from}});
}

ir::SizeId SizeBuilder::require(Id condition, std::string text, const Ids& shown) {
  if (isConstant(condition) && nodes_[condition].number != 0) return condition;
  Ids rest;
  for (Id value : std::views::reverse(shown)) {
    const Kind kind = nodes_[value].kind;
    if (is(kind, kNarrow) && nodes_[value].form == Form::Build) {
      const Ids list = nodes_[value].operands;
      value = add({.form = Form::Build, .kind = wide(kind), .operands = {list[0], convert(kind, wide(kind), list[1])}});
    } else if (is(kind, kNarrow)) {
      value = convert(kind, wide(kind), value);
    }
    rest.insert(rest.begin(), value);
    rest = {add({.form = Form::Shown, .operands = rest})};
  }
  rest.insert(rest.begin(), condition);
  return add({.form = Form::Require, .kind = Kind::Bool, .operands = rest, .text = std::move(text)});
}

// The checks run in order.
ir::SizeId SizeBuilder::provided(Id value, const Ids& checks) {
  for (const Id check : std::views::reverse(checks)) {
    if (!isConstant(check))
      value = add({.form = Form::Provided, .kind = nodes_[value].kind, .operands = {value, check}});
  }
  return value;
}

ir::SizeId SizeBuilder::loop(Id extent, Id start, const std::function<Id(Id, Id)>& step) {
  const Id index = add({.form = Form::Index, .operands = {extent}});
  const Id carried = add({.form = Form::Carried, .kind = nodes_[start].kind, .operands = {start, index}});
  return add({.form = Form::Fold, .kind = nodes_[start].kind, .operands = {index, carried, step(index, carried)}});
}

ir::SizeId SizeBuilder::loops(std::span<const TermId> indexes, const Place& place, Id start,
                              const std::function<Id(const Place&, Id)>& step) {
  if (indexes.empty()) return step(place, start);
  return loop(at(graph_.terms[indexes[0]].operands[0], place), start, [&](Id index, Id carried) {
    Place inner = place;
    inner.bind(indexes[0], index);
    return loops(indexes.subspan(1), inner, carried, step);
  });
}

ir::SizeId SizeBuilder::nodeOf(TermId id) { return graph_.terms[id].shape.empty() ? at(id, {Domain{}, {}}) : list(id); }

ir::SizeId SizeBuilder::attributeList(size_t number) {
  if (number >= attributeCount_)
    return add({.form = Form::BoundList, .number = static_cast<int64_t>(number - attributeCount_)});
  const Kind kind = signature_.attributes[number].type.kind;
  const Kind held = is(kind, kFloat) ? Kind::Float64 : kind == Kind::Uint64 || kind == Kind::Bool ? kind : Kind::Int64;
  return add({.form = Form::AttributeList, .kind = held, .number = static_cast<int64_t>(number)});
}

ir::SizeId SizeBuilder::at(TermId id, const Place& place) {
  const std::pair key(id, place.coordinatesOf(domains_[id]));
  if (const auto found = elements_.find(key); found != elements_.end()) return found->second;
  if (depth_ >= Limits::kSizeDepth || nodes_.size() >= Limits::kSizeNodes) return unknown();
  ++depth_;
  const Id node = compute(id, Place(domains_[id], key.second));
  --depth_;
  return elements_[key] = node;
}

ir::SizeId SizeBuilder::at(TermId id, Place place, Ids axes) {
  place.axes = std::move(axes);
  return at(id, place);
}

ir::SizeId SizeBuilder::compute(TermId id, Place place) {
  const Term& term = graph_.terms[id];
  const auto operand = [&](size_t i) { return at(term.operands[i], place); };
  const auto kindOf = [&](size_t i) { return graph_.terms[term.operands[i]].kind; };
  const auto item = [&](Id list, Id position) {
    return add({.form = Form::Item, .kind = term.kind, .operands = {list, position}});
  };
  switch (term.form) {
    case TermForm::Constant:
      return constant(is(term.kind, kInteger) && !is(term.kind, kNarrow) ? ir::wrapTo(term.kind, term.bits.real)
                                                                         : static_cast<int64_t>(term.bits.real),
                      term.kind);
    case TermForm::Size:
      return add({.form = Form::Size, .number = term.number});
    case TermForm::Input:
      if (term.shape.empty()) return add({.form = Form::Input, .kind = term.kind, .number = term.number});
      return item(add({.form = Form::InputList, .kind = term.kind, .number = term.number}), place.axes[0]);
    case TermForm::Attribute:
      return attribute(term, place);
    case TermForm::Table:
      return item(add({.form = Form::Table, .kind = term.kind, .table = term.table}), operand(0));
    case TermForm::Index:
      return place.valueOf(id);
    case TermForm::Apply:
      return applied(term, place);
    case TermForm::Select: {
      const Ids x = {operand(0), operand(1), operand(2)};
      return select(x[0], x[1], x[2]);
    }
    case TermForm::Convert:
      return convert(kindOf(0), term.kind, operand(0));
    case TermForm::Fit:
      return fitted(term, place);
    case TermForm::Bitcast:
      if (is(kindOf(0), kComplex)) return unknown();
      return add({.form = Form::Bitcast, .kind = term.kind, .operands = {operand(0)}, .operandKinds = {kindOf(0)}});
    case TermForm::Subscript:
      return subscript(term, place);
    case TermForm::Build:
      place.bindAxes(boundIndexes(term));
      return operand(0);
    case TermForm::Reduce:
      return provided(reduction(term, place), structuralChecks(id, domains_[id], place));
    case TermForm::Scan:
    case TermForm::Order:
      return alongRow(term, place);
    case TermForm::Require: {
      const Id condition = operand(0);
      const auto shown = [&](TermId value) {
        return graph_.terms[value].shape.empty() ? at(value, place) : list(value);
      };
      return require(condition, graph_.messages[term.number], mapped<Id>(std::span(term.operands).subspan(1), shown));
    }
    case TermForm::Provided: {
      if (isByHost(term) && !term.shape.empty()) return item(list(id), place.axes[0]);
      const Ids checks = mapped<Id>(std::span(term.operands).subspan(1), [&](TermId each) { return at(each, place); });
      return provided(operand(0), checks);
    }
    default:
      return unknown();
  }
}

ir::SizeId SizeBuilder::attribute(const Term& term, const Place& place) {
  if (is(term.kind, kComplex)) return unknown();
  const Kind held = is(term.kind, kFloat) ? Kind::Float64 : is(term.kind, kNarrow) ? Kind::Int64 : term.kind;
  if (!signature_.attributes[term.number].type.list)
    return convert(held, term.kind, add({.form = Form::Attribute, .kind = held, .number = term.number}));
  const Id items = attributeList(term.number);
  const Id length = add({.form = Form::Length, .operands = {items}});
  if (term.operands.empty()) return length;
  const Id index = at(term.operands[0], place);
  const Id item = add({.form = Form::Item, .kind = held, .operands = {items, index}});
  return provided(convert(held, term.kind, item), {checkIndex(index, length, 0, term.name)});
}

ir::SizeId SizeBuilder::applied(const Term& term, const Place& place) {
  const Ids x = mapped<Id>(term.operands, [&](TermId operand) { return at(operand, place); });
  const Kind kind = graph_.terms[term.operands[0]].kind;
  const Term& last = graph_.terms[term.operands.back()];
  Ids checks;
  if (is(kind, kInteger) && (term.op == Div || term.op == Rem)) {
    checks = {require(compare(Ne, x[1], constant(0)), divisionByZeroText(last.name), {})};
  } else if ((isShift(term.op) || term.op == IntegerPow) && !is(last.kind, kUnsigned)) {
    checks = {require(compare(Ge, x[1], constant(0)),
                      isShift(term.op) ? negativeShiftText(last.name) : negativeExponentText(last.name), {x[1]})};
  }
  return provided(apply(term.op, kind, x), checks);
}

ir::SizeId SizeBuilder::fitted(const Term& term, const Place& place) {
  const Term& from = graph_.terms[term.operands[0]];
  const Id value = at(term.operands[0], place);
  Id fits = constant(1, Kind::Bool);
  const bool integers = is(from.kind, kInteger) && is(term.kind, kInteger);
  if (integers) {
    const auto lowest = static_cast<int64_t>(from.kind == Kind::Uint64 ? 0 : ir::lowestInteger(term.kind));
    if (lowest > INT64_MIN) fits = compare(Ge, value, constant(lowest));
    if (info(term.kind).bits < 64) {
      const Id highest = constant(static_cast<int64_t>(ir::highestInteger(term.kind)));
      fits = apply(LogicalAnd, Kind::Bool, {fits, compare(Le, value, highest)});
    }
  }
  const Id result = integers && isPlainInteger(term.kind) ? value : convert(from.kind, term.kind, value);
  return provided(result, {require(fits, misfitText(from.name, term.kind), {value})});
}

ir::SizeId SizeBuilder::checkIndex(Id index, Id size, size_t dimension, std::string_view name) {
  if (nodes_[index].form == Form::Index && nodes_[index].operands[0] == size) return constant(1, Kind::Bool);
  const Ids bounds = {compare(Ge, index, constant(0)), compare(Lt, index, size)};
  return require(apply(LogicalAnd, Kind::Bool, bounds), indexOutOfRangeText(dimension, name), {index, size});
}

ir::SizeId SizeBuilder::subscript(const Term& term, const Place& place) {
  const Term& array = graph_.terms[term.operands[0]];
  Ids axes;
  Ids checks;
  for (const TermId index : std::span(term.operands).subspan(1)) {
    const size_t d = axes.size();
    axes.push_back(at(index, place));
    if (!term.covered) checks.push_back(checkIndex(axes[d], at(array.shape[d], place), d, array.name));
  }
  axes.insert(axes.end(), place.axes.begin(), place.axes.end());
  return provided(at(term.operands[0], place, axes), checks);
}

ir::SizeId SizeBuilder::identityOf(Reduction reduction, Kind kind) {
  const Operator op = stepOf(reduction);
  if (op != Max && op != Min) {
    const int64_t number = op == Mul || op == LogicalAnd ? 1 : 0;
    return isPlainInteger(kind) ? constant(number, kind) : convert(Kind::Int64, kind, constant(number));
  }
  if (is(kind, kInteger))
    return constant(
        op == Max ? static_cast<int64_t>(ir::lowestInteger(kind)) : static_cast<int64_t>(ir::highestInteger(kind)),
        kind);
  const double infinity = op == Max ? -HUGE_VAL : HUGE_VAL;
  return convert(Kind::Float64, kind, constant(std::bit_cast<int64_t>(infinity), Kind::Float64));
}

ir::SizeId SizeBuilder::reduction(const Term& term, const Place& place) {
  const TermId element = term.operands[0];
  const Kind kind = graph_.terms[element].kind;
  // `step` gives what is carried on from an element that passes the filter.
  const auto fold = [&](Id start, const auto& step) {
    return loops(boundIndexes(term), place, start, [&](const Place& inner, Id carried) {
      const Id passes = at(term.operands[1], inner);
      return select(passes, step(inner, carried), carried);
    });
  };
  const Id whole = fold(identityOf(term.reduction, kind), [&](const Place& inner, Id carried) {
    return apply(stepOf(term.reduction), kind, {carried, at(element, inner)});
  });
  if (term.reduction == Reduction::Mean) {
    const Id count =
        fold(constant(0), [&](const Place&, Id carried) { return apply(Add, Kind::Int64, {carried, constant(1)}); });
    return apply(Div, kind, {whole, convert(Kind::Int64, kind, count)});
  }
  if (!info(term.reduction).givesIndex) return whole;
  const Id none = constant(INT64_MAX);
  const Id first = fold(none, [&](const Place& inner, Id carried) {
    Id position = constant(0);
    for (const TermId index : boundIndexes(term)) {
      position = apply(Mul, Kind::Int64, {position, at(graph_.terms[index].operands[0], inner)});
      position = apply(Add, Kind::Int64, {position, inner.valueOf(index)});
    }
    const Id x = at(element, inner);
    const Id isExtreme = apply(LogicalOr, Kind::Bool, {apply(Eq, kind, {x, whole}), apply(Ne, kind, {x, x})});
    return select(isExtreme, apply(Min, Kind::Int64, {carried, position}), carried);
  });
  return provided(first,
                  {require(compare(Ne, first, none), fmt::format("{} of nothing", info(term.reduction).spelling), {})});
}

// Each element is computed on its own, so a sort is only for short lists.
ir::SizeId SizeBuilder::alongRow(const Term& term, const Place& place) {
  const Term& row = graph_.terms[term.operands[0]];
  const auto element = [&](Id i) { return at(term.operands[0], place, {i}); };
  const auto plus = [&](Id a, Id b) { return apply(Add, Kind::Int64, {a, b}); };
  if (term.form == TermForm::Scan) {
    const Id steps = plus(place.axes[0], constant(1));
    const Id total = loop(steps, identityOf(term.reduction, row.kind), [&](Id i, Id carried) {
      return apply(stepOf(term.reduction), row.kind, {carried, element(i)});
    });
    // If the row is always the same, the runtime can go on from the item before.
    if (nodes_[total].form == Form::Fold && domains_[term.operands[0]].free.empty()) nodes_[total].number = 1;
    return total;
  }
  const Id length = at(row.shape[0], place);
  return loop(length, constant(0), [&](Id i, Id found) {
    const Id rank = loop(length, constant(0), [&](Id j, Id count) {
      const Ids pair = {element(j), element(i)};
      const Id tied = apply(Eq, row.kind, pair);
      const Id earlier = compare(Lt, j, i);
      return plus(count, select(tied, earlier, apply(term.number == kReversed ? Gt : Lt, row.kind, pair)));
    });
    return select(compare(Eq, rank, place.axes[0]), i, found);
  });
}

ir::SizeId SizeBuilder::list(TermId id) {
  if (const auto found = lists_.find(id); found != lists_.end()) return found->second;
  const Term& term = graph_.terms[id];
  const TermId source = isByHost(term) ? term.operands[0] : id;
  const Place outside(Domain{}, {});
  const Id length = at(term.shape[0], outside);
  const Id index = add({.form = Form::Index, .operands = {provided(length, structuralChecks(source, {}, outside))}});
  const Id item = at(source, outside, {index});
  return lists_[id] = add({.form = Form::Build, .kind = nodes_[item].kind, .operands = {index, item}});
}

// The faults of an array that count even if it has no element: a slice out of range, or a negative size. They use only
// the Indexes that are free in `outer`.
std::vector<ir::SizeId> SizeBuilder::structuralChecks(TermId root, const Domain& outer, const Place& place) {
  const auto isOutside = [&](TermId id) { return std::ranges::includes(outer.free, domains_[id].free); };
  std::set<TermId> reached;
  for (TermIds pending = {root}; !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    const Term& term = graph_.terms[id];
    if (isByHost(term) || (term.form == TermForm::Reduce && id != root) || !reached.insert(id).second) continue;
    const bool guards = (term.form == TermForm::Select && !term.joins) ||
                        (term.form == TermForm::Apply && (term.op == LogicalAnd || term.op == LogicalOr));
    const bool filters = term.form == TermForm::Reduce && graph_.terms[term.operands[1]].form != TermForm::Constant;
    const auto first = term.operands.begin() + (filters ? 1 : 0);
    if (term.form != TermForm::Require) pending.insert(pending.end(), first, guards ? first + 1 : term.operands.end());
  }
  Ids checks;
  for (const TermId id : reached) {
    const Term& term = graph_.terms[id];
    if (term.form == TermForm::Require && isOutside(id)) checks.push_back(at(id, place));
    for (const TermId index : term.form == TermForm::Build ? boundIndexes(term) : std::span<const TermId>()) {
      const TermId size = graph_.terms[index].operands[0];
      if (!isOutside(size)) continue;
      const Id extent = at(size, place);
      if (nodes_[extent].form == Form::Size || nodes_[extent].form == Form::Length) continue;
      checks.push_back(require(compare(Ge, extent, constant(0)), negativeExtentText(term.name), {extent}));
    }
  }
  return checks;
}

}  // namespace opc::lower

#include "check/graph_builder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "consteval/fold.h"

namespace opc::check {
namespace {

using constant::Value;

template <class Visit>
void forEachUse(Term& term, std::vector<Graph::Call>& calls, Visit visit) {
  std::ranges::for_each(term.operands, visit);
  std::ranges::for_each(term.shape, visit);
  if (term.form != TermForm::Call) return;
  Graph::Call& call = calls[term.number];
  for (auto* ids : {&call.attributes, &call.sizes, &call.batch}) std::ranges::for_each(*ids, visit);
}

}  // namespace

Kind findKind(KindFlags exactFlags, int bits) {
  for (const KindInfo& row : kindTable()) {
    if (row.flags == exactFlags && row.bits == bits) return row.kind;
  }
  return Kind::Invalid;
}

bool exceedsInt64(const Value& integer) { return !integer.asInt64() && constant::isLess({}, integer); }

Kind sized(Kind kind, const Target& target) {
  return is(kind, kWordSized) ? findKind(info(kind).flags & ~kWordSized, target.wordBits) : kind;
}

bool GraphBuilder::wouldBeUniform(const Term& term, bool shared) const {
  const bool operandsAre = std::ranges::all_of(term.operands, [&](TermId id) { return id && isUniform(id); });
  if (term.form == TermForm::Subscript && isByHost((*this)[term.operands[0]])) return isUniform(term.operands[1]);
  if (!term.shape.empty() || (!operandsAre && !isByHost(term))) return false;
  switch (term.form) {
    case TermForm::Input:
    case TermForm::Call:
      return shared;
    case TermForm::Index:
    case TermForm::Step:
    case TermForm::Subscript:
    case TermForm::Build:
    case TermForm::Reduce:
    case TermForm::Position:
    case TermForm::Total:
    case TermForm::Cut:
    case TermForm::Table:
      return false;
    default:
      return true;
  }
}

bool GraphBuilder::hostWouldRead(const Term& term, bool shared) const {
  const auto reads = [&](TermId id) { return id && traits_[id.index].hostReads; };
  if (!std::ranges::all_of(term.operands, reads) || !std::ranges::all_of(term.shape, reads)) return false;
  using enum TermForm;
  if (term.form == Input) return shared && (term.shape.empty() || (term.shape.size() == 1 && is(term.kind, kInteger)));
  if (term.form == Call) return shared;
  constexpr TermForm kForms[] = {Constant, Attribute, Table, Size,   Index, Apply, Select, Convert, Fit,
                                 Bitcast,  Subscript, Build, Reduce, Scan,  Order, Result, Require, Provided};
  return std::ranges::count(kForms, term.form) > 0;
}

bool GraphBuilder::hostCanCompute(TermId id) const {
  if (!traits_[id.index].hostReads) return false;
  std::set<TermId> seen;
  std::set<TermId> bound;
  for (TermIds pending = {id}; !pending.empty();) {
    const TermId next = pending.back();
    pending.pop_back();
    if (isUniform(next) || !seen.insert(next).second) continue;
    const Term& term = (*this)[next];
    bound.insert(boundIndexes(term).begin(), boundIndexes(term).end());
    pending.insert(pending.end(), term.operands.begin(), term.operands.end());
  }
  return std::ranges::none_of(seen, [&](TermId each) { return counts((*this)[each]) && !bound.contains(each); });
}

TermId GraphBuilder::byHost(TermId id) {
  if (!hostCanCompute(id)) return {};
  Term term{.form = TermForm::Provided,
            .kind = (*this)[id].kind,
            .number = kByHost,
            .operands = {id},
            .span = (*this)[id].span};
  for (const TermId size : TermIds(shapeOf(id))) term.shape.push_back(isUniform(size) ? size : byHost(size));
  instance.hostComputes = true;
  return add(std::move(term));
}

// Decides a test of an infinity or a NaN, beside which any finite number is as good as 0.
std::optional<bool> GraphBuilder::testNonFinite(const Term& term) const {
  std::array<float, 2> x{};
  for (size_t i = 0; i < term.operands.size(); ++i) {
    x.at(i) = traits_[term.operands[i].index].nonFinite;
    if (x[i] == 0 && known(term.operands[i]) == nullptr) return std::nullopt;
  }
  if (x[0] == 0 && x[1] == 0) return std::nullopt;
  if (term.op == Operator::IsNan) return std::isnan(x[0]);
  if (term.op == Operator::IsInf) return std::isinf(x[0]);
  return compares(term.op, x[0] <=> x[1]);
}

std::optional<Known> GraphBuilder::deduce(const Term& term) const {
  if (term.operands.empty()) return std::nullopt;
  if (term.form == TermForm::Select) {
    const Known* condition = known(term.operands[0]);
    const Known* chosen = condition != nullptr ? known(term.operands[condition->value.asBool() ? 1 : 2]) : nullptr;
    if (chosen == nullptr) return std::nullopt;
    return Known{chosen->value, chosen->byDefault || condition->byDefault};
  }
  if (term.form != TermForm::Apply && term.form != TermForm::Convert && term.form != TermForm::Fit) return std::nullopt;
  if (term.form == TermForm::Apply && term.kind == Kind::Bool) {
    if (const std::optional<bool> holds = testNonFinite(term)) return Known{Value::boolean(*holds), true};
  }

  const bool logical =
      term.form == TermForm::Apply && (term.op == Operator::LogicalAnd || term.op == Operator::LogicalOr);
  std::array<Value, 3> values;
  size_t count = 0;
  bool byDefault = false;
  for (const TermId operand : term.operands) {
    const Known* fact = known(operand);
    if (fact == nullptr) continue;
    if (logical && fact->value.asBool() == (term.op == Operator::LogicalOr)) return *fact;
    values[count++] = fact->value;
    byDefault |= fact->byDefault;
  }
  if (count != term.operands.size()) return std::nullopt;
  const constant::Result<Value> exact =
      term.form == TermForm::Apply
          ? constant::apply(term.op, std::span(values).first(count), (*this)[term.operands[0]].kind, target_)
          : values[0];
  if (!exact) return std::nullopt;
  const auto fitted = constant::fit(*exact, term.kind, target_);
  if (!fitted) return std::nullopt;
  return Known{fitted->value, byDefault};
}

// Whether a term equals any other of its form with equal operands.
bool GraphBuilder::isComparable(TermId id) const {
  using enum TermForm;
  const Term& term = (*this)[id];
  constexpr TermForm kPlain[] = {Apply, Select, Convert, Fit, Subscript, Attribute};
  return isUniform(id) || isByHost(term) || (term.shape.empty() && std::ranges::count(kPlain, term.form) > 0);
}

TermId GraphBuilder::canonicalOf(TermId id) {
  const Term& term = (*this)[id];
  if (!isComparable(id)) return id;
  std::vector<uint64_t> key = {static_cast<uint64_t>(term.kind)};
  if (const Value* value = certain(id); value != nullptr && is(term.kind, kInteger) && value->asInt64()) {
    key.push_back(static_cast<uint64_t>(*value->asInt64()));
  } else {
    const uint64_t number =
        term.form == TermForm::Call ? reinterpret_cast<uintptr_t>(instance.calls[term.number].callee) : term.number;
    key.insert(key.end(), {static_cast<uint64_t>(term.form), static_cast<uint64_t>(term.op), number, term.bits.real,
                           term.bits.imag});
    for (const TermId operand : term.operands) key.push_back(traits_[operand.index].canonical.index);
    if (term.form == TermForm::Apply && (term.op == Operator::Add || term.op == Operator::Mul)) {
      std::sort(key.end() - 2, key.end());
    }
  }
  return expressions_.try_emplace(std::move(key), id).first->second;
}

TermId GraphBuilder::canonical(TermId root) {
  const auto isOpen = [&](TermId id) { return !traits_[id.index].canonical; };
  for (TermIds stack = {root}; isOpen(root);) {
    const TermId id = stack.back();
    const size_t height = stack.size();
    if (isComparable(id)) std::ranges::copy_if((*this)[id].operands, std::back_inserter(stack), isOpen);
    if (stack.size() > height) continue;
    stack.pop_back();
    traits_[id.index].canonical = canonicalOf(id);
  }
  return traits_[root.index].canonical;
}

TermId GraphBuilder::add(Term term, std::optional<Known> known, bool shared) {
  term.kind = sized(term.kind, target_);
  const bool uniform = wouldBeUniform(term, shared);
  instance.handlesStrings |= is(term.kind, kString);
  instance.hasArrays |= !term.shape.empty() || term.form == TermForm::Index;
  if (!known && uniform) known = deduce(term);
  Traits traits{.known = known ? values_.add(std::move(*known)) : Id<Known>{}, .uniform = uniform};
  traits.hostReads = hostWouldRead(term, shared);
  traits.readsInput = term.form == TermForm::Input ||
                      std::ranges::any_of(term.operands, [&](TermId id) { return id && readsInput(id); });
  if ((term.form == TermForm::Convert || term.form == TermForm::Fit) && is(term.kind, kFloat) &&
      !is(term.kind, kNarrow)) {
    traits.nonFinite = traits_[term.operands[0].index].nonFinite;
  }
  traits_.push_back(traits);
  return instance.terms.add(std::move(term));
}

TermId GraphBuilder::constant(const Value& fitted, Kind kind, Span span, const Value& exact) {
  const constant::Bits bits = is(kind, kString) ? constant::Bits{} : constant::encode(fitted, kind, target_);
  const TermId id = add({.form = TermForm::Constant, .kind = kind, .bits = bits, .span = span}, Known{fitted});
  traits_.back().exact = &exact == &fitted ? traits_.back().known : values_.add({exact});
  return id;
}

TermId GraphBuilder::integer(int64_t number, Span span) {
  const Value value = Value::integer(number);
  return constant(value, Kind::Int64, span, value);
}

TermId GraphBuilder::truth(bool holds, Span span) {
  const Value value = Value::boolean(holds);
  return constant(value, Kind::Bool, span, value);
}

TermId GraphBuilder::test(Operator op, TermIds operands, Span span) {
  return add({.form = TermForm::Apply, .kind = Kind::Bool, .op = op, .operands = std::move(operands), .span = span});
}

TermId GraphBuilder::convert(TermForm form, TermId term, Kind kind, Span span) {
  if ((*this)[term].kind == sized(kind, target_)) return term;
  return add({.form = form, .kind = kind, .operands = {term}, .shape = shapeOf(term), .span = span});
}

TermId GraphBuilder::index(TermId extent, Span span, std::string_view name) {
  return add({.form = TermForm::Index, .kind = Kind::Int64, .operands = {extent}, .span = span, .name = name});
}

TermIds GraphBuilder::indicesOver(TermIds sizes, Span span) {
  for (TermId& size : sizes) size = index(size, span);
  return sizes;
}

TermId GraphBuilder::subscript(TermId array, std::span<const TermId> indices, Span span, bool covered) {
  if (indices.empty()) return array;
  Term term{
      .form = TermForm::Subscript, .kind = (*this)[array].kind, .covered = covered, .operands = {array}, .span = span};
  term.operands.insert(term.operands.end(), indices.begin(), indices.end());
  term.shape.assign(shapeOf(array).begin() + std::ssize(indices), shapeOf(array).end());
  return addOrChoose(std::move(term));
}

TermId GraphBuilder::build(TermId element, std::span<const TermId> indices, Span span) {
  if (indices.empty()) return element;
  Term term{.form = TermForm::Build, .kind = (*this)[element].kind, .operands = {element}, .span = span};
  for (const TermId index : indices) {
    term.operands.push_back(index);
    term.shape.push_back((*this)[index].operands[0]);
  }
  term.shape.insert(term.shape.end(), shapeOf(element).begin(), shapeOf(element).end());
  return addOrChoose(std::move(term));
}

TermId GraphBuilder::addOrChoose(Term term) {
  return isChoice(term.operands[0]) ? choice(std::move(term)) : add(std::move(term));
}

TermId GraphBuilder::arithmetic(Operator op, TermId a, TermId b, Span span) {
  const auto isNumber = [&](TermId id, int64_t number) {
    return certain(id) != nullptr && certain(id)->asInt64() == number;
  };
  const int64_t neutral = op == Operator::Add || op == Operator::Sub ? 0 : 1;
  if (op != Operator::Max && isNumber(b, neutral)) return a;
  if ((op == Operator::Add || op == Operator::Mul) && isNumber(a, neutral)) return b;
  const TermId id = add({.form = TermForm::Apply, .kind = Kind::Int64, .op = op, .operands = {a, b}, .span = span});
  traits_.back().derived = true;
  return certain(id) != nullptr ? integer(*certain(id)->asInt64(), span) : id;
}

TermId GraphBuilder::require(TermId condition, std::string text, const TermIds& values, Span span) {
  if (certain(condition) != nullptr && certain(condition)->asBool()) return {};
  Term term{.form = TermForm::Require,
            .kind = Kind::Bool,
            .number = static_cast<uint32_t>(instance.messages.size()),
            .operands = {condition},
            .span = span};
  term.operands.insert(term.operands.end(), values.begin(), values.end());
  instance.messages.push_back(std::move(text));
  return add(std::move(term));
}

TermId GraphBuilder::provided(TermId value, const TermIds& requirements) {
  Term term{.form = TermForm::Provided,
            .kind = (*this)[value].kind,
            .operands = {value},
            .shape = shapeOf(value),
            .span = (*this)[value].span};
  std::ranges::copy_if(requirements, std::back_inserter(term.operands),
                       [](TermId id) { return static_cast<bool>(id); });
  return term.operands.size() > 1 ? addOrChoose(std::move(term)) : value;
}

TermId GraphBuilder::stretchingSize(Span span) {
  const TermId id = integer(1, span);
  traits_.back().stretches = true;
  return id;
}

TermId GraphBuilder::boundedSize(TermId size, TermId limit, const TermIds& requirements) {
  const Span span = (*this)[size].span;
  const TermId same = canonical(size);
  const TermId zero = integer(0, span);
  if ((*this)[limit].form != TermForm::Size) limit = arithmetic(Operator::Max, limit, zero, span);
  const TermId id = add({.form = TermForm::Apply,
                         .kind = Kind::Int64,
                         .op = Operator::Clamp,
                         .bounded = true,
                         .operands = {provided(size, requirements), zero, limit},
                         .span = span});
  traits_.back().canonical = same;
  return id;
}

TermId GraphBuilder::limitOf(TermId size) const {
  if (isUniform(size)) return size;
  return (*this)[size].bounded ? (*this)[size].operands[2] : TermId{};
}

TermIds GraphBuilder::shapeOf(const constant::Array& array, Span span) {
  TermIds shape;
  for (const auto [count, stretches] : array.shape)
    shape.push_back(stretches ? stretchingSize(span) : integer(count, span));
  return shape;
}

TermId GraphBuilder::table(const Value& fitted, Kind kind, Span span) {
  const constant::Array& array = *asArray(fitted);
  constant::Table& table = tables_[{&array, kind}];
  if (!table) {
    std::vector<constant::Bits> elements;
    elements.reserve(array.elements.size());
    for (const Value& element : array.elements) elements.push_back(constant::encode(element, wide(kind), target_));
    table = std::make_shared<const std::vector<constant::Bits>>(std::move(elements));
  }
  const TermIds indices = indicesOver(shapeOf(array, span), span);
  TermId offset = indices[0];
  for (const TermId index : std::span(indices).subspan(1)) {
    offset =
        arithmetic(Operator::Add, arithmetic(Operator::Mul, offset, (*this)[index].operands[0], span), index, span);
  }
  const TermId element =
      add({.form = TermForm::Table, .kind = wide(kind), .operands = {offset}, .span = span, .table = table});
  const TermId whole = build(convert(TermForm::Convert, element, kind, span), indices, span);
  traits_.back().exact = values_.add({fitted});
  return whole;
}

const constant::Array* GraphBuilder::arrayOf(TermId id) const {
  return exact(id) != nullptr ? asArray(*exact(id)) : nullptr;
}

void GraphBuilder::rename(TermId term, std::string_view name) {
  if (instance.terms[term].name.empty()) instance.terms[term].name = name;
}

TermId GraphBuilder::untypedConstant(const Value& exact, Kind untyped, Span span) {
  const constant::Array* array = asArray(exact);
  const TermId id = choice({.form = TermForm::Constant,
                            .kind = untyped,
                            .shape = array != nullptr ? shapeOf(*array, span) : TermIds{},
                            .span = span});
  traits_.back().fromArray = array != nullptr;
  traits_.back().exact = values_.add({exact});
  traits_.back().aboveInt64 = array == nullptr && is(untyped, kInteger) && exceedsInt64(exact);
  return id;
}

TermId GraphBuilder::choice(Term term) {
  const bool uniform = wouldBeUniform(term, false);
  const bool above = std::ranges::any_of(term.operands, [&](TermId operand) { return choosesAboveInt64(operand); });
  const bool fromArray = term.form == TermForm::Build ||
                         std::ranges::any_of(term.operands, [&](TermId operand) { return choosesFromArray(operand); });
  const TermId id = instance.terms.add(std::move(term));
  traits_.push_back({.canonical = id, .uniform = uniform, .choice = true, .aboveInt64 = above, .fromArray = fromArray});
  return id;
}

const Value* GraphBuilder::certain(TermId id) const {
  const Known* fact = known(id);
  return fact != nullptr && !fact->byDefault ? &fact->value : nullptr;
}

const Value* GraphBuilder::exact(TermId id) const {
  const Known* fact = find(traits_[id.index].exact);
  return fact != nullptr ? &fact->value : nullptr;
}

Instantiation GraphBuilder::finish() {
  Store<Term> all = std::exchange(instance.terms, {});
  std::vector<Graph::Call> calls = std::exchange(instance.calls, {});
  std::vector<bool> used(all.size());
  const auto use = [&](TermId id) {
    if (id) used[id.index] = true;
  };
  forEachRootTerm(instance, use);
  for (uint32_t i = all.size(); i-- > 0;) {
    if (used[i]) forEachUse(all[{i}], calls, use);
  }

  TermIds moved(all.size());
  const auto renumber = [&](TermId& id) {
    if (id) id = moved[id.index];
  };
  for (uint32_t i = 0; i < all.size(); ++i) {
    if (!used[i]) continue;
    Term& term = all[{i}];
    forEachUse(term, calls, renumber);
    if (term.form == TermForm::Call) {
      instance.calls.push_back(std::move(calls[term.number]));
      term.number = static_cast<uint32_t>(instance.calls.size() - 1);
    }
    moved[i] = instance.terms.add(std::move(term));
  }
  forEachRootTerm(instance, renumber);
  return std::move(instance);
}

}  // namespace opc::check

#include "autodiff/terms.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace opc::autodiff {

double Terms::numberOf(TermId id) const {
  const Term& term = (*this)[id];
  if (term.form != TermForm::Constant) return NAN;
  if (term.kind == Kind::Float32) return std::bit_cast<float>(static_cast<uint32_t>(term.bits.real));
  return term.kind == Kind::Float64 ? std::bit_cast<double>(term.bits.real) : NAN;
}

bool Terms::same(TermId a, TermId b, int depth) const {
  Pairs bound;
  return same(a, b, depth, bound);
}

// `bound` pairs the Indexes of the loops that are being compared.
bool Terms::same(TermId a, TermId b, int depth, Pairs& bound) const {
  const Term& x = (*this)[a];
  const Term& y = (*this)[b];
  if (a == b)
    return std::ranges::none_of(
        bound, [&](auto pair) { return pair.first != pair.second && (uses(a, pair.first) || uses(a, pair.second)); });
  if (depth == 0 || x.form != y.form || x.kind != y.kind || x.op != y.op || x.reduction != y.reduction ||
      x.number != y.number || x.updatesBefore != y.updatesBefore || x.bits != y.bits || x.table != y.table ||
      x.shape.size() != y.shape.size() || x.operands.size() != y.operands.size()) {
    return false;
  }
  if (x.form == TermForm::Step || x.form == TermForm::Blank || x.inPlace != y.inPlace || x.adds != y.adds) return false;
  if (x.form == TermForm::Index && std::ranges::count(bound, std::pair(a, b)) == 0) return false;
  const size_t outer = bound.size();
  for (size_t i = 0; i < boundIndexes(x).size(); ++i) bound.emplace_back(boundIndexes(x)[i], boundIndexes(y)[i]);
  const bool equal =
      std::ranges::equal(x.operands, y.operands, [&](TermId p, TermId q) { return same(p, q, depth - 1, bound); });
  bound.resize(outer);
  return equal;
}

TermId Terms::unwrapped(TermId id) const {
  const auto onlyWraps = [&](const Term& term) {
    return term.form == TermForm::Build && term.operands.size() == 1 &&
           term.shape.size() == (*this)[term.operands[0]].shape.size();
  };
  while (onlyWraps((*this)[id])) id = (*this)[id].operands[0];
  return id;
}

bool Terms::canStore(TermId id) const {
  const auto bounded = [&](TermId size) { return domains_.isBounded(size); };
  return std::ranges::all_of((*this)[id].shape, bounded) &&
         std::ranges::all_of(freeOf(id), [&](TermId index) { return bounded((*this)[index].operands[0]); });
}

TermId Terms::add(Term term) {
  term.span = span_;
  const TermId id = graph_.terms.add(std::move(term));
  domains_.extend(graph_, signature_);
  return id;
}

TermId Terms::inPlaceOf(Term term, TermId better) {
  if (!better) return add(std::move(term));
  edit(better).name = term.name;
  return better;
}

TermId Terms::integer(int64_t value) {
  return add({.form = TermForm::Constant, .kind = Kind::Int64, .bits = {static_cast<uint64_t>(value)}});
}

TermId Terms::truth() { return add({.form = TermForm::Constant, .kind = Kind::Bool, .bits = {1}}); }

TermId Terms::number(Kind kind, double value) {
  const uint64_t bits =
      kind == Kind::Float64 ? std::bit_cast<uint64_t>(value) : std::bit_cast<uint32_t>(static_cast<float>(value));
  return add({.form = TermForm::Constant, .kind = kind, .bits = {bits}});
}

// The size of a dimension that two operands share. If limitExtents has cut only one of them, it is the uncut size.
TermId Terms::longerOf(TermId size, TermId other) const {
  const Term& a = (*this)[size];
  const Term& b = (*this)[other];
  if (a.form != TermForm::Extent) return size;
  return b.form == TermForm::Extent && a.operands[1] == b.operands[1] ? size : a.operands[0];
}

TermId Terms::elementWise(Term term) {
  for (const TermId operand : term.operands) {
    if ((*this)[operand].shape.size() > term.shape.size()) term.shape = (*this)[operand].shape;
  }
  for (const TermId operand : term.operands) {
    const TermIds& shape = (*this)[operand].shape;
    std::transform(shape.rbegin(), shape.rend(), term.shape.rbegin(), term.shape.rbegin(),
                   [&](TermId other, TermId size) { return longerOf(size, other); });
  }
  return add(std::move(term));
}

TermId Terms::apply(Operator op, TermIds operands) {
  const Kind kind = resultKind(op, (*this)[operands[0]].kind);
  return elementWise({.form = TermForm::Apply, .kind = kind, .op = op, .operands = std::move(operands)});
}

TermId Terms::select(TermId condition, TermId then, TermId otherwise) {
  return elementWise({.form = TermForm::Select, .kind = (*this)[then].kind, .operands = {condition, then, otherwise}});
}

TermId Terms::convert(Kind kind, TermId value) {
  return (*this)[value].kind == kind ? value
                                     : elementWise({.form = TermForm::Convert, .kind = kind, .operands = {value}});
}

TermId Terms::both(TermId a, TermId b) {
  if (!a || !b) return a ? a : b;
  return apply(Operator::LogicalAnd, {a, b});
}

TermId Terms::reduce(Reduction reduction, TermId element, TermId filter, std::span<const TermId> indexes) {
  if (indexes.empty()) {
    return elementWise({.form = TermForm::Total,
                        .kind = (*this)[element].kind,
                        .reduction = reduction,
                        .quiet = true,
                        .operands = {element, filter ? filter : truth()}});
  }
  Term term{.form = TermForm::Reduce,
            .kind = info(reduction).givesIndex ? Kind::Int64 : (*this)[element].kind,
            .reduction = reduction,
            .operands = {element, filter ? filter : truth()}};
  term.operands.insert(term.operands.end(), indexes.begin(), indexes.end());
  return add(std::move(term));
}

TermIds Terms::indexesOver(TermIds sizes) {
  for (TermId& size : sizes) size = add({.form = TermForm::Index, .kind = Kind::Int64, .operands = {size}});
  return sizes;
}

TermId Terms::at(TermId array, std::span<const TermId> indices, size_t rank) {
  const TermIds& shape = (*this)[array].shape;
  if (shape.size() <= rank) return array;
  indices = indices.last(shape.size() - rank);
  Term term{.form = TermForm::Subscript, .kind = (*this)[array].kind, .operands = {array}};
  term.operands.insert(term.operands.end(), indices.begin(), indices.end());
  term.shape.assign(shape.begin() + std::ssize(indices), shape.end());
  return add(std::move(term));
}

TermId Terms::build(TermId element, std::span<const TermId> indexes) {
  if (indexes.empty()) return element;
  Term term{.form = TermForm::Build, .kind = (*this)[element].kind, .operands = {element}};
  for (const TermId index : indexes) {
    term.operands.push_back(index);
    term.shape.push_back((*this)[index].operands[0]);
  }
  return add(std::move(term));
}

TermId Terms::substitute(TermId value, TermId index, TermId replacement) {
  if (!uses(value, index)) return value;
  return at(build(value, {&index, 1}), {&replacement, 1});
}

Adjoint Terms::divided(const Adjoint& adjoint) {
  return adjoint.divisor ? Adjoint{apply(Operator::Div, {adjoint.value, adjoint.divisor}), adjoint.mask} : adjoint;
}

TermId Terms::settle(const Adjoint& adjoint) {
  return !adjoint.mask || adjoint.zeroed ? adjoint.value : orZero(adjoint.mask, adjoint.value);
}

Adjoint Terms::restrict(const Adjoint& adjoint, TermId condition) {
  if (!condition || isTrue(condition)) return adjoint;
  return {adjoint.value, both(adjoint.mask, condition), false, adjoint.divisor};
}

Adjoint Terms::plus(const Adjoint& a, const Adjoint& b) {
  if (!a.value) return b;
  if (a.mask == b.mask) return {apply(Operator::Add, {a.value, b.value}), a.mask, a.zeroed && b.zeroed};
  const TermId total = apply(Operator::Add, {settle(a), settle(b)});
  return a.mask && b.mask ? sparse(total) : Adjoint{total};
}

Adjoint Terms::sum(const Adjoint& adjoint, std::span<const TermId> indexes) {
  if (indexes.empty()) return adjoint;
  const TermId total = reduce(Reduction::Sum, adjoint.value, adjoint.zeroed ? TermId{} : adjoint.mask, indexes);
  const bool regular =
      std::ranges::all_of(indexes, [&](TermId index) { return isUniform((*this)[index].operands[0]); });
  return adjoint.mask || !regular ? sparse(total) : Adjoint{total};
}

}  // namespace opc::autodiff

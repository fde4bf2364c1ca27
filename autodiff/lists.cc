#include "autodiff/lists.h"

#include <map>

namespace opc::autodiff {
namespace {

bool undoes(const Terms& terms, const Term& join, const Parting& parting) {
  if (join.form != TermForm::Join) return false;
  const Parting own = partingOf(join, terms[join.operands[0]].shape, join.shape.size());
  return terms[own.item].number == terms[parting.item].number && own.fromEnd == parting.fromEnd &&
         (own.size && parting.size ? terms.same(own.size, parting.size) : own.size == parting.size);
}

// Joins a value of the shape `piece`, of which it may lack leading dimensions, into one of the shape `whole`.
TermId join(Terms& terms, TermId value, const TermIds& piece, TermId item, uint32_t axis, const TermIds& whole) {
  const TermIds missing(piece.begin(), piece.end() - std::ssize(terms[value].shape));
  if (!missing.empty()) {
    Term spread{.form = TermForm::Build, .kind = terms[value].kind, .operands = {value}, .shape = piece};
    std::ranges::copy(terms.indexesOver(missing), std::back_inserter(spread.operands));
    value = terms.add(std::move(spread));
  }
  return terms.add(
      {.form = TermForm::Join, .kind = terms[value].kind, .number = axis, .operands = {value, item}, .shape = whole});
}

}  // namespace

bool isElementWise(const Term& term) {
  using enum TermForm;
  constexpr TermForm kForms[] = {Apply, Select, Convert, Fit, Bitcast, Provided};
  return std::ranges::count(kForms, term.form) > 0 || (term.form == Build && boundIndexes(term).empty());
}

TermId pieceOf(Terms& terms, TermId array, const Parting& parting) {
  std::map<TermId, TermId> pieces;
  for (TermIds pending = {array}; !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    if (terms[id].shape.size() < parting.fromEnd || !pieces.try_emplace(id).second) continue;
    if (isElementWise(terms[id])) std::ranges::copy(terms[id].operands, std::back_inserter(pending));
  }
  for (auto& [id, piece] : pieces) {
    Term term = terms[id];
    if (undoes(terms, term, parting)) {
      piece = term.operands[0];
      continue;
    }
    if (isElementWise(term)) {
      for (TermId& operand : term.operands) operand = pieces.contains(operand) ? pieces[operand] : operand;
    } else {
      term = {.form = TermForm::Cut,
              .kind = term.kind,
              .number = static_cast<uint32_t>(term.shape.size() - parting.fromEnd),
              .operands = {id, parting.item},
              .shape = term.shape,
              .span = term.span,
              .name = term.name};
    }
    term.shape = parting.pieceShape(term.shape);
    terms.cite(term.span);
    piece = terms.add(std::move(term));
  }
  return pieces.empty() ? array : pieces[array];
}

Adjoint throughList(Terms& terms, TermId joinOrCut, const Adjoint& d) {
  const Term term = terms[joinOrCut];
  const TermIds other = terms[term.operands[0]].shape;
  if (term.form == TermForm::Join) {
    const Parting parting = partingOf(term, other, term.shape.size());
    return Terms::map(d, [&](TermId each) { return pieceOf(terms, each, parting); });
  }
  const TermId item = term.operands[1];
  TermId whole = terms.settle(terms.divided(d));
  if (term.number != kUncut) {
    whole = join(terms, whole, term.shape, item, term.number, other);
  } else {  // each tensor has read all of it, so it gets the sum of their shares
    TermIds shape = other;
    shape.insert(shape.begin(),
                 terms.add({.form = TermForm::Attribute, .kind = Kind::Int64, .number = terms[item].number}));
    const TermIds place = terms.indexesOver(shape);
    const TermId share = terms.at(join(terms, whole, other, item, 0, shape), place);
    whole =
        terms.build(terms.reduce(Reduction::Sum, share, {}, std::span(place).first(1)), std::span(place).subspan(1));
  }
  return d.mask || term.number == kUncut ? terms.sparse(whole) : Adjoint{whole};
}

}  // namespace opc::autodiff

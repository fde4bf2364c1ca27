// The gradients of a Join and of a Cut, each of which is the other.
#pragma once

#include "autodiff/terms.h"
#include "graph/lists.h"

namespace opc::autodiff {

bool isElementWise(const Term& term);
inline bool isWhole(const Term& term) { return term.form == TermForm::Cut && term.number == kUncut; }
inline bool spreads(const Term& term) { return term.form == TermForm::Provided && term.number == kSpreads; }

// The Item's piece of an array, which may lack leading dimensions. Arithmetic is done on pieces, so that only what it
// starts from is cut, and a Join that was made from the same pieces drops out.
TermId pieceOf(Terms& terms, TermId array, const Parting& parting);

// The adjoint of operands[0], given that of the term.
Adjoint throughList(Terms& terms, TermId joinOrCut, const Adjoint& d);

}  // namespace opc::autodiff

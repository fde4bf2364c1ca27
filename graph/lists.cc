#include "graph/lists.h"

#include <algorithm>

namespace opc {

std::vector<uint32_t> findLists(const Graph& graph, const Signature& signature) {
  std::vector<uint32_t> lists;
  for (const Term& term : graph.terms) {
    uint32_t own = term.form == TermForm::Item    ? term.number
                   : term.form == TermForm::Input ? listOf(signature, signature.inputs[term.number])
                                                  : kNoList;
    for (const TermIds* parts : {&term.operands, &term.shape}) {
      // While a gradient is being made, a Loop has tapes that come after it.
      for (const TermId part : *parts) own = part && part.index < lists.size() ? std::min(own, lists[part.index]) : own;
    }
    if (term.form == TermForm::Call) {
      const Graph::Call& call = graph.calls[term.number];
      for (const TermIds* parts : {&call.attributes, &call.sizes, &call.batch}) {
        for (const TermId part : *parts) own = part ? std::min(own, lists[part.index]) : own;
      }
    }
    lists.push_back(term.form == TermForm::Join ? kNoList : own);
  }
  return lists;
}

bool accumulates(const Graph& graph, const Term& term) {
  return term.form == TermForm::Scatter &&
         std::ranges::any_of(term.operands, [&](TermId part) { return graph.terms[part].form == TermForm::Join; });
}

TermIds Parting::pieceShape(TermIds whole) const {
  if (whole.size() < fromEnd) return whole;
  const auto dimension = whole.end() - static_cast<ptrdiff_t>(fromEnd);
  *dimension = size;
  if (!size) whole.erase(dimension);
  return whole;
}

Parting partingOf(const Term& joinOrCut, const TermIds& piece, size_t rank) {
  return {joinOrCut.operands[1], rank - joinOrCut.number, piece.size() == rank ? piece[joinOrCut.number] : TermId{}};
}

Parting partingOf(const Graph& graph, TermId joinOrCut) {
  const Term& term = graph.terms[joinOrCut];
  const TermIds& other = graph.terms[term.operands[0]].shape;
  return term.form == TermForm::Join ? partingOf(term, other, term.shape.size())
                                     : partingOf(term, term.shape, other.size());
}

}  // namespace opc

// How a graph's terms relate to lists of tensors.
//
// As a graph describes one batch element, it describes one tensor of each list: the one at the position Item. The lists
// that have one length attribute go together, and a term that differs between their tensors "belongs" to that
// attribute. A Join takes such a term at every position, and so belongs to none. No term belongs to two.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "signature/lists.h"

namespace opc {

// By term: the length attribute that it belongs to, or kNoList.
std::vector<uint32_t> findLists(const Graph& graph, const Signature& signature);

// How a Join or a Cut parts an array into one piece for each tensor of a list.
struct Parting {
  TermId item;
  size_t fromEnd;  // the dimension: 1 is the last
  TermId size;     // of a piece there; none if a piece is one position, and lacks the dimension

  TermIds pieceShape(TermIds whole) const;
};

inline bool isParting(const Term& term) {
  return (term.form == TermForm::Join || term.form == TermForm::Cut) && term.number != kUncut;
}
// Whether the term is a Scatter to which each tensor of a list adds.
bool accumulates(const Graph& graph, const Term& term);
// `piece` is the shape of one, and `rank` that of the whole.
Parting partingOf(const Term& joinOrCut, const TermIds& piece, size_t rank);
Parting partingOf(const Graph& graph, TermId joinOrCut);

}  // namespace opc

#include "graph/batch.h"

#include <algorithm>

#include "graph/domains.h"

namespace opc {

bool hasPhases(const Graph& graph) {
  return std::ranges::count(graph.terms, TermForm::Total, &Term::form) > 0 ||
         std::ranges::any_of(graph.outputs, &Graph::Tensor::once) ||
         std::ranges::any_of(graph.updates, &Graph::Update::once);
}

std::vector<bool> findReached(const Graph& graph, const TermIds& roots, bool throughTotals) {
  std::vector<bool> reached(graph.terms.size());
  const auto reach = [&](TermId id) {
    if (id) reached[id.index] = true;
  };
  std::ranges::for_each(roots, reach);
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    const Term& term = graph.terms[{at}];
    if (!reached[at]) continue;
    std::ranges::for_each(term.shape, reach);
    if (throughTotals || term.form != TermForm::Total) std::ranges::for_each(term.operands, reach);
  }
  return reached;
}

bool isOfElement(const Term& term, const Signature& signature) {
  if (term.form != TermForm::Input) return term.form == TermForm::Position;
  return term.inPlace || isBatched(signature.inputs[term.number]);
}

}  // namespace opc

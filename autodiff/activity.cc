#include "autodiff/activity.h"

#include <algorithm>
#include <utility>

namespace opc::autodiff {

std::vector<bool> findActive(const Graph& graph, std::span<const uint32_t> inputs) {
  std::vector<bool> active(graph.terms.size());
  const auto isActive = [&](TermId id) -> bool { return active[id.index]; };
  // A variable may become active through the step before, so a graph with loops takes several rounds.
  for (bool changed = true; std::exchange(changed, false);) {
    for (TermId id{0}; id.index < active.size(); ++id.index) {
      const Term& term = graph.terms[id];
      for (uint32_t i = 0; term.form == TermForm::Loop && i < variableCount(term); ++i) {
        if (isActive(nextOf(term, i)) && !isActive(carriedOf(term, i)))
          changed = active[carriedOf(term, i).index] = true;
      }
      bool varies =
          term.form == TermForm::Input && is(term.kind, kDifferentiable) && std::ranges::count(inputs, term.number) > 0;
      if (term.form == TermForm::Final) varies = isActive(carriedOf(graph.terms[term.operands[0]], term.number));
      for (size_t i = 0; i < term.operands.size(); ++i)
        varies |= isActive(term.operands[i]) && (term.form != TermForm::Apply || passesGradient(term.op, i));
      if (varies && is(term.kind, kFloat)) active[id.index] = true;
    }
  }
  return active;
}

}  // namespace opc::autodiff

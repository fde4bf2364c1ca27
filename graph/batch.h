// How a graph's terms relate to the batch.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace opc {

// Whether the graph has a Total, or sets something once for the whole batch. Such an op runs in phases.
bool hasPhases(const Graph& graph);

// By term: whether the roots use it. With `throughTotals` false, the operands of a Total do not count.
std::vector<bool> findReached(const Graph& graph, const TermIds& roots, bool throughTotals);

// Whether the term's own form makes it differ between batch elements, whatever its operands.
bool isOfElement(const Term& term, const Signature& signature);

}  // namespace opc

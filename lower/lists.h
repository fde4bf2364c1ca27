// An op with lists of tensors runs as a series of ordinary kernels, its rounds. A round is called once, or once for
// each tensor of the lists, and held tensors pass between them.
#pragma once

#include <functional>

#include "graph/graph.h"
#include "ir/ir.h"

namespace opc::lower {

// Before differentiating: lets what belongs to a list read the floats that its tensors share only through a Cut. The
// gradient of that is a Join.
// With `repeatsFormulas`, each tensor computes `2 * x` for itself, as its round does, and so adds to the gradient of x.
void cutShared(Graph& graph, const Signature& signature, bool repeatsFormulas);

// Whether a gradient's tensors add in turn to a computed array's. That sum has the whole batch, also where a call
// broadcasts the inputs that the array is computed from.
bool accumulatesForEachElement(const Graph& graph, const Signature& signature);

// The kernel of an op that hasLists. `lower` makes the kernel of one that has none.
ir::Kernel lowerInRounds(Graph graph, const Signature& signature,
                         const std::function<ir::Kernel(Graph, const Signature&)>& lower);

// By term: the list for each of whose tensors it is computed, or kNoList. That is the one that it belongs to or, if it
// has a free Index or Step, that of the term which binds it.
std::vector<uint32_t> findContexts(const Graph& graph, const Signature& signature);

}  // namespace opc::lower

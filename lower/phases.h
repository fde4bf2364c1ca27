// An op that reduces over its batch runs as a list of ordinary kernels, its phases, with tensors of its own between
// them.
#pragma once

#include <functional>

#include "graph/graph.h"
#include "ir/ir.h"

namespace opc::lower {

// Before differentiating: gives what runs once its own copy of the terms that it uses, and lets the batch elements read
// shared floats only through a Provided that is kSpreads. The gradient of that is a sum over the batch.
void separateShared(Graph& graph, const Signature& signature);

// The kernel of a graph that hasPhases. `lower` makes the kernel of one that has none.
ir::Kernel lowerInPhases(const Graph& graph, const Signature& signature,
                         const std::function<ir::Kernel(Graph, const Signature&)>& lower);

}  // namespace opc::lower

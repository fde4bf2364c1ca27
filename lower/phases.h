// An op that reduces over its batch runs as a list of ordinary kernels, its phases, with tensors of its own between
// them. So does one that has an output with `?`: the host reads its size, and allocates it for a last phase to fill.
#pragma once

#include <functional>

#include "graph/graph.h"
#include "ir/ir.h"

namespace opc::lower {

using Lower = std::function<ir::Kernel(Graph, const Signature&)>;

// Before differentiating: gives what runs once its own copy of the terms that it uses, and lets the batch elements read
// shared floats only through a Provided that is kSpreads. The gradient of that is a sum over the batch. An op without
// phases stays as it is, unless it computes a costly shared value, such as `sum(w * w)`.
void separateShared(Graph& graph, const Signature& signature);

// The kernel of such an op. `lower` makes the kernel of a graph that needs no phases.
ir::Kernel lowerInPhases(const Graph& graph, const Signature& signature, const Lower& lower);

// The kernel of an op or of a round. That of a gradient has phases if a call may broadcast an input of which each
// element reads little. The first of those is then the whole kernel for other calls. A later one whose `count` is an
// output runs over that output's own batch, as do the held tensors that it has.
ir::Kernel lowerForBroadcasts(Graph graph, const Signature& signature, const Lower& lower);

}  // namespace opc::lower

// The passes that follow inlining, in the order that lower.cc runs them.
#pragma once

#include <unordered_set>

#include "graph/graph.h"
#include "lower/checks.h"

namespace opc::lower {

// These put stable forms in place of the usual spellings of the sigmoid, softplus and the Euclidean norm.
void stabilizeLogistics(Graph& graph, const Signature& signature);
void stabilizeNorms(Graph& graph, const Signature& signature);

// In a batched body, makes `running` the reads of a `ref` without `...` that any update uses.
void markReadsOfUpdates(Graph& graph, const Signature& signature);

// Fills the kernel: buffers, preconditions, and stages that fill temporaries, then check, then write the results.
CheckedRanges buildStages(const Graph& graph, Workspace& work);

// Marks the Loads that cannot be out of range.
void proveLoads(Workspace& work, const CheckedRanges& checked);

// The `running` Loads that stay so: they lie in a part that is set from itself. One that must wait for the earlier
// updates of its own batch element gets the position of its stage as its `number`.
std::unordered_set<ir::NodeId> findRunningLoads(Workspace& work);

// Makes every other read of a `ref` see it as it was at the call.
void protectRefs(Workspace& work);

// A copy of the kernel with only what its checks and results use, and with Indexes numbered by depth.
ir::Kernel compact(Workspace& work);

}  // namespace opc::lower

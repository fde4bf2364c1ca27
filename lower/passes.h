// The passes that follow inlining, in the order that lower.cc runs them.
#pragma once

#include "lower/checks.h"
#include "lower/graph.h"

namespace opc::lower {

// Fills the kernel: buffers, preconditions, and stages that fill temporaries, then check, then write the results.
CheckedRanges buildStages(const Graph& graph, Workspace& work);

// Marks the Loads that cannot be out of range.
void proveLoads(Workspace& work, const CheckedRanges& checked);

// Makes every read of a `ref` see it as it was at the call.
void protectRefs(Workspace& work);

// A copy of the kernel with only what its checks and results use, and with Indexes numbered by depth.
ir::Kernel compact(Workspace& work);

}  // namespace opc::lower

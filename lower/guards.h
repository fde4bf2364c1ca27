// Both sides of a `select` are computed, so a loop whose extent is an attribute or data could run for ever on the very
// values that the author has ruled out. This finds the conditions under which such a loop counts, and elsewhere gives
// it no steps. A gradient is derived afterwards, and so has the same extents.
#pragma once

#include "graph/graph.h"

namespace opc::lower {

// Puts Extent terms in place of the extents and sizes that could be huge. With a condition that is not uniform, a
// uniform loop could no longer share vectors across the batch or fill a Temporary. So it gets one only if it is a
// Reduce's and the condition tests what its extent is made of, and then only whether that holds for any element.
void limitExtents(Graph& graph, const Signature& signature);

}  // namespace opc::lower

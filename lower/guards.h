// Both sides of a `select` are computed, so a loop whose extent is an attribute or data could run for ever on the very
// values that the author has ruled out. This finds the conditions under which such a loop counts, and elsewhere gives
// it no steps. A gradient is derived afterwards, and so has the same extents.
#pragma once

#include "lower/graph.h"

namespace opc::lower {

// Puts Extent terms in place of the extents and sizes that could be huge. A uniform one gets only uniform conditions:
// with any other, its loop could no longer share vectors or fill a Temporary.
void limitExtents(Graph& graph, const Signature& signature);

}  // namespace opc::lower

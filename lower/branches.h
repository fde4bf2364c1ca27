// In a loop, a Store whose guard fails takes no time. So that its gradient takes none either, and leaves nothing on a
// tape, it first goes into a Loop of its own, which has one step if the guard holds and otherwise none.
// So does an inner Loop that may have no steps.
#pragma once

#include "graph/graph.h"

namespace opc::lower {

void encloseBranches(Graph& graph, const Signature& signature);

}  // namespace opc::lower

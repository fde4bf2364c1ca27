#pragma once

#include "graph/graph.h"

namespace opc {

// Throws std::logic_error if the graph breaks a rule of graph.h, which is a fault of the pass that made it.
void verify(const Graph& graph);

}  // namespace opc

#pragma once

#include <string>

#include "graph/graph.h"

namespace opc {

// One line for each term, for OPC_DUMP_IR.
std::string print(const Graph& graph);

}  // namespace opc

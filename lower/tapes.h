#pragma once

#include <optional>

#include "graph/graph.h"
#include "ir/ir.h"

namespace opc::lower {

// Makes each room of a tape that the graph reads a size, and the steps that it must hold an output. If there are any,
// returns the signature that has them; see ir/tapes.h.
std::optional<Signature> measureTapes(Graph& graph, const Signature& signature);

// Keeps the run that measures from adding to the outputs that continue.
void addOnlyOnce(ir::Kernel& kernel, const Signature& signature);

}  // namespace opc::lower

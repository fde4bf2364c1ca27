#pragma once

#include "graph/graph.h"

namespace opc::autodiff {

// By term: whether it has a derivative by one of these inputs.
std::vector<bool> findActive(const Graph& graph, std::span<const uint32_t> inputs);

}  // namespace opc::autodiff

// Forward mode. Its result is made of the same forms as a body is, so either mode can differentiate it again.
#pragma once

#include "graph/graph.h"

namespace opc::autodiff {

// Makes the results the graph's `forwardResults`, unless it is a derivative already.
void keepFaults(Graph& graph);

// Turns a graph into that of its derivative along a direction. That gets a further input for each of `varied`, which is
// that input's tangent, and an output for each float output. `derived` is the signature that has those inputs.
void pushForward(Graph& graph, const Signature& derived, std::span<const uint32_t> varied);

}  // namespace opc::autodiff

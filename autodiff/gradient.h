// The passes on a Graph that gradient ops need.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace opc::autodiff {

// Adds to the graph the gradient that a Call's op names. It takes the Call and one for each float output, and gives one
// for each float input.
using OwnGradient = std::function<TermIds(TermId, const TermIds&)>;

// From the graph of an op, that of its derived gradient op, by reverse mode. It has an output for each of the
// inputs `varied`.
void differentiate(Graph& graph, const Signature& forward, const Signature& derived, std::span<const uint32_t> varied,
                   const OwnGradient& ownGradient);

// The gradient of an input with `...`, of which a batch element reads little, is a Provided of that element's share and
// of a Scatter with the same value. This gives the Scatter, or none for another result.
TermId scatterBeside(const Graph& graph, TermId result);

// For any gradient op with a body: marks the outputs that are summed, and empties those of absent inputs.
void markSums(Graph& graph, const Signature& signature);

}  // namespace opc::autodiff

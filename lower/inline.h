#pragma once

#include "graph/graph.h"

namespace opc::lower {

// A copy of the graph with the bodies of its callees in place of its Calls. A term from another file than the op's
// takes the span of the call that led to it.
// With `marksCalls`, the call of an op that has `@grad(Other)` also leaves a Call, which is a float. Its operands are
// the inputs, attributes and sizes for one element of its batch, and then the shapes of the float outputs. Each float
// output is a Result of that and of its value.
Graph inlineCalls(const Graph& graph, const Signature& signature, bool marksCalls = false);

// Adds the body of Other for such a Call, given the gradients of its float outputs. Returns those of its float inputs.
TermIds inlineOwnGradient(Graph& graph, const Signature& signature, TermId marked, const TermIds& gradients);

// Leaves only the value of each Result.
void unmarkCalls(Graph& graph);

}  // namespace opc::lower

#pragma once

#include <functional>

#include "lower/fuse.h"

namespace opc::lower {

// Adds the stages of the graph's Stores and Loops, in order, and tells the fuser where their results lie. A value
// changes in place wherever it is the latest of its buffer; protectVariables then saves what is still needed.
// `afterForward` is called as soon as a derived op's forward results can be read.
void addStatements(const Graph& graph, const Domains& domains, Workspace& work, Faults& faults, Fuser& fuser,
                   const std::function<void()>& afterForward);

}  // namespace opc::lower

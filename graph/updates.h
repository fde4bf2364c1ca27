#pragma once

#include "graph/graph.h"

namespace opc {

// Makes each `ref` a plain input, as it is in a derivative.
inline void dropUpdates(Graph& graph) {
  graph.updates.clear();
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) graph.terms[id].inPlace = false;
}

}  // namespace opc

// Where only running a loop tells how many steps its tapes must hold, their first size is a room: a Size that no
// signature has. The gradient reads min(steps taken, room) rows, and that term tells lower/tapes.cc what to measure.
#pragma once

#include "graph/graph.h"

namespace opc {

inline constexpr uint32_t kFirstRoom = 1U << 30;
inline constexpr uint32_t kFillsTape = 2;  // the `number` of a Loop that does nothing else

inline bool isRoom(const Term& term) { return term.form == TermForm::Size && term.number >= kFirstRoom; }

// Only the kernel that measures a room knows it, so such an array cannot pass to another.
inline bool isMeasured(const Graph& graph, const Term& array) {
  return !array.shape.empty() && isRoom(graph.terms[array.shape[0]]);
}

}  // namespace opc

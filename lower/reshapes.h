// Undoes the index arithmetic of reshapes, so that loops walk memory as they would without them.
#pragma once

#include "lower/workspace.h"

namespace opc::lower {

// `op` on indices of a reshape, which are in range wherever they count. So (a * n + b) / n is a if b is below n, and
// i / n * n + i % n is i.
ir::NodeId applyInReshape(Workspace& work, Operator op, ir::NodeId left, ir::NodeId right);

// Once the preconditions are known, marks the digits that are whole; see ir::kWholeDigits.
void markWholeDigits(Workspace& work);

}  // namespace opc::lower

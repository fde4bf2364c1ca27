// A serial loop reports no fault itself, since its results may yet be discarded. It notes which site failed first, with
// the values for the message, and stops. Its results then have a fault that reads those notes.
#pragma once

#include <vector>

#include "lower/faults.h"

namespace opc::lower {

struct Noted {
  FaultId fault;      // for after the loop
  ir::NodeId failed;  // for the end of a step; absent if no step can fail
};

// Adds the stages that note the fault of one step of the innermost of `steps`, and those that must precede its loop.
// With `row`, an Index over the steps, each step has notes of its own, and the fault is a function of that Index.
Noted noteFault(Workspace& work, Faults& faults, FaultId fault, const std::vector<ir::NodeId>& steps, ir::NodeId row);

}  // namespace opc::lower

// A measured tape for each batch element would be as long as the longest. So they all share one, in which each starts
// at a row that the host gives it. See runtime/cuda/tapes.h.
#pragma once

#include <set>

#include "ir/ir.h"

namespace opc::schedule::cuda {

// Makes the signature that of ir::withMeasures, with a further size for each loop: the rows of its tapes. The loop's
// output gets a second element, which has the first row. Returns the tapes.
std::set<ir::BufferId> shareTapes(Signature& signature, ir::Kernel& kernel);

}  // namespace opc::schedule::cuda

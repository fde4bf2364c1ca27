// Cuts a stage that has a Contraction into blocks that fit the cache:
//
//   for each block of rows and columns
//     for each block of terms
//       compute each operand into a panel
//       totals += the reduction over those panels    (in tiles; see runtime/cpu/tiles.inc)
//     do what the stage did, with the totals in place of the Reduce
#pragma once

#include "schedule/cpu/contraction.h"

namespace opc::schedule::cpu {

// Appends those stages to the kernel's. The stage has no check, and its loops are the Contraction's free Indexes.
// The two serial loops take the numbers after `lastStep`.
Tiling addBlocks(Editor& editor, const ir::Stage& stage, const Contraction& contraction, uint32_t lastStep);

}  // namespace opc::schedule::cpu

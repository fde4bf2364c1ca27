// The CPU's own passes. plan.cc runs them.
#pragma once

#include "schedule/cpu/plan.h"
#include "schedule/passes.h"

namespace opc::schedule::cpu {

// Turns summed outputs into the ordinary buffers that runtime/cpu/sums.h supplies, and keeps long sums accurate.
std::vector<Sum> placeSums(ir::Kernel& kernel);

// Gives a stage that flattens an array the loops of that array.
void splitDigits(ir::Kernel& kernel);

// Of each nest, the innermost loop, unless the Reduces within it have the contiguous loads.
void vectorizeLoops(const Usage& usage, Schedule& schedule);
// The loop over the batch, with every other loop serial inside it. False, with nothing changed, if it cannot be.
bool vectorizeBatch(const Usage& usage, Schedule& schedule);
// How lanes reach a buffer at these subscripts: Plain, Contiguous, Strided or Gathered.
Method accessOf(const Schedule& schedule, ir::BufferId buffer, std::span<const ValueId> indices);

// How each write stores, what each vector loop asks of its buffers, and which short loops are unrolled.
void chooseAccesses(const Usage& usage, Schedule& schedule);

}  // namespace opc::schedule::cpu

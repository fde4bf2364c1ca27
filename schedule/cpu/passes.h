// The CPU's own passes. plan.cc runs them.
#pragma once

#include "schedule/cpu/plan.h"
#include "schedule/passes.h"

namespace opc::schedule::cpu {

// Turns summed outputs into the ordinary buffers that runtime/cpu/sums.h supplies, and keeps long sums accurate.
std::vector<Sum> placeSums(ir::Kernel& kernel);

// Gives a stage that flattens an array the loops of that array.
void splitDigits(ir::Kernel& kernel);

// Gives each costly part of a concat a stage of its own.
void splitParts(ir::Kernel& kernel);

// Of each nest, the innermost loop, unless the Reduces within it have the contiguous loads.
void vectorizeLoops(const Usage& usage, Schedule& schedule);
// The loop over the batch, with every other loop serial inside it. False, with nothing changed, if it cannot be.
bool vectorizeBatch(const Usage& usage, Schedule& schedule);
// How lanes reach a buffer at these subscripts: Plain, Contiguous, Strided or Gathered.
Method accessOf(const Schedule& schedule, ir::BufferId buffer, std::span<const ValueId> indices);
// Whether lanes at these subscripts lie two apart in one row.
bool takesEveryOther(const Schedule& schedule, std::span<const ValueId> indices);

// How each write stores, what each vector loop asks of its buffers, and which short loops are unrolled.
void chooseAccesses(const Usage& usage, Schedule& schedule);

// Makes functions of the nests of a long schedule, and of stretches of a costly loop.
void outline(Schedule& schedule);

// Says which nests and writes serve only some outputs of a gradient, so that a call can leave them out.
void skipUnwanted(Plan& plan);

}  // namespace opc::schedule::cpu

// The passes that every device's plan is made with, in the order that they run.
#pragma once

#include <span>

#include "schedule/schedule.h"
#include "schedule/usage.h"

namespace opc::schedule {

// Decides which Temporaries are `batched`. The others are tables, which all batch elements share. A costly row that is
// the same for all, such as the frequencies of a rotary embedding, becomes one.
void makeTables(ir::Kernel& kernel);

// For a node that may run where the loops around it would not have, on which the proof of a Load may rest.
void distrust(const ir::Kernel& kernel, ir::Node& node);

bool fillsTable(const ir::Kernel& kernel, const ir::Stage& stage);
bool hasBatch(const ir::Kernel& kernel);

// Makes the batch a loop and a subscript, and puts a launch in front that fills the Snapshots. With `byRuns`,
// the loop starts again at each run, and otherwise its Index is the Position. Returns each node's new id.
std::vector<ir::NodeId> loopOverBatch(ir::Kernel& kernel, bool byRuns = false);

// The stages of each launch.
std::vector<std::span<const ir::Stage>> launchesOf(const ir::Kernel& kernel);

// What may move out of a launch's outer loops. A GPU joins a Reduce only among the threads that share an iteration.
enum class Hoisting : uint8_t { All, OnlyValues };

// Puts each node in the outermost loop that binds its Indexes. The stages that start with the loops `outer` share them.
// Up to `mostReductions` Reduces over the same loops share a nest.
Schedule place(const Usage& usage, std::span<const ir::NodeId> outer, Hoisting hoisting,
               size_t mostReductions = SIZE_MAX);

// The host's code for the preconditions and the nodes, which need no loop.
Sizes placeSizes(const ir::Kernel& kernel, std::span<const ir::Check> preconditions, std::span<const ir::NodeId> nodes,
                 Overview* shared = nullptr);

// Gives a variable to each value that has a name, several uses or a long expression.
void chooseVariables(Schedule& schedule);

// Verifies what a pass leaves, and prints it for OPC_DUMP_IR.
void after(std::string_view pass, const ir::Kernel& kernel, const Signature& signature);
void after(std::string_view pass, const Schedule& schedule);

// The dimensions of the buffers that are present.
std::vector<ir::NodeId> dimensionsOf(const ir::Kernel& kernel, bool onlyArguments);

}  // namespace opc::schedule

#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "ir/ir.h"

namespace opc::ir::reference {

// The loops of a stage or a Reduce, and the nodes to compute in each. Every node is computed as early as it can be.
struct Nest {
  std::vector<NodeId> loops;
  // steps[0] are needed before the loops, and steps[n + 1] each time that loops[n] takes a value.
  // For a Reduce, whatever is around it computes steps[0], and they are only the nodes that it uses directly.
  std::vector<std::vector<NodeId>> steps;
};

struct Schedule {
  explicit Schedule(const Kernel& kernel);

  std::vector<NodeId> uniform;  // what the preconditions and shapes use, in order
  std::vector<Nest> stages;
  std::unordered_map<NodeId, Nest> reductions;
};

}  // namespace opc::ir::reference

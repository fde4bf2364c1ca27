// Ways through a kernel that never recurse.
#pragma once

#include <utility>
#include <vector>

#include "ir/ir.h"

namespace opc::ir {

// Calls `visit` with each NodeId that the check or stage holds, by reference.
template <class CheckType, class Visit>
void forEachNodeOfCheck(CheckType& check, Visit&& visit) {
  visit(check.failed);
  for (auto& value : check.values) visit(value);
}

template <class StageType, class Visit>
void forEachNodeOfStage(StageType& stage, Visit&& visit) {
  for (auto& step : stage.steps) visit(step);
  if (stage.stop) visit(stage.stop);
  for (auto& loop : stage.loops) visit(loop);
  for (auto& check : stage.checks) forEachNodeOfCheck(check, visit);
  for (auto& write : stage.writes) {
    for (auto& index : write.indices) visit(index);
    visit(write.value);
    if (write.guard) visit(write.guard);
  }
}

// Likewise for all that the kernel holds outside its nodes.
template <class Visit>
void forEachRoot(Kernel& kernel, Visit&& visit) {
  for (Check& check : kernel.preconditions) forEachNodeOfCheck(check, visit);
  for (BufferId id{0}; id.index < kernel.buffers.size(); ++id.index) {
    for (NodeId& size : kernel.buffers[id].shape) {
      if (size) visit(size);
    }
  }
  for (Stage& stage : kernel.stages) forEachNodeOfStage(stage, visit);
}

// Makes the kernel's nodes again, in order. `remake(id, node, moved)` gets the old node `id` with its new operands, and
// the new ids of the nodes before it. It returns the new node that takes its place.
template <class Remake>
void rewrite(Kernel& kernel, Remake&& remake) {
  Store<Node> old = std::exchange(kernel.nodes, {});
  std::vector<NodeId> moved;
  for (NodeId id{0}; id.index < old.size(); ++id.index) {
    for (NodeId& operand : old[id].operands) operand = moved[operand.index];
    moved.push_back(remake(id, std::move(old[id]), moved));
  }
  forEachRoot(kernel, [&](NodeId& id) { id = moved[id.index]; });
}

// Finds the nodes that some roots use, each once.
class Reach {
 public:
  explicit Reach(const Kernel& kernel) : kernel_(kernel), reached_(kernel.nodes.size()) {}

  // Calls `visit` with every node under `root` that was not reached before.
  template <class Visit>
  void from(NodeId root, Visit&& visit) {
    for (std::vector<NodeId> pending = {root}; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (reached_[id.index]) continue;
      reached_[id.index] = true;
      visit(id);
      const std::vector<NodeId>& operands = kernel_.nodes[id].operands;
      pending.insert(pending.end(), operands.begin(), operands.end());
    }
  }

 private:
  const Kernel& kernel_;
  std::vector<bool> reached_;
};

}  // namespace opc::ir

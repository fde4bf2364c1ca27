#include <algorithm>
#include <unordered_map>

#include "ir/walk.h"
#include "lower/passes.h"
#include "lower/reshapes.h"

namespace opc::lower {
namespace {

using ir::NodeId;

class LoadProver {
 public:
  LoadProver(Workspace& work, const CheckedRanges& checked) : work_(work), checked_(checked) {}

  void run() {
    ir::Reach reach(work_.kernel);
    std::vector<NodeId> loads;
    const auto visit = [&](NodeId id) {
      const ir::Node& node = work_.build[id];
      if (node.form == ir::Form::Load && !node.proven) loads.push_back(id);
      if (node.form == ir::Form::Reduce) bind(std::span(node.operands).subspan(2), work_.dependence.freeIndexes(id));
    };
    for (const ir::Stage& stage : work_.kernel.stages) {
      bind(stage.loops, {});
      ir::forEachNodeOfStage(stage, [&](NodeId root) { reach.from(root, visit); });
    }
    for (NodeId load : loads) work_.kernel.nodes[load].proven = isInRange(load);
  }

 private:
  void bind(std::span<const NodeId> indexes, const ir::IndexSet& within) {
    for (NodeId index : indexes) {
      ir::IndexSet& around = around_.try_emplace(index, within).first->second;
      around = ir::subtract(around, ir::subtract(around, within));
    }
  }

  // Whether a loop over the extent is running wherever the Load has a value.
  bool runsAround(NodeId load, NodeId extent) {
    const auto hasExtent = [&](NodeId index) {
      return unclamped(work_.build, work_.build[index].operands[0]) == extent;
    };
    const ir::IndexSet& own = work_.dependence.freeIndexes(load);
    return std::any_of(own.begin(), own.end(), [&](NodeId index) {
      const ir::IndexSet& outer = around_[index];
      return hasExtent(index) || std::any_of(outer.begin(), outer.end(), hasExtent);
    });
  }

  bool isInRange(NodeId load) {
    const ir::Node& node = work_.build[load];
    for (size_t d = 0; d < node.operands.size(); ++d) {
      const NodeId size = work_.kernel.buffers[node.buffer].shape[d];
      const auto [first, last] = checked_.equal_range({node.operands[d], size});
      const bool checked = std::any_of(first, last, [&](const auto& entry) {
        return std::all_of(entry.second.begin(), entry.second.end(),
                           [&](NodeId extent) { return runsAround(load, extent); });
      });
      if (!checked && !work_.bounds.isInRange(node.operands[d], size, load)) return false;
    }
    return true;
  }

  Workspace& work_;
  const CheckedRanges& checked_;
  std::unordered_map<NodeId, ir::IndexSet> around_;  // by Index: the loops that enclose it everywhere
};

}  // namespace

void proveLoads(Workspace& work, const CheckedRanges& checked) {
  LoadProver(work, checked).run();
  markWholeDigits(work);
}

}  // namespace opc::lower

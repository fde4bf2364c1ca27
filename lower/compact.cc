#include <algorithm>
#include <ranges>

#include "ir/copier.h"
#include "ir/walk.h"
#include "lower/passes.h"

namespace opc::lower {
namespace {

using ir::NodeId;
using Role = ir::Buffer::Role;

class Compactor {
 public:
  explicit Compactor(Workspace& work)
      : old_(work.kernel), copier_(old_, work.dependence, build_, dependence_), buffers_(old_.buffers.size()) {
    copier_.adjust = [&](ir::Node& node) {
      if (node.buffer) node.buffer = buffers_[node.buffer.index];
    };
  }

  ir::Kernel run() && {
    const std::vector<ir::Stage> stages = findLiveStages();
    kernel_.types = old_.types;
    for (ir::BufferId id{0}; id.index < old_.buffers.size(); ++id.index) {
      const Role role = old_.buffers[id].role;
      if (role == Role::Input || role == Role::Output || read_[id.index])
        buffers_[id.index] = kernel_.buffers.add(old_.buffers[id]);
    }
    for (ir::BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) {
      for (NodeId& size : kernel_.buffers[id].shape) size = size ? copier_.copy(size, {}) : size;
    }
    kernel_.preconditions = old_.preconditions;
    for (ir::Check& check : kernel_.preconditions)
      ir::forEachNodeOfCheck(check, [&](NodeId& id) { id = copier_.copy(id, {}); });
    for (const ir::Stage& stage : stages) kernel_.stages.push_back(copyStage(stage));
    return std::move(kernel_);
  }

 private:
  // Simplifying may have left a Temporary unread.
  std::vector<ir::Stage> findLiveStages() {
    std::vector<ir::Stage> live;
    size_t found = 0;
    read_.assign(old_.buffers.size(), false);
    ir::Reach reach(old_);
    const auto visit = [&](NodeId id) {
      ++found;
      if (const ir::BufferId buffer = old_.nodes[id].buffer) read_[buffer.index] = true;
    };
    const auto matters = [&](const ir::Write& write) {
      return old_.buffers[write.buffer].role != Role::Temporary || read_[write.buffer.index];
    };
    std::set<NodeId> running;  // the Steps of the live stages
    // A stage of a serial loop may write what an earlier one reads in the next step.
    for (size_t known = SIZE_MAX; known != found && (known == SIZE_MAX || !running.empty());) {
      known = found;
      live.clear();
      for (ir::Stage stage : old_.stages | std::views::reverse) {
        std::erase_if(stage.writes, std::not_fn(matters));
        if (stage.checks.empty() && stage.writes.empty() && !(stage.stop && running.contains(stage.steps.back())))
          continue;
        ir::forEachNodeOfStage(stage, [&](NodeId root) { reach.from(root, visit); });
        for (const ir::Write& write : stage.writes) {
          if (write.spare) read_[write.spare.index] = true;
        }
        for (const NodeId step : stage.steps) found += running.insert(step).second ? 1 : 0;
        live.push_back(std::move(stage));
      }
    }
    std::reverse(live.begin(), live.end());
    return live;
  }

  ir::Stage copyStage(ir::Stage stage) {
    ir::Renaming renaming;
    copier_.copyLoops(stage.loops, 0, renaming);
    ir::forEachNodeOfStage(stage, [&](NodeId& id) { id = copier_.copy(id, renaming); });
    for (ir::Write& write : stage.writes) {
      write.buffer = buffers_[write.buffer.index];
      if (write.spare) write.spare = buffers_[write.spare.index];
      if (write.guard && build_.isTrue(write.guard)) write.guard = {};
    }
    return stage;
  }

  const ir::Kernel& old_;
  ir::Kernel kernel_;
  ir::Builder build_{kernel_};
  ir::Dependence dependence_{kernel_};
  ir::Copier copier_;
  std::vector<bool> read_;             // by old buffer
  std::vector<ir::BufferId> buffers_;  // by old buffer
};

}  // namespace

ir::Kernel compact(Workspace& work) { return Compactor(work).run(); }

}  // namespace opc::lower

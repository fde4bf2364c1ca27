#include <algorithm>

#include "ir/walk.h"
#include "lower/demand.h"
#include "lower/passes.h"

namespace opc::lower {
namespace {

using ir::NodeId;
using Role = ir::Buffer::Role;

class Compactor {
 public:
  explicit Compactor(Workspace& work) : work_(work), old_(work.kernel), buffers_(old_.buffers.size()) {}

  ir::Kernel run() && {
    const std::vector<const ir::Stage*> stages = findLiveStages();
    kernel_.types = old_.types;
    for (ir::BufferId id{0}; id.index < old_.buffers.size(); ++id.index) {
      const Role role = old_.buffers[id].role;
      if (role == Role::Input || role == Role::Output || read_[id.index])
        buffers_[id.index] = kernel_.buffers.add(old_.buffers[id]);
    }
    for (ir::BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) {
      for (NodeId& size : kernel_.buffers[id].shape) size = size ? copy(size, {}) : size;
    }
    kernel_.preconditions = old_.preconditions;
    for (ir::Check& check : kernel_.preconditions)
      ir::forEachNodeOfCheck(check, [&](NodeId& id) { id = copy(id, {}); });
    for (const ir::Stage* stage : stages) kernel_.stages.push_back(copyStage(*stage));
    return std::move(kernel_);
  }

 private:
  using Renaming = std::vector<std::pair<NodeId, NodeId>>;  // old Indexes and their copies

  // Simplifying may have left a Temporary unread.
  std::vector<const ir::Stage*> findLiveStages() {
    std::vector<const ir::Stage*> live;
    read_.assign(old_.buffers.size(), false);
    ir::Reach reach(old_);
    const auto visit = [&](NodeId id) {
      if (const ir::BufferId buffer = old_.nodes[id].buffer) read_[buffer.index] = true;
    };
    const auto matters = [&](const ir::Write& write) {
      return old_.buffers[write.buffer].role != Role::Temporary || read_[write.buffer.index];
    };
    for (auto stage = old_.stages.rbegin(); stage != old_.stages.rend(); ++stage) {
      if (stage->checks.empty() && std::none_of(stage->writes.begin(), stage->writes.end(), matters)) continue;
      ir::forEachNodeOfStage(*stage, [&](NodeId root) { reach.from(root, visit); });
      live.push_back(&*stage);
    }
    std::reverse(live.begin(), live.end());
    return live;
  }

  ir::Stage copyStage(ir::Stage stage) {
    Renaming renaming;
    for (NodeId loop : stage.loops) {
      const NodeId extent = copy(old_.nodes[loop].operands[0], renaming);
      renaming.emplace_back(loop, copyIndex(loop, extent, static_cast<uint32_t>(renaming.size())));
    }
    ir::forEachNodeOfStage(stage, [&](NodeId& id) { id = copy(id, renaming); });
    for (ir::Write& write : stage.writes) {
      write.buffer = buffers_[write.buffer.index];
      if (write.guard && build_.isTrue(write.guard)) write.guard = {};
    }
    return stage;
  }

  NodeId copyIndex(NodeId old, NodeId extent, uint32_t depth) {
    const NodeId index = build_.index(extent, depth);
    build_.label(index, old_.nodes[old].name, old_.nodes[old].line);
    return index;
  }

  Place placeOf(NodeId id, const Renaming& renaming) {
    Place place{id.index, {}};
    for (NodeId index : work_.dependence.freeIndexes(id)) {
      size_t at = 0;
      while (renaming.at(at).first != index) ++at;
      place.coordinates.push_back(renaming[at].second);
    }
    return place;
  }

  NodeId copy(NodeId id, const Renaming& renaming) {
    return demand_.solve(placeOf(id, renaming), [&](const Place& place) { return copyNode(place); });
  }

  std::optional<NodeId> copyNode(const Place& place) {
    ir::Node node = old_.nodes[{place.node}];
    if (node.form == ir::Form::Index) return place.coordinates.back();
    Renaming renaming;
    uint32_t depth = 0;
    for (NodeId index : work_.dependence.freeIndexes({place.node})) {
      renaming.emplace_back(index, place.coordinates[renaming.size()]);
      depth = std::max(depth, build_[renaming.back().second].number + 1);
    }
    for (size_t i = 2; node.form == ir::Form::Reduce && i < node.operands.size(); ++i) {
      const NodeId index = node.operands[i];
      const std::optional<NodeId> extent = demand_.need(placeOf(old_.nodes[index].operands[0], renaming));
      if (!extent) return std::nullopt;
      renaming.emplace_back(index, copyIndex(index, *extent, depth++));
    }
    bool ready = true;
    for (NodeId& operand : node.operands) {
      operand = demand_.need(placeOf(operand, renaming)).value_or(NodeId{});
      ready = ready && operand;
    }
    if (!ready) return std::nullopt;
    if (node.buffer) node.buffer = buffers_[node.buffer.index];
    return build_.add(std::move(node));
  }

  Workspace& work_;
  const ir::Kernel& old_;
  ir::Kernel kernel_;
  ir::Builder build_{kernel_};
  std::vector<bool> read_;             // by old buffer
  std::vector<ir::BufferId> buffers_;  // by old buffer
  Demand<NodeId> demand_;
};

}  // namespace

ir::Kernel compact(Workspace& work) { return Compactor(work).run(); }

}  // namespace opc::lower

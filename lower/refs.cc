// An input reads as it was at the call. Where a write could come first, the read moves to a copy made before it.
#include <algorithm>
#include <unordered_map>

#include "ir/walk.h"
#include "lower/passes.h"

namespace opc::lower {
namespace {

using ir::BufferId;
using ir::NodeId;
using Role = ir::Buffer::Role;

constexpr size_t kNever = SIZE_MAX;

// For each buffer, the first stage that writes it, if it is a `ref`. One that is a variable may be left out.
std::vector<size_t> firstWriters(const ir::Kernel& kernel, bool variables) {
  std::vector<size_t> writers(kernel.buffers.size(), kNever);
  for (size_t stage = kernel.stages.size(); stage-- > 0;) {
    for (const ir::Write& write : kernel.stages[stage].writes) {
      if (kernel.buffers[write.buffer].role == Role::Input && (variables || write.version == 0))
        writers[write.buffer.index] = stage;
    }
  }
  return writers;
}

// Makes every node again, as `remake(id, node with new operands)` says, for the stages from `first` on.
template <class Remake>
void rewrite(Workspace& work, size_t first, Remake&& remake) {
  std::vector<NodeId> updated(work.kernel.nodes.size());
  for (NodeId id{0}; id.index < updated.size(); ++id.index) {
    ir::Node node = work.build[id];
    for (NodeId& operand : node.operands) operand = updated[operand.index];
    updated[id.index] = remake(id, std::move(node));
  }
  for (ir::Stage& stage : std::span(work.kernel.stages).subspan(first)) {
    ir::forEachNodeOfStage(stage, [&](NodeId& id) { id = updated[id.index]; });
  }
}

// A `ref` without `...` needs a Snapshot if another batch element may have written it, or if a loop's extent reads it.
void takeSnapshots(Workspace& work) {
  ir::Kernel& kernel = work.kernel;
  const std::set<NodeId> running = findRunningLoads(work);
  const bool batched = std::any_of(kernel.buffers.begin(), kernel.buffers.end(), [](auto& b) { return b.batched; });
  const std::vector<size_t> writers = firstWriters(kernel, true);
  std::unordered_map<BufferId, BufferId> snapshots;
  const auto consider = [&](NodeId id) {
    const BufferId read = kernel.nodes[id].buffer;
    if (!read || running.contains(id) || kernel.nodes[id].version != 0 || writers[read.index] == kNever ||
        kernel.buffers[read].batched || snapshots.contains(read))
      return;
    ir::Buffer copy = kernel.buffers[read];
    copy.role = Role::Snapshot;
    snapshots[read] = kernel.buffers.add(std::move(copy));
  };
  ir::Reach all(kernel);
  ir::Reach extents(kernel);
  const auto visit = [&](NodeId id) {
    if (batched) consider(id);
    if (kernel.nodes[id].form == ir::Form::Index) extents.from(id, consider);
  };
  for (const ir::Stage& stage : kernel.stages)
    ir::forEachNodeOfStage(stage, [&](NodeId root) { all.from(root, visit); });
  if (snapshots.empty() && std::ranges::none_of(kernel.nodes, &ir::Node::running)) return;
  rewrite(work, 0, [&](NodeId id, ir::Node node) {
    node.running = running.contains(id);
    if (auto found = snapshots.find(node.buffer); found != snapshots.end() && !node.running && node.version == 0)
      node.buffer = found->second;
    return work.build.add(std::move(node));
  });
}

// Moves the Loads and Reduces that could see a write into temporaries, which are filled before any `ref` is
// written.
class Spiller {
 public:
  explicit Spiller(Workspace& work)
      : work_(work),
        stages_(work.kernel.stages),
        writers_(firstWriters(work.kernel, false)),
        first_(writers_.empty() ? kNever : *std::min_element(writers_.begin(), writers_.end())) {}

  void run() {
    if (first_ == kNever) return;
    findOverwrites();
    std::vector<size_t> lastReader(overwritten_.size(), 0);  // plus one; zero if no stage from first_ on uses it
    for (size_t stage = first_; stage < stages_.size(); ++stage) {
      ir::forEachNodeOfStage(stages_[stage], [&](NodeId root) { lastReader[root.index] = stage + 1; });
    }
    for (auto at = static_cast<uint32_t>(lastReader.size()); at-- > 0;) {
      if (lastReader[at] == 0) continue;
      if (isAtRisk({at}, lastReader[at] - 1)) {
        spill({at});
        continue;
      }
      for (NodeId operand : work_.build[{at}].operands) {
        lastReader[operand.index] = std::max(lastReader[operand.index], lastReader[at]);
      }
    }
    if (spills_.empty()) return;
    rewrite(work_, first_, [&](NodeId id, ir::Node node) {
      const auto found = copies_.find(id);
      return found != copies_.end() ? found->second : work_.build.add(std::move(node));
    });
    stages_.insert(stages_.begin() + static_cast<ptrdiff_t>(first_), spills_.begin(), spills_.end());
  }

 private:
  void findOverwrites() {
    for (const ir::Node& node : work_.kernel.nodes) {
      size_t stage = node.buffer ? writers_[node.buffer.index] : kNever;
      for (NodeId operand : node.operands) stage = std::min(stage, overwritten_[operand.index]);
      overwritten_.push_back(stage);
    }
  }

  bool isAtRisk(NodeId id, size_t reader) const {
    const ir::Node& node = work_.build[id];
    if (node.form != ir::Form::Load && node.form != ir::Form::Reduce) return false;
    const size_t writer = node.form == ir::Form::Load ? writers_[node.buffer.index] : overwritten_[id.index];
    if (writer != reader) return writer < reader;
    // Within a stage, an iteration may read the very element that it writes.
    const ir::Stage& stage = stages_[writer];
    const auto same = [&](const ir::Write& write) {
      return write.buffer == node.buffer && write.indices == node.operands;
    };
    return !stage.loops.empty() && std::none_of(stage.writes.begin(), stage.writes.end(), same);
  }

  void spill(NodeId id) {
    const std::vector<NodeId> loops = work_.nest(work_.dependence.freeIndexes(id));
    const ir::Node node = work_.build[id];
    const BufferId buffer = work_.addTemporary(node.name.empty() ? "old" : node.name, node.kind, loops);
    spills_.push_back({.loops = loops, .writes = {{buffer, loops, id, {}, false, node.line}}});
    copies_[id] = work_.build.load(buffer, loops, true);
  }

  Workspace& work_;
  std::vector<ir::Stage>& stages_;
  const std::vector<size_t> writers_;
  const size_t first_;               // the first stage that writes any `ref`
  std::vector<size_t> overwritten_;  // by node: the first stage that writes something it reads
  std::vector<ir::Stage> spills_;
  std::unordered_map<NodeId, NodeId> copies_;
};

}  // namespace

void protectRefs(Workspace& work) {
  takeSnapshots(work);
  protectVariables(work);
  Spiller(work).run();
}

}  // namespace opc::lower

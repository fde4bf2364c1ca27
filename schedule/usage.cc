#include "schedule/usage.h"

#include <algorithm>

#include "ir/walk.h"

namespace opc::schedule {

using ir::Form;

Usage::Usage(const ir::Kernel& kernel, std::span<const ir::Stage> stages)
    : kernel_(kernel),
      stages_(stages),
      dependence_(kernel),
      buffers_(kernel.buffers.size()),
      nodes_(kernel.nodes.size()) {
  studyStages();
  const auto use = [&](ir::NodeId id) { ++nodes_[id.index].uses; };
  for (const ir::Stage& stage : stages) ir::forEachNodeOfStage(stage, use);
  for (uint32_t i = kernel_.nodes.size(); i-- > 0;) {
    if (nodes_[i].uses > 0) std::ranges::for_each(node({i}).operands, use);
  }
  for (ir::NodeId id{0}; id.index < nodes_.size(); ++id.index) study(id);
}

bool Usage::isSafeAhead(ir::NodeId index) const {
  const ir::NodeId extent = node(index).operands[0];
  return node(extent).form == Form::Size || (isSize(extent) && !of(extent).perElement && !checksInLoops_);
}

void Usage::studyStages() {
  std::vector<bool> filled(buffers_.size());  // by an earlier launch
  for (const ir::Stage& stage : kernel_.stages) {
    if (stages_.empty() || stage.launch >= stages_.front().launch) break;
    for (const ir::Write& write : stage.writes) filled[write.buffer.index] = true;
  }
  uint32_t next = 0;
  for (const ir::Stage& stage : stages_) {
    ++next;
    const bool loops = !stage.loops.empty() && stage.loops.back() != kernel_.batch;
    checksInLoops_ = checksInLoops_ || (loops && !stage.checks.empty());
    for (const ir::Write& write : stage.writes) {
      const ir::Buffer& target = buffer(write.buffer);
      BufferUse& use = buffers_[write.buffer.index];
      const bool writtenBefore = filled[write.buffer.index] || (use.written && use.ready != next);
      use.changes = use.changes || writtenBefore || write.accumulate || target.role == ir::Buffer::Role::Input;
      use.changes = use.changes || write.version != 0;
      use.written = true;
      use.ready = next;
      if (write.excess) buffers_[write.excess.index] = use;
      writesShared_ = writesShared_ || (target.isArgument() && !target.batched);
    }
  }
}

void Usage::study(ir::NodeId id) {
  const ir::Node& user = node(id);
  NodeUse& use = nodes_[id.index];
  use.running = user.running;
  use.perElement = stepOf(id) != 0 || user.form == Form::Position;
  for (const ir::NodeId operand : user.operands) {
    const NodeUse& other = of(operand);
    use.perElement = use.perElement || other.perElement;
    use.changes = use.changes || other.changes;
    use.running = use.running || other.running;
    use.ready = std::max(use.ready, other.ready);
    use.level = std::max(use.level, other.level);
  }
  if (user.form == Form::Load) {
    BufferUse& source = buffers_[user.buffer.index];
    source.read = source.read || use.uses > 0;
    use.perElement =
        use.perElement || buffer(user.buffer).batched || (source.written && buffer(user.buffer).isArgument());
    use.running =
        use.running || (user.version != 0 && buffer(user.buffer).isArgument() && !buffer(user.buffer).batched);
    use.changes = use.changes || (source.changes && user.version == 0);
    if (!source.changes) use.ready = std::max(use.ready, source.ready);
  } else if (user.form == Form::Reduce) {
    ++use.level;
    for (size_t i = 2; checksInLoops_ && i < user.operands.size(); ++i) {
      use.perElement = use.perElement || !isSafeAhead(user.operands[i]);
    }
  }
}

}  // namespace opc::schedule

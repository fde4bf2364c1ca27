// A CPU keeps a costly row, such as `e := exp(x - max(x))`, in its cache. Between a GPU's launches the rows of all
// batch elements would go through memory, which takes longer than to compute them again. That gives the same bits,
// since the device's code fuses no operations by itself.
#include <algorithm>

#include "ir/costs.h"
#include "schedule/cuda/passes.h"

namespace opc::schedule::cuda {
namespace {

using ir::NodeId;

class Recomputer {
 public:
  Recomputer(Draft& draft, Stages& stages)
      : draft_(draft), stages_(stages), usage_(draft.kernel, stages, &draft.overview) {}

  void run() {
    for (size_t i = 0; i < stages_.size(); ++i) noteLoads(stages_[i], i);
    for (size_t i = 0; i < stages_.size(); ++i) {
      for (size_t k = stages_[i].writes.size(); k-- > 0;) {
        if (!pays(stages_[i], stages_[i].writes[k])) continue;
        const ir::Write write = stages_[i].writes[k];
        stages_[i].writes.erase(stages_[i].writes.begin() + static_cast<ptrdiff_t>(k));
        for (const size_t reader : readers_[write.buffer]) {
          // A subscript may be such a load too.
          while (loadsIn(stages_[reader], write.buffer) > 0) substitute(write, stages_[reader]);
          noteLoads({.writes = {write}}, reader);
        }
      }
    }
    std::erase_if(stages_,
                  [](const ir::Stage& stage) { return stage.writes.empty() && stage.checks.empty() && !stage.stop; });
  }

 private:
  void noteLoads(const ir::Stage& stage, size_t reader) {
    for (const NodeId id : draft_.nodesOf(stage)) {
      if (draft_[id].buffer) readers_[draft_[id].buffer].insert(reader);
    }
  }

  ptrdiff_t loadsIn(const ir::Stage& stage, ir::BufferId buffer) const {
    return std::ranges::count(draft_.nodesOf(stage), buffer, [&](NodeId id) { return draft_[id].buffer; });
  }

  bool variesInElement(NodeId id) {
    const ir::IndexSet& free = draft_.dependence.freeIndexes(id);
    return std::ranges::any_of(free, [&](NodeId index) { return index != draft_.kernel.batch; });
  }

  // Whether the stage visits each element of an array of that rank only a few times.
  bool isNoDeeperThan(const ir::Stage& stage, size_t rank) {
    return stage.loops.size() <= rank + 1 && std::ranges::none_of(draft_.nodesOf(stage), [&](NodeId id) {
             return draft_[id].form == ir::Form::Reduce &&
                    (variesInElement(id) || draft_[id].operands.size() > rank + 2);
           });
  }

  bool pays(const ir::Stage& stage, const ir::Write& write) {
    const ir::Buffer& buffer = draft_.kernel.buffers[write.buffer];
    const size_t rank = buffer.shape.size();
    const auto extent = [&](NodeId loop) { return draft_.extentOf(loop); };
    if (buffer.role != ir::Buffer::Role::Temporary || !buffer.batched || rank == 0 || write.guard || write.accumulate ||
        write.hasRoutine() || write.indices != stage.loops ||
        !std::ranges::equal(stage.loops, draft_.sizesOf(write.buffer), {}, extent) || !isNoDeeperThan(stage, rank) ||
        ir::hasState(stage) || draft_.dependence.readsVariable(write.value)) {
      return false;
    }
    if (usage_.of(write.buffer).changes || usage_.of(write.value).changes || usage_.of(write.value).running)
      return false;
    int64_t work = 0;
    for (const NodeId id : draft_.nodesOf({.writes = {write}})) {
      if (ir::contains(draft_.dependence.freeIndexes(id), stage.loops.back())) work += cost::of(draft_[id]);
    }
    return std::ranges::all_of(readers_[write.buffer], [&](size_t number) {
      const ir::Stage& reader = stages_[number];
      const ptrdiff_t loads = loadsIn(reader, write.buffer);
      return loads == 0 ||
             (loads * work <= cost::kMostRecomputed && isNoDeeperThan(reader, rank) && !ir::hasState(reader));
    });
  }

  void substitute(const ir::Write& write, ir::Stage& reader) {
    const std::vector<NodeId> sizes = draft_.sizesOf(write.buffer);
    ir::Copier copier = draft_.copier();
    copier.replace = [&](NodeId id, const ir::Renaming& renaming) {
      const ir::Node load = draft_[id];
      if (load.buffer != write.buffer) return NodeId{};
      ir::Renaming at;
      NodeId inRange = draft_.build.boolean(true);
      for (size_t d = 0; d < sizes.size(); ++d) {
        at.emplace_back(write.indices[d], draft_.copier().copy(load.operands[d], renaming));
        if (!load.proven && d > 0) inRange = draft_.build.both(inRange, draft_.inRange(at[d].second, sizes[d]));
      }
      ir::Copier values = draft_.copier();
      values.adjust = [&](ir::Node& node) { node.proven = node.proven && load.proven; };
      return draft_.build.select(inRange, values.copy(write.value, at), draft_.build.constant(load.kind, {}));
    };
    copyStage(draft_, copier, reader);
  }

  Draft& draft_;
  Stages& stages_;
  const Usage usage_;  // it stays true, since what is substituted neither changes nor runs
  std::map<ir::BufferId, std::set<size_t>> readers_;  // the stages that may load each
};

}  // namespace

void recomputeRows(Draft& draft, Stages& stages) { Recomputer(draft, stages).run(); }

}  // namespace opc::schedule::cuda

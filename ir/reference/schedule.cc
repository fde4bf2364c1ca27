#include "ir/reference/schedule.h"

#include <algorithm>
#include <unordered_set>

#include "ir/dependence.h"
#include "ir/walk.h"

namespace opc::ir::reference {
namespace {

class Planner {
 public:
  Planner(const Kernel& kernel, const Schedule& schedule) : kernel_(kernel), schedule_(schedule), dependence_(kernel) {}

  // Unless it is `outermost`, the nest leaves what does not depend on its loops to the one around it.
  Nest plan(std::vector<NodeId> roots, std::span<const NodeId> loops, bool outermost) {
    Nest nest{{loops.begin(), loops.end()}, std::vector<std::vector<NodeId>>(loops.size() + 1)};
    std::unordered_set<NodeId> seen;
    while (!roots.empty()) {
      const NodeId id = roots.back();
      roots.pop_back();
      if (!seen.insert(id).second) continue;
      const Node& node = kernel_.nodes[id];
      const size_t level = levelOf(id, loops);
      if (node.form != Form::Index) nest.steps[level].push_back(id);
      if (level == 0 && !outermost) continue;
      const std::vector<NodeId>& uses =
          node.form == Form::Reduce ? schedule_.reductions.at(id).steps[0] : node.operands;
      roots.insert(roots.end(), uses.begin(), uses.end());
    }
    for (std::vector<NodeId>& steps : nest.steps) std::sort(steps.begin(), steps.end());
    return nest;
  }

 private:
  size_t levelOf(NodeId id, std::span<const NodeId> loops) {
    size_t level = loops.size();
    while (level > 0 && !contains(dependence_.freeIndexes(id), loops[level - 1])) --level;
    return level;
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  Dependence dependence_;
};

}  // namespace

Schedule::Schedule(const Kernel& kernel) {
  Planner planner(kernel, *this);
  for (NodeId id{0}; id.index < kernel.nodes.size(); ++id.index) {
    const Node& node = kernel.nodes[id];
    if (node.form == Form::Reduce)
      reductions[id] = planner.plan(node.operands, std::span(node.operands).subspan(2), false);
  }
  std::vector<NodeId> roots;
  const auto collect = [&](NodeId id) {
    if (id) roots.push_back(id);
  };
  for (const Check& check : kernel.preconditions) forEachNodeOfCheck(check, collect);
  for (const Buffer& buffer : kernel.buffers) std::for_each(buffer.shape.begin(), buffer.shape.end(), collect);
  uniform = planner.plan(std::exchange(roots, {}), {}, true).steps[0];
  for (const Stage& stage : kernel.stages) {
    forEachNodeOfStage(stage, collect);
    stages.push_back(planner.plan(std::exchange(roots, {}), stage.loops, true));
  }
}

}  // namespace opc::ir::reference

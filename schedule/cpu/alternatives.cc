// Plans that are much faster for some sizes, and slower or larger for others. The host chooses at each call.
#include <algorithm>

#include "ir/costs.h"
#include "schedule/cpu/editor.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

void noteAdded(Plan& plan, const ir::Kernel& ordinary) {
  for (ir::BufferId id{ordinary.buffers.size()}; id.index < plan.kernel->buffers.size(); ++id.index) {
    const auto isPanel = [&](const Tiling& tiling) { return std::ranges::count(tiling.panels, id) > 0; };
    if (std::ranges::none_of(plan.tilings, isPanel)) plan.advantage->added.push_back(id);
  }
}

std::optional<Plan> forFewRows(const ir::Kernel& kernel) {
  Plan plan{std::make_unique<ir::Kernel>(kernel)};
  Editor editor(*plan.kernel);
  if (!keepGatheredRows(editor, plan.advantage.emplace())) return {};
  return plan;
}

std::optional<Plan> forShortPieces(const ir::Kernel& kernel) {
  Plan plan{std::make_unique<ir::Kernel>(kernel)};
  const NodeIds divisors = splitDigits(*plan.kernel, /*onlyWhole=*/false);
  if (divisors.empty()) return {};
  *plan.kernel = kernel;
  ir::Builder build(*plan.kernel);
  ir::NodeId least = build.integer(INT64_MAX);
  for (const ir::NodeId divisor : divisors)
    least = build.apply(Operator::Min, {least, build.apply(Operator::Abs, {divisor})});
  constexpr double kDecisive = 1 << 20;
  plan.advantage = {.once = {{{}, cost::kShortestPiece * kDecisive}, {{least}, -kDecisive}}};
  plan.keepsLoops = true;
  return plan;
}

// Threads share the loops of only one stage of a launch. So what runs once has a launch for each.
void numberLaunches(ir::Kernel& kernel, bool allRunOnce) {
  uint32_t launch = 0;
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    const bool runsOnce = allRunOnce || kernel.stages[i].launch == 0;
    kernel.stages[i].launch = launch;
    if (runsOnce && (i + 1 == kernel.stages.size() || !ir::shareSerialLoop(kernel.stages[i], kernel.stages[i + 1])))
      ++launch;
  }
}

bool spansGroup(const ir::Kernel& kernel, const Tiling& tiling) {
  return std::ranges::any_of(std::array{&tiling.rows, &tiling.columns, &tiling.depth}, [&](const NodeIds* extents) {
    return std::ranges::any_of(*extents, [&](ir::NodeId id) { return isGroupLength(kernel.nodes[id]); });
  });
}

std::optional<Plan> forReuse(const ir::Kernel& kernel, bool hasSums, bool byGroups) {
  Plan plan{std::make_unique<ir::Kernel>(kernel)};
  if (byGroups && !groupBatch(*plan.kernel)) return {};
  Editor editor(*plan.kernel);
  const Work matrices = shareMatrices(editor);
  makeTiles(editor, plan);
  const auto gains = [&](const Tiling& tiling) { return !byGroups || spansGroup(*plan.kernel, tiling); };
  if (std::ranges::none_of(plan.tilings, gains) && (byGroups || matrices.empty())) return {};
  plan.advantage = {.each = matrices};
  add(plan.advantage->once, matrices, -1.5);  // a table is also stored, and loaded
  plan.byGroups = byGroups;
  numberLaunches(*plan.kernel, !hasBatch(kernel) && !hasSums);
  noteAdded(plan, kernel);
  return plan;
}

std::optional<Plan> forReuse(const ir::Kernel& kernel, bool hasSums) {
  // Most kernels have no loop within another.
  const auto isInner = [](const ir::Node& node) { return node.form == ir::Form::Index && node.number > 0; };
  if (std::ranges::none_of(kernel.nodes, isInner)) return {};
  if (std::ranges::count(kernel.nodes, ir::Form::Reduce, &ir::Node::form) > cost::kMostReducesForTiles) return {};
  const bool canRunAgain = !writesInput(kernel) && std::ranges::none_of(kernel.buffers, &ir::Buffer::continues);
  std::optional<Plan> plan = canRunAgain ? forReuse(kernel, hasSums, /*byGroups=*/true) : std::nullopt;
  if (!plan) plan = forReuse(kernel, hasSums, /*byGroups=*/false);
  if (plan) plan->fallsBack = canRunAgain;
  return plan;
}

}  // namespace

std::vector<Plan> findAlternatives(const ir::Kernel& kernel, bool hasSums) {
  std::vector<Plan> plans;
  if (std::optional<Plan> plan = forFewRows(kernel)) plans.push_back(std::move(*plan));
  if (std::optional<Plan> plan = forReuse(kernel, hasSums)) plans.push_back(std::move(*plan));
  if (std::optional<Plan> plan = forShortPieces(kernel)) plans.push_back(std::move(*plan));
  return plans;
}

}  // namespace opc::schedule::cpu

#include "schedule/cpu/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "ir/costs.h"
#include "schedule/cpu/passes.h"
#include "schedule/needs.h"
#include "signature/gradient.h"
#include "support/dump.h"

namespace opc::schedule::cpu {
namespace {

// The greatest rank of a batched argument; none if the op has no batch.
std::optional<size_t> batchedRank(const Usage& usage) {
  std::optional<size_t> rank;
  for (const ir::Buffer& buffer : usage.kernel().buffers) {
    if (buffer.isArgument() && buffer.present && buffer.batched) rank = std::max(rank.value_or(0), buffer.shape.size());
  }
  return rank;
}

// The last stage's outer loop, if no two of its iterations can write one element. Each thread repeats the stages
// before it, so those may write only temporaries, and may not read what another thread is by then writing.
LoopId divisibleLoop(const Usage& usage, const Schedule& schedule) {
  const std::span<const ir::Stage> stages = usage.stages();
  const Nest& last = schedule.nests[schedule.stages.back()];
  if (last.home != Schedule::kOuter || last.loops.empty() || ir::hasRoutine(stages.back())) return {};
  for (size_t i = 0; i + 1 < stages.size(); ++i) {
    if (std::ranges::any_of(stages[i].writes, [&](const ir::Write& w) { return usage.buffer(w.buffer).isArgument(); }))
      return {};
  }
  std::unordered_map<ir::BufferId, ptrdiff_t> positions;
  for (const ir::Write& write : stages.back().writes) {
    const auto found = std::ranges::find(write.indices, schedule.loops[last.loops.front()].index);
    if (found == write.indices.end() || (usage.of(write.buffer).read && stages.size() > 1)) return {};
    const ptrdiff_t position = found - write.indices.begin();
    if (positions.try_emplace(write.buffer, position).first->second != position) return {};
  }
  return last.loops.front();
}

double ownCost(const Schedule& schedule, LoopId loop) {
  double total = cost::kIteration;
  for (const Item& item : schedule.loops[loop].items) total += item.value ? cost::of(schedule.nodeOf(item.value)) : 0;
  return total;
}

// For each iteration, of the routine that follows the loop's nest.
double routineCost(const Schedule& schedule, LoopId loop) {
  const NestId id = schedule.loops[loop].nest;
  if (!id || schedule.nests[id].innermost() != loop || schedule.nests[id].writes.empty()) return 0;
  const ir::Write& write = *schedule.nests[id].writes.front().write;
  return write.routine == ir::Routine::Order ? cost::kOrdered : write.hasRoutine() ? cost::kScanned : 0;
}

// The costliest loop over a row has the most time to hide the wait for the next row. Of equals it is the last, since
// the first is itself waiting for memory.
void prefetchRows(const Usage& usage, Schedule& schedule) {
  LoopId best;
  for (const Item& item : schedule.loops[Schedule::kOuter].items) {
    if (!item.nest || schedule.nests[item.nest].loops.size() != 1) continue;
    const LoopId loop = schedule.nests[item.nest].innermost();
    if (schedule.loops[loop].isVector() && (!best || ownCost(schedule, loop) >= ownCost(schedule, best))) best = loop;
  }
  if (!best) return;
  Loop& loop = schedule.loops[best];
  for (const auto& [id, written] : schedule.buffers) {
    const ir::Buffer& buffer = usage.buffer(id);
    const bool isRow = buffer.shape == usage.node(loop.index).operands;
    if (buffer.batched && buffer.role == ir::Buffer::Role::Input && isRow) loop.prefetched.push_back(id);
  }
}

Work workWithin(const Usage& usage, const Schedule& schedule, LoopId outermost) {
  Work work;
  for (const LoopId inner : schedule.loopsWithin(outermost)) {
    std::vector<ir::NodeId> sizes;
    double total = ownCost(schedule, inner);
    bool inLanes = schedule.loops[Schedule::kOuter].isVector();
    for (LoopId loop = inner; loop != Schedule::kOuter; loop = schedule.loops[loop].parent) {
      const ir::NodeId extent = schedule.values[schedule.loops[loop].extent].node;
      inLanes = inLanes || schedule.loops[loop].isVector();
      if (usage.isSize(extent)) {
        sizes.push_back(extent);
      } else {
        total *= cost::kUnknownExtent;
      }
    }
    std::ranges::sort(sizes);
    work[sizes] += (inLanes ? total : total * cost::kScalarPenalty) + routineCost(schedule, inner);
  }
  return work;
}

void chooseTraversal(const Usage& usage, Launch& launch) {
  Schedule& main = launch.main;
  const std::optional<size_t> rank = batchedRank(usage);
  if (rank == 0 && vectorizeBatch(usage, main)) {
    launch.traversal = Traversal::Blocks;
    vectorizeLoops(usage, main);
    for (const auto& [id, written] : main.buffers) {
      if (!usage.buffer(id).batched || !usage.buffer(id).isArgument()) continue;
      if (usage.buffer(id).role == ir::Buffer::Role::Input) main.loops[Schedule::kOuter].prefetched.push_back(id);
      if (written) main.loops[Schedule::kOuter].aligned = id;
    }
    return;
  }
  if (Schedule across = main; rank == 1 && vectorizeBatch(usage, across)) {
    across.loops[Schedule::kOuter].unroll = 0;  // such rows are too rare to pay for a second copy of the body
    launch.across = std::move(across);
  }
  vectorizeLoops(usage, main);
  if (const LoopId loop = divisibleLoop(usage, main)) {
    main.loops[loop].granule = main.loops[loop].isVector() ? cost::kShareGranule : 1;
    launch.divisibleWork = workWithin(usage, main, loop);
  }
  prefetchRows(usage, main);
  const auto loops = [&](const Item& item) { return item.nest && !main.nests[item.nest].loops.empty(); };
  launch.revisitsRows = std::ranges::count_if(main.loops[Schedule::kOuter].items, loops) > 1;
}

// Each of these repeats the body. Derivatives that few call do without them, so that they add little to a build.
void dropCopies(Launch& launch) {
  launch.across.reset();
  for (LoopId id{0}; id.index < launch.main.loops.size(); ++id.index) launch.main.loops[id].unroll = 0;
}

Launch planLaunch(const Usage& usage, const Signature& signature) {
  Launch launch{usage.writesShared() ? Traversal::InOrder : Traversal::Elements,
                place(usage, {&usage.kernel().batch, 1}, Hoisting::All, cost::kMostReductionsInPass)};
  if (launch.main.loops[Schedule::kOuter].items.empty()) {
    vectorizeLoops(usage, launch.main);
  } else {
    chooseTraversal(usage, launch);
    launch.work = workWithin(usage, launch.main, Schedule::kOuter);
  }
  if (isFurther(signature.derivation)) dropCopies(launch);
  dump("traverse", launch);
  for (Schedule* schedule : {&launch.main, launch.across ? &*launch.across : nullptr}) {
    if (schedule == nullptr) continue;
    after("vectorize", *schedule);
    chooseAccesses(usage, *schedule);
    chooseVariables(*schedule);
    after("schedule", *schedule);
    outline(*schedule);
    after("outline", *schedule);
  }
  return launch;
}

}  // namespace

std::string_view name(Traversal traversal) {
  constexpr std::string_view kNames[] = {"Elements", "InOrder", "Blocks", "Runs"};
  return kNames[static_cast<size_t>(traversal)];
}

std::string print(const Launch& launch) {
  std::string text = fmt::format("{}{}{}", name(launch.traversal), launch.across ? " or Runs" : "",
                                 launch.revisitsRows ? ", revisits rows" : "");
  for (const auto& [sizes, cost] : launch.work) {
    text += fmt::format("\n  {} {}", launch.divisibleWork.contains(sizes) ? "divisible work" : "work", cost);
    for (const ir::NodeId size : sizes) text += fmt::format(" * %{}", size.index);
  }
  return text + "\n";
}

Plan planKernel(const ir::Kernel& lowered, const Signature& signature) {
  Plan plan{std::make_unique<ir::Kernel>(lowered)};
  ir::Kernel& kernel = *plan.kernel;
  plan.sums = placeSums(kernel);
  after("sums", kernel, signature);
  splitDigits(kernel);
  after("digits", kernel, signature);
  splitParts(kernel);
  after("parts", kernel, signature);
  makeTables(kernel);
  after("tables", kernel, signature);
  loopOverBatch(kernel, /*byRuns=*/true);
  after("batch", kernel, signature);
  std::vector<ir::NodeId> sizes = dimensionsOf(kernel, false);
  for (const std::span<const ir::Stage> stages : launchesOf(kernel)) {
    const Launch& launch = plan.launches.emplace_back(planLaunch(Usage(kernel, stages), signature));
    for (const auto& [extents, cost] : launch.work) sizes.insert(sizes.end(), extents.begin(), extents.end());
  }
  plan.sizes = placeSizes(kernel, {}, sizes);
  plan.onlyFor = servedBy(kernel);
  if (servesSeveral(kernel)) {
    skipUnwanted(plan);
    for (const Launch& launch : plan.launches) after("unwanted", launch.main);
  }
  return plan;
}

}  // namespace opc::schedule::cpu

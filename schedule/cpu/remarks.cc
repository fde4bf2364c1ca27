#include "schedule/cpu/remarks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "ir/costs.h"
#include "ir/in_order.h"
#include "runtime/cpu/alternatives.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

using ir::Form;

constexpr double kLeastShare = 0.15;
constexpr double kLeastBytes = 100e3;

// The value of each node that follows from the call's sizes and attributes alone.
class Numbers {
 public:
  Numbers(const ir::Kernel& kernel, const CallSizes& call) : call_(call) {
    for (const ir::Node& node : kernel.nodes) values_.push_back(is(node.kind, kInteger) ? compute(node) : std::nullopt);
  }

  std::optional<double> of(ir::NodeId id) const { return id ? values_[id.index] : std::nullopt; }

  double productOf(std::span<const ir::NodeId> sizes) const {
    double product = 1;
    for (const ir::NodeId size : sizes) product *= of(size).value_or(cost::kUnknownExtent);
    return product;
  }

  double of(const Work& work) const {
    double total = 0;
    for (const auto& [sizes, cost] : work) total += cost * productOf(sizes);
    return total;
  }

 private:
  std::optional<double> compute(const ir::Node& node) const {
    if (node.form == Form::Constant) return static_cast<double>(static_cast<int64_t>(node.bits.real));
    if (node.form == Form::Convert) return of(node.operands[0]);
    if (node.form == Form::Size || node.form == Form::Attribute) {
      const auto& known = node.form == Form::Size ? call_.sizes : call_.attributes;
      return known.contains(node.number) ? std::optional(known.at(node.number)) : std::nullopt;
    }
    if (node.form != Form::Apply || node.operands.size() != 2) return std::nullopt;
    const std::optional<double> a = of(node.operands[0]);
    const std::optional<double> b = of(node.operands[1]);
    if (!a || !b) return std::nullopt;
    switch (node.op) {
      case Operator::Add:
        return *a + *b;
      case Operator::Sub:
        return *a - *b;
      case Operator::Mul:
        return *a * *b;
      case Operator::Div:
        return *b == 0 ? 0 : std::trunc(*a / *b);
      case Operator::Max:
        return std::max(*a, *b);
      case Operator::Min:
        return std::min(*a, *b);
      default:
        return std::nullopt;
    }
  }

  const CallSizes& call_;
  std::vector<std::optional<double>> values_;
};

// A load has the line that declares its tensor. So this gives that of the first value in the loop that reads `used`, if
// that is given, or else of any other thing that the loop computes.
uint32_t lineOf(const Schedule& schedule, LoopId loop, ValueId used = {}) {
  for (; loop; loop = schedule.loops[loop].parent) {
    for (const Item& item : schedule.loops[loop].items) {
      if (!item.value || (used && std::ranges::count(schedule.values[item.value].operands, used) == 0)) continue;
      const ir::Node& node = schedule.nodeOf(item.value);
      if (node.line > 0 && node.form != Form::Load) return node.line;
    }
    if (used) return lineOf(schedule, loop);
    if (!schedule.loops[loop].nest) continue;
    for (const PlacedWrite& write : schedule.nests[schedule.loops[loop].nest].writes) {
      if (write.write->line > 0) return write.write->line;
    }
  }
  return 0;
}

std::string_view whyScalar(const Launch& launch, LoopId id) {
  const Schedule& schedule = launch.main;
  if (id == Schedule::kOuter) {
    return launch.traversal == Traversal::InOrder ? "batch elements write to one tensor, so they run in order"
                                                  : "each batch element takes its own course";
  }
  const Nest& nest = schedule.nests[schedule.loops[id].nest];
  const auto inOrder = [&](ValueId value) { return schedule.nodeOf(value).number == ir::kInOrder; };
  if (nest.isSerial || std::ranges::any_of(nest.reductions, inOrder)) return "each step needs the one before";
  const ir::Node& extent = schedule.nodeOf(schedule.loops[id].extent);
  const bool isShort = extent.form == Form::Constant && extent.bits.real < cost::kShortestVectorized;
  return isShort ? "its innermost loop is too short" : "its inner loops differ from step to step";
}

// The alternative that a call of these sizes takes, given room, or null.
const Plan* alternativeFor(const Plan& ordinary, const CallSizes& call) {
  const double count = call.sizes.contains(ir::kBatchCount) ? call.sizes.at(ir::kBatchCount) : 1;
  for (const Plan& plan : ordinary.alternatives) {
    CallSizes own = call;
    const double group = own.sizes[kGroupLength] = plan.byGroups ? std::clamp<double>(count, 1, rt::kPanelTerms) : 1;
    const Numbers numbers(*plan.kernel, own);
    double saved = numbers.of(plan.advantage->once) + count * numbers.of(plan.advantage->each);
    for (const Tiling& tiling : plan.tilings) {
      saved += (tiling.once ? 1 : count / group) * numbers.of(tiling.times) *
               rt::Choice::savedByTiles(numbers.productOf(tiling.rows), numbers.productOf(tiling.columns),
                                        numbers.productOf(tiling.depth), tiling.cost);
    }
    if (saved > rt::Choice::kLeastSaved) return &plan;
  }
  return nullptr;
}

class Remarker {
 public:
  void addKernel(const ir::Kernel& lowered, const Signature& signature, const CallSizes& call) {
    for (const ir::Round& round : lowered.rounds) addKernel(round.kernel, round.signature, {});
    for (const ir::Phase& phase : lowered.phases) {
      CallSizes own = call;
      if (phase.once) own.sizes[ir::kBatchCount] = 1;
      addKernel(phase.kernel, phase.signature, own);
    }
    if (!lowered.phases.empty()) addTemporaries(lowered, call);
    if (lowered.stages.empty()) return;
    const Plan ordinary = planKernel(lowered, signature);
    const Plan* const alternative = alternativeFor(ordinary, call);
    const Plan& plan = alternative != nullptr ? *alternative : ordinary;
    CallSizes own = call;
    own.sizes[kGroupLength] = 1;
    addTemporaries(*plan.kernel, own, plan.panels);
    for (const Launch& launch : plan.launches) {
      CallSizes ofLaunch = own;
      if (launch.once) ofLaunch.sizes[ir::kBatchCount] = 1;
      addLaunch(plan, launch, Numbers(*plan.kernel, ofLaunch));
    }
  }

  std::set<Remark> finish() && {
    for (const auto& [remark, work] : suspects_) {
      if (work > kLeastShare * total_) remarks_.insert(remark);
    }
    return std::move(remarks_);
  }

 private:
  void addTemporaries(const ir::Kernel& kernel, const CallSizes& call, const Panels& panels = {}) {
    std::map<ir::BufferId, uint32_t> lines;
    for (const ir::Stage& stage : kernel.stages) {
      for (const ir::Write& write : stage.writes) {
        for (const ir::BufferId id : {write.buffer, write.spare}) lines.try_emplace(id, write.line);
      }
    }
    const Numbers numbers(kernel, call);
    for (ir::BufferId id{0}; id.index < kernel.buffers.size(); ++id.index) {
      const ir::Buffer& buffer = kernel.buffers[id];
      if (buffer.isArgument() || panels.contains(id) || id == panels.memory) continue;
      double bytes = bytesOf(buffer.kind);
      for (const ir::NodeId size : buffer.shape) bytes *= numbers.of(size).value_or(0);
      if (buffer.batched && !kernel.phases.empty()) bytes *= call.sizes.at(ir::kBatchCount);
      if (bytes < kLeastBytes) continue;
      const std::string_view what = buffer.role == ir::Buffer::Role::Snapshot ? "a copy" : "a temporary";
      remarks_.insert({lines[id], fmt::format("{} of {:.1f} MB, `{}`", what, bytes * 1e-6, buffer.name)});
    }
  }

  void addLaunch(const Plan& plan, const Launch& launch, const Numbers& numbers) {
    const Schedule& schedule = launch.main;
    std::vector<double> steps = {1};
    std::vector<bool> inLanes = {false};
    const Usage usage(*plan.kernel, plan.kernel->stages);
    for (LoopId id = Schedule::kOuter; id.index < schedule.loops.size(); ++id.index) {
      const Loop& loop = schedule.loops[id];
      const ir::NodeId index = id == Schedule::kOuter ? schedule.kernel->batch : loop.index;
      const ir::NodeId extent = boundOf(usage, schedule.kernel->nodes[index].operands[0]);
      steps.push_back(steps[loop.parent.index] * std::max(0.0, numbers.of(extent).value_or(cost::kUnknownExtent)));
      // Nothing within the blocks of a tiled reduction is worth a remark.
      if (const Tiling* tiling = tilingOf(plan, loop)) {
        total_ += steps[Schedule::kOuter.index] * numbers.of(tiling->work);
        steps.back() = 0;
      }
      // Short rows go through the launch's other schedule, whose vectors lie across the batch.
      inLanes.push_back(inLanes[loop.parent.index] || loop.isVector() || launch.across.has_value());
      addLoop(launch, id, steps.back(), inLanes.back(), numbers);
    }
  }

  void addLoop(const Launch& launch, LoopId id, double steps, bool inLanes, const Numbers& numbers) {
    const Schedule& schedule = launch.main;
    const Loop& loop = schedule.loops[id];
    const auto suspect = [&](uint32_t line, double cost, std::string text) {
      suspects_[{line > 0 ? line : lineOf(schedule, id), std::move(text)}] += steps * cost;
      total_ += steps * cost;
    };
    double own = 0;
    for (const Item& item : loop.items) {
      if (!item.value) continue;
      const ir::Node& node = schedule.nodeOf(item.value);
      const Method method = schedule.values[item.value].method;
      own += cost::of(node);
      const Step step = method == Method::Spaced ? *spacingOf(schedule, schedule.values[item.value].operands) : Step{};
      const double distance = static_cast<double>(step.constant) *
                              (step.factor ? numbers.of(schedule.values[step.factor].node).value_or(1) : 1);
      if (method != Method::Gathered && method != Method::Strided && distance >= 0 && distance <= 2) continue;
      const std::string& name = node.buffer ? schedule.kernel->buffers[node.buffer].name : node.name;
      suspect(lineOf(schedule, id, item.value), cost::kGather,
              fmt::format("a gather: neighbouring steps do not read neighbouring elements of `{}`", name));
    }
    if (loop.nest && schedule.nests[loop.nest].innermost() == id) {
      for (const PlacedWrite& placed : schedule.nests[loop.nest].writes) {
        const ir::Write& write = *placed.write;
        own += write.routine == ir::Routine::Order ? cost::kOrdered : write.hasRoutine() ? cost::kScanned : 1;
        if (placed.storing != Storing::ByLane) continue;
        suspect(write.line, cost::kGather,
                fmt::format("a scatter: `{}` is written one element at a time",
                            schedule.kernel->buffers[write.buffer].name));
      }
    }
    if (inLanes || schedule.loopsWithin(id).size() > 1) {
      total_ += steps * own * (inLanes ? 1 : cost::kScalarPenalty);
    } else {
      suspect(0, own * cost::kScalarPenalty, fmt::format("not vectorised: {}", whyScalar(launch, id)));
    }
  }

  std::map<Remark, double> suspects_;  // each with its work
  double total_ = 0;
  std::set<Remark> remarks_;
};

}  // namespace

std::set<Remark> findRemarks(const ir::Kernel& lowered, const Signature& signature, const CallSizes& call) {
  Remarker remarker;
  remarker.addKernel(lowered, lowered.signature ? *lowered.signature : signature, call);
  return std::move(remarker).finish();
}

}  // namespace opc::schedule::cpu

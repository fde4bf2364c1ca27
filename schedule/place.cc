#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "ir/in_order.h"
#include "schedule/passes.h"

namespace opc::schedule {
namespace {

using ir::Form;
using ir::NodeId;

// Whether the Reduce is a sum or a mean of products of floats. Those are the only products that may be added unrounded.
bool addsProducts(const Usage& usage, const ir::Node& reduce) {
  const ir::Node& term = usage.node(reduce.operands[0]);
  const bool adds = reduce.reduction == Reduction::Sum || reduce.reduction == Reduction::Mean;
  return adds && reduce.number == 0 && is(reduce.kind, kFloat) && term.form == Form::Apply && term.op == Operator::Mul;
}

bool dividesByConstant(const Usage& usage, const ir::Node& node) {
  if (node.form != Form::Apply || (node.op != Operator::Div && node.op != Operator::Rem)) return false;
  const ir::Node& divisor = usage.node(node.operands[1]);
  return is(node.kind, kInteger) && divisor.form == Form::Constant && divisor.bits.real != 0;
}

class Placer {
 public:
  Placer(const Usage& usage, std::span<const NodeId> outer, Hoisting hoisting = Hoisting::All,
         size_t mostReductions = SIZE_MAX)
      : usage_(usage), outer_(outer), hoisting_(hoisting), mostReductions_(mostReductions), schedule_{&usage.kernel()} {
    schedule_.loops.add({});
    schedule_.loops.add({.parent = Schedule::kOnce});
  }

  ValueId addVariable(LoopId user, NodeId node) {
    const ValueId id = use(user, node);
    schedule_.values[id].variable = true;
    return id;
  }

  PlacedCheck addCheck(LoopId user, const ir::Check& check) {
    PlacedCheck placed{&check, addVariable(user, check.failed), {}};
    for (const NodeId value : check.values) placed.values.push_back(addVariable(user, value));
    return placed;
  }

  void addStage(const ir::Stage& stage) {
    const auto number = static_cast<uint32_t>(schedule_.stages.size());
    const bool shares = std::ranges::mismatch(outer_, stage.loops).in1 == outer_.end();
    current_ = number;
    enterSerialLoops(stage.steps);
    const LoopId home = !serial_.empty() ? serial_.back() : shares ? Schedule::kOuter : Schedule::kOnce;
    const NestId nest = openNest(home, std::span(stage.loops).subspan(shares ? outer_.size() : 0), number);
    schedule_.nests[nest].isStage = true;
    schedule_.stages.push_back(nest);
    const LoopId body = schedule_.nests[nest].innermost();
    if (stage.stop) schedule_.nests[nest].stop = use(body, stage.stop);
    for (const ir::Check& check : stage.checks) schedule_.nests[nest].checks.push_back(addCheck(body, check));
    for (const ir::Write& write : stage.writes) {
      // With several writes, every operand must be read before the first.
      const auto operand = [&](NodeId node) {
        const bool changes = usage_.of(node).changes || usage_.readsVariable(node);
        return stage.writes.size() > 1 && changes ? addVariable(body, node) : use(body, node);
      };
      PlacedWrite placed{&write, {}, operand(write.value), write.guard ? operand(write.guard) : ValueId{}};
      for (const NodeId index : write.indices) placed.indices.push_back(operand(index));
      schedule_.nests[nest].writes.push_back(std::move(placed));
    }
    placeOperands();
    if (!stage.checks.empty()) afterChecks_ = number + 1;
    for (const ir::Write& write : stage.writes) {
      if (usage_.of(write.buffer).changes && write.version == 0) afterChange_ = number + 1;
    }
  }

  Schedule finish() && {
    placeOperands();
    orderItems();
    for (const auto& [id, use] : usage_.buffers()) schedule_.buffers[id] = use.written;
    return std::move(schedule_);
  }

 private:
  void enterSerialLoops(std::span<const NodeId> steps) {
    const auto stepOf = [&](LoopId loop) { return schedule_.loops[loop].index; };
    serial_.erase(std::ranges::mismatch(serial_, steps, {}, stepOf).in1, serial_.end());
    for (const NodeId step : steps.subspan(serial_.size())) {
      const NestId nest = openNest(serial_.empty() ? Schedule::kOuter : serial_.back(), {&step, 1}, current_);
      schedule_.nests[nest].isSerial = true;
      serial_.push_back(schedule_.nests[nest].innermost());
    }
  }

  // The last stage before which a value of this loop is in time for the current one: no later than the start of a
  // serial loop between the two. None for a loop that holds no stages.
  std::optional<uint32_t> latestIn(LoopId home) const {
    auto within = std::ranges::find(serial_, home);
    if (within == serial_.end() && home != Schedule::kOuter) return std::nullopt;
    within = home == Schedule::kOuter ? serial_.begin() : within + 1;
    return within == serial_.end() ? current_ : schedule_.nests[schedule_.loops[*within].nest].stage;
  }

  LoopId homeOf(LoopId loop, NodeId node) const {
    const ir::IndexSet& free = usage_.freeIndexes(node);
    const uint32_t step = usage_.stepOf(node);
    for (; (!free.empty() || step != 0) && schedule_.loops[loop].index; loop = schedule_.loops[loop].parent) {
      const ir::Node& index = usage_.node(schedule_.loops[loop].index);
      if (index.form == Form::Step ? index.number == step : ir::contains(free, schedule_.loops[loop].index))
        return loop;
    }
    const auto binds = [&](NodeId index) { return ir::contains(free, index); };
    const bool mustStay =
        usage_.of(node).perElement || (hoisting_ == Hoisting::OnlyValues && usage_.of(node).level > 0);
    const bool inOuter = mustStay || std::ranges::any_of(outer_, binds);
    return inOuter && !usage_.stages().empty() ? Schedule::kOuter : Schedule::kOnce;
  }

  // The node's value, for a user in this loop. Its own operands are placed later, so that nothing recurses.
  ValueId use(LoopId user, NodeId node) {
    const LoopId home = homeOf(user, node);
    const NodeUse& nodeUse = usage_.of(node);
    const uint32_t version = nodeUse.changes ? afterChange_ : 0;
    ValueId& id = placed_[{home, node, version}];
    if (!id) {
      // As early as it can be, to share a nest with others, but after the checks that its user comes after.
      uint32_t stage = home == Schedule::kOnce ? nodeUse.ready : 0;
      if (home == Schedule::kOuter) stage = std::max({afterChecks_, version, nodeUse.ready});
      if (const std::optional<uint32_t> latest = latestIn(home))
        stage = home != Schedule::kOuter || usage_.readsVariable(node) ? *latest : std::min(stage, *latest);
      id = schedule_.values.add({.node = node, .loop = home, .stage = stage});
      unplaced_.push_back(id);
    }
    Value& value = schedule_.values[id];
    ++value.uses;
    value.variable = value.variable || home != user;
    return id;
  }

  void placeOperands() {
    while (!unplaced_.empty()) {
      const ValueId id = unplaced_.back();
      unplaced_.pop_back();
      const ir::Node& node = usage_.node(schedule_.values[id].node);
      if (node.form == Form::Index || node.form == Form::Step || (node.form == Form::Reduce && joinProducer(id)))
        continue;
      std::vector<NodeId> operands = node.operands;
      LoopId user = schedule_.values[id].loop;
      if (node.form == Form::Reduce) {
        user = joinNest(id, std::span(operands).subspan(2));
        operands.resize(1);
        if (addsProducts(usage_, node) && usage_.of(operands[0]).uses == 1) {
          operands = usage_.node(operands[0]).operands;
          schedule_.values[id].method = Method::Fused;
        }
        schedule_.values[id].filtered = isFiltered(node);
        if (isFiltered(node)) operands.push_back(node.operands[1]);
      }
      if (dividesByConstant(usage_, node)) schedule_.values[id].method = Method::ByConstant;
      std::vector<ValueId> placed;
      placed.reserve(operands.size());
      for (const NodeId operand : operands) placed.push_back(use(user, operand));
      schedule_.values[id].operands = std::move(placed);
    }
  }

  bool isFiltered(const ir::Node& reduce) const {
    const ir::Node& filter = usage_.node(reduce.operands[1]);
    return filter.form != Form::Constant || filter.bits.real == 0;
  }

  // A Reduce of a whole temporary takes each element as it is written.
  bool joinProducer(ValueId id) {
    const ir::Node& reduce = usage_.node(schedule_.values[id].node);
    const ir::Node& element = usage_.node(reduce.operands[0]);
    if (reduce.number == ir::kInOrder) return false;
    if (element.form != Form::Load || isFiltered(reduce) || usage_.buffer(element.buffer).isArgument()) return false;
    const BufferUse& buffer = usage_.of(element.buffer);
    if (!buffer.written || buffer.changes) return false;
    const NestId producer = schedule_.stages[buffer.ready - 1];
    const ir::Stage& stage = usage_.stages()[buffer.ready - 1];
    const ir::Write& write = stage.writes.front();
    const auto loops = std::span(stage.loops).last(schedule_.nests[producer].loops.size());
    if (schedule_.nests[producer].home != schedule_.values[id].loop || stage.writes.size() > 1 || write.guard ||
        write.hasRoutine() || write.indices != element.operands ||
        !std::ranges::equal(loops, std::span(reduce.operands).subspan(2))) {
      return false;
    }
    // The very value that was written: what it was computed from may have changed since.
    const ValueId written = schedule_.nests[producer].writes.front().value;
    ++schedule_.values[written].uses;
    schedule_.values[id].operands = {written};
    schedule_.nests[producer].reductions.push_back(id);
    return true;
  }

  // Reduces over the same loops share a nest, unless one needs the other. Returns its innermost loop.
  LoopId joinNest(ValueId reduce, std::span<const NodeId> loops) {
    const LoopId home = schedule_.values[reduce].loop;
    const uint32_t stage = schedule_.values[reduce].stage;
    const uint32_t level = usage_.of(schedule_.values[reduce].node).level;
    NestId& nest = reducing_[{home, stage, level, {loops.begin(), loops.end()}}];
    if (!nest || schedule_.nests[nest].reductions.size() == mostReductions_) nest = openNest(home, loops, stage);
    schedule_.nests[nest].reductions.push_back(reduce);
    return schedule_.nests[nest].innermost();
  }

  NestId openNest(LoopId home, std::span<const NodeId> loops, uint32_t stage) {
    const NestId nest = schedule_.nests.add({.home = home, .stage = stage});
    for (const NodeId index : loops) {
      const LoopId parent = schedule_.nests[nest].innermost();
      const ValueId extent = addVariable(parent, usage_.node(index).operands[0]);
      const LoopId loop = schedule_.loops.add({.parent = parent, .nest = nest, .index = index, .extent = extent});
      schedule_.nests[nest].loops.push_back(loop);
    }
    return nest;
  }

  // Within a stage: a nest of Reduces, the values of its level, the nests that need those, and last the stage itself.
  std::tuple<uint32_t, uint32_t, uint32_t> rankOf(const Item& item) const {
    if (item.value) {
      const Value& value = schedule_.values[item.value];
      return {value.stage, 2 * usage_.of(value.node).level + 1, value.node.index};
    }
    const Nest& nest = schedule_.nests[item.nest];
    if (nest.isStage || nest.isSerial) return {nest.stage, UINT32_MAX, 0};
    const NodeId first = schedule_.values[nest.reductions.front()].node;
    return {nest.stage, 2 * usage_.of(first).level, first.index};
  }

  void orderItems() {
    for (uint32_t i = 0; i < schedule_.values.size(); ++i) {
      schedule_.loops[schedule_.values[{i}].loop].items.push_back({.value = {i}});
    }
    for (uint32_t i = 0; i < schedule_.nests.size(); ++i) {
      Nest& nest = schedule_.nests[{i}];
      std::ranges::sort(nest.reductions, {}, [&](ValueId id) { return schedule_.values[id].node; });
      schedule_.loops[nest.home].items.push_back({.nest = {i}});
    }
    for (uint32_t i = 0; i < schedule_.loops.size(); ++i) {
      std::ranges::sort(schedule_.loops[{i}].items, {}, [&](const Item& item) { return rankOf(item); });
    }
  }

  const Usage& usage_;
  std::span<const NodeId> outer_;
  Hoisting hoisting_;
  size_t mostReductions_;
  Schedule schedule_;
  std::map<std::tuple<LoopId, NodeId, uint32_t>, ValueId> placed_;
  std::map<std::tuple<LoopId, uint32_t, uint32_t, std::vector<NodeId>>, NestId> reducing_;
  std::vector<ValueId> unplaced_;
  std::vector<LoopId> serial_;  // those around the current stage
  uint32_t current_ = 0;
  uint32_t afterChecks_ = 0;  // the stage after the last so far that has a check
  uint32_t afterChange_ = 0;  // likewise, that writes a buffer which changes
};

// For each node that may be a size, the inputs whose data it reads.
std::vector<std::vector<uint32_t>> inputsOfSizes(const Usage& usage) {
  std::vector<std::vector<uint32_t>> inputs(usage.kernel().nodes.size());
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    const ir::Node& node = usage.node({i});
    if (!usage.isSize({i})) continue;
    if (node.form == Form::Load) inputs[i].push_back(usage.buffer(node.buffer).argument);
    for (const NodeId operand : node.operands) {
      inputs[i].insert(inputs[i].end(), inputs[operand.index].begin(), inputs[operand.index].end());
    }
    std::ranges::sort(inputs[i]);
    inputs[i].erase(std::unique(inputs[i].begin(), inputs[i].end()), inputs[i].end());
  }
  return inputs;
}

}  // namespace

Schedule place(const Usage& usage, std::span<const NodeId> outer, Hoisting hoisting, size_t mostReductions) {
  Placer placer(usage, outer, hoisting, mostReductions);
  for (const ir::Stage& stage : usage.stages()) placer.addStage(stage);
  Schedule schedule = std::move(placer).finish();
  after("place", schedule);
  return schedule;
}

Sizes placeSizes(const ir::Kernel& kernel, std::span<const ir::Check> preconditions, std::span<const NodeId> nodes,
                 Overview* shared) {
  const Usage usage(kernel, {}, shared);
  std::vector<std::vector<uint32_t>> inputs;
  if (!preconditions.empty()) inputs = inputsOfSizes(usage);
  Placer placer(usage, {});
  Sizes sizes;
  for (const ir::Check& check : preconditions) {
    sizes.preconditions.push_back({placer.addCheck(Schedule::kOnce, check), inputs[check.failed.index]});
  }
  for (const NodeId node : nodes) sizes.values[node] = placer.addVariable(Schedule::kOnce, node);
  sizes.schedule = std::move(placer).finish();
  chooseVariables(sizes.schedule);
  after("sizes", sizes.schedule);
  return sizes;
}

std::vector<NodeId> dimensionsOf(const ir::Kernel& kernel, bool onlyArguments) {
  std::vector<NodeId> nodes;
  for (const ir::Buffer& buffer : kernel.buffers) {
    if (!buffer.present || (onlyArguments && !buffer.isArgument())) continue;
    std::ranges::copy_if(buffer.shape, std::back_inserter(nodes), [](NodeId size) { return static_cast<bool>(size); });
  }
  return nodes;
}

}  // namespace opc::schedule

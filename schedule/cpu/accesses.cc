#include <algorithm>
#include <set>

#include "ir/costs.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

bool isContiguous(const Schedule& schedule, const PlacedWrite& write) {
  return accessOf(schedule, write.write->buffer, write.indices) == Method::Contiguous;
}

// Whether the two are the only writes to their buffer, and set the elements 2 * i and 2 * i + 1 of one row.
bool arePair(const Schedule& schedule, const Nest& stage, const PlacedWrite& even, const PlacedWrite& odd) {
  const auto isOwn = [&](const PlacedWrite& each) { return each.write->buffer == even.write->buffer; };
  const auto isPlain = [](const PlacedWrite& each) { return !each.guard && !each.write->accumulate; };
  if (!isOwn(odd) || std::ranges::count_if(stage.writes, isOwn) != 2 || !isPlain(even) || !isPlain(odd)) return false;
  if (spacingOf(schedule, even.indices) != Step{2}) return false;
  const ir::Node& next = schedule.nodeOf(odd.indices.back());
  if (next.form != ir::Form::Apply || next.op != Operator::Add || next.operands[0] != even.write->indices.back())
    return false;
  const ir::Node& one = schedule.kernel->nodes[next.operands[1]];
  return one.form == ir::Form::Constant && one.bits.real == 1 &&
         std::equal(even.indices.begin(), even.indices.end() - 1, odd.indices.begin());
}

void chooseStoring(const Usage& usage, Schedule& schedule, Nest& stage) {
  const bool acrossBatch = schedule.isAcrossBatch(stage);
  if (stage.tile || (!acrossBatch && !schedule.loops[stage.innermost()].isVector())) return;
  // Two writes to one buffer may meet at an element, and must then keep the order of their lanes.
  std::set<ir::BufferId> seen;
  std::set<ir::BufferId> byLane;
  for (const PlacedWrite& write : stage.writes) {
    const bool mayMeet = !seen.insert(write.write->buffer).second && !acrossBatch;
    if (mayMeet || !isContiguous(schedule, write)) byLane.insert(write.write->buffer);
  }
  for (size_t i = 0; i < stage.writes.size(); ++i) {
    PlacedWrite& write = stage.writes[i];
    if (i + 1 < stage.writes.size() && arePair(schedule, stage, write, stage.writes[i + 1])) {
      write.storing = Storing::Even;
      stage.writes[++i].storing = Storing::Odd;
      continue;
    }
    const ir::BufferId id = write.write->buffer;
    const bool once = usage.buffer(id).role == ir::Buffer::Role::Output && !usage.of(id).read && !usage.of(id).changes;
    write.storing = once ? Storing::Streamed : Storing::Contiguous;
    if (schedule.panels.contains(id)) write.storing = Storing::Overrunning;
    if (write.guard && schedule.values[write.guard].spread != Spread::Uniform) write.storing = Storing::Masked;
    if (!byLane.contains(id)) continue;
    // The operands of all lanes are read before any lane writes.
    write.storing = Storing::ByLane;
    const std::optional<Step> spacing = spacingOf(schedule, write.indices);
    write.mayBeContiguous = stage.writes.size() == 1 && !acrossBatch && spacing && spacing->factor;
    for (const ValueId index : write.indices) schedule.values[index].variable = true;
    schedule.values[write.value].variable = true;
    if (write.guard) schedule.values[write.guard].variable = true;
  }
}

// Whole vectors need the arguments that they walk to be dense, and start where the first row that they fill is aligned.
void chooseLayout(const Usage& usage, Schedule& schedule, LoopId id) {
  Loop& loop = schedule.loops[id];
  std::set<ir::BufferId> walked;
  for (const ValueId value : schedule.valuesWithin(id)) {
    const ir::BufferId buffer = schedule.nodeOf(value).buffer;
    Value& load = schedule.values[value];
    if (!buffer || (load.method != Method::Contiguous && load.method != Method::Spaced)) continue;
    walked.insert(buffer);
    // An inner loop goes from row to row, so the processor sees no stream to follow.
    const auto isPicked = [&](ValueId index) {
      const ir::Node& node = schedule.nodeOf(index);
      const ir::Form form = node.form == ir::Form::Convert ? usage.node(node.operands[0]).form : node.form;
      return form == ir::Form::Load && load.loop != id && schedule.values[index].loop == load.loop;
    };
    load.prefetches = std::ranges::any_of(load.operands, isPicked);
  }
  // Across the batch, what is batched is dense in blocks, and nothing else is written.
  if (id == Schedule::kOuter) std::erase_if(walked, [&](ir::BufferId b) { return usage.buffer(b).batched; });
  const auto writes = loop.nest ? std::span(schedule.nests[loop.nest].writes) : std::span<PlacedWrite>();
  for (size_t i = writes.size(); i-- > 0;) {
    const ir::Write& write = *writes[i].write;
    if (!usage.buffer(write.buffer).isArgument() || !isContiguous(schedule, writes[i])) continue;
    walked.insert(write.buffer);
    if (write.indices.back() != loop.index) continue;
    loop.aligned = write.buffer;
    loop.alignedRow.assign(writes[i].indices.begin() + (usage.buffer(write.buffer).batched ? 1 : 0),
                           writes[i].indices.end() - 1);
  }
  std::ranges::copy_if(walked, std::back_inserter(loop.dense),
                       [&](ir::BufferId b) { return usage.buffer(b).isArgument(); });
}

// Unrolled, a sum of a few terms loses its counter and its compensation.
bool isShortWindow(const Schedule& schedule, LoopId id) {
  const Loop& loop = schedule.loops[id];
  const ir::Node& extent = schedule.nodeOf(loop.extent);
  return extent.form == ir::Form::Constant && extent.bits.real <= cost::kLongestUnrolled && loop.granule == 0 &&
         loop.items.size() <= cost::kMostUnrolledValues && schedule.loopsWithin(id).size() == 1;
}

}  // namespace

void lookAhead(Schedule& schedule) {
  if (schedule.callsViews) return;
  for (ValueId id{0}; id.index < schedule.values.size(); ++id.index) {
    Value& load = schedule.values[id];
    if (!load.prefetches || load.operands.size() != 2 || !schedule.loops[load.loop].stretches.empty()) continue;
    const ir::Node& pick = schedule.nodeOf(load.operands[0]);
    if (pick.form != ir::Form::Load || !pick.proven) continue;
    const ir::Buffer& picks = schedule.kernel->buffers[pick.buffer];
    load.looksAhead = picks.batched && picks.isArgument();
  }
}

void chooseAccesses(const Usage& usage, Schedule& schedule) {
  for (const NestId id : schedule.stages) {
    Nest& stage = schedule.nests[id];
    chooseStoring(usage, schedule, stage);
    if (!stage.checks.empty()) schedule.loops[stage.innermost()].fails = true;
  }
  for (LoopId id = Schedule::kOuter; id.index < schedule.loops.size(); ++id.index) {
    if (schedule.loops[id].isVector()) {
      chooseLayout(usage, schedule, id);
    } else if (id != Schedule::kOuter && isShortWindow(schedule, id)) {
      schedule.loops[id].unroll = cost::kLongestUnrolled;
    }
  }
}

}  // namespace opc::schedule::cpu

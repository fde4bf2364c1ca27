// A nest or a write that runs never reads memory that one which is left out should have filled. It may use the result
// of a reduction that is left out, to compute what is not stored. Those are floats, so no subscript is trusted for it.
#include <algorithm>
#include <ranges>

#include "schedule/cpu/passes.h"
#include "schedule/needs.h"

namespace opc::schedule::cpu {
namespace {

// A schedule's nests and values among the parts of Needs.
class Parts {
 public:
  Parts(Schedule& schedule, Needs& needs)
      : schedule_(schedule),
        needs_(needs),
        nests_(needs.add(schedule.nests.size())),
        values_(needs.add(schedule.values.size())) {
    for (ValueId id{0}; id.index < schedule.values.size(); ++id.index) {
      const Value& value = schedule.values[id];
      for (const ValueId operand : value.operands) use(partOf(id), operand);
      if (schedule.nodeOf(id).form == ir::Form::Load) needs.link(around(value.loop), schedule.nodeOf(id).buffer.index);
    }
    for (NestId id{0}; id.index < schedule.nests.size(); ++id.index) addNest(id);
  }

  void mark() const {
    const auto unless = [](ir::Outputs own, ir::Outputs outer) { return own == outer ? ir::kAlways : own; };
    for (NestId id{0}; id.index < schedule_.nests.size(); ++id.index) {
      Nest& nest = schedule_.nests[id];
      const ir::Outputs serves = needs_.of(partOf(id));
      nest.onlyFor = unless(serves, needs_.of(around(nest.home)));
      for (PlacedWrite& write : nest.writes) write.onlyFor = unless(needs_.of(write.write->buffer.index), serves);
      sinkValues(nest);
    }
  }

 private:
  // What only the writes for one output use is left out with them. It is then computed after the other writes.
  void sinkValues(const Nest& nest) const {
    const Loop& loop = schedule_.loops[nest.innermost()];
    const auto mustWait = [&](const PlacedWrite& placed) {
      return placed.storing == Storing::ByLane || !schedule_.kernel->buffers[placed.write->buffer].isArgument() ||
             placed.write->version != 0;
    };
    if (nest.loops.empty() || !loop.stretches.empty() || std::ranges::any_of(nest.writes, mustWait)) return;
    std::map<ValueId, std::map<ir::Outputs, uint32_t>> uses;
    for (const PlacedWrite& write : nest.writes) {
      for (const ValueId index : write.indices) ++uses[index][write.onlyFor];
      ++uses[write.value][write.onlyFor];
      ++uses[write.guard][write.onlyFor];
    }
    for (const Item& item : loop.items | std::views::reverse) {
      if (!item.value || uses[item.value].size() != 1) continue;
      Value& value = schedule_.values[item.value];
      const auto [outputs, count] = *uses[item.value].begin();
      if (count != value.uses || schedule_.nodeOf(item.value).form == ir::Form::Reduce) continue;
      value.onlyFor = outputs;
      for (const ValueId operand : value.operands) ++uses[operand][outputs];
    }
  }

  size_t partOf(NestId id) const { return nests_ + id.index; }
  size_t partOf(ValueId id) const { return values_ + id.index; }
  size_t around(LoopId id) const {
    return schedule_.loops[id].nest ? partOf(schedule_.loops[id].nest) : needs_.always();
  }

  void use(size_t user, ValueId value) {
    if (value) needs_.link(user, partOf(value));
  }

  void addNest(NestId id) {
    const Nest& nest = schedule_.nests[id];
    const size_t own = partOf(id);
    const auto isFloat = [&](ValueId reduce) { return is(schedule_.nodeOf(reduce).kind, kFloat); };
    const bool givesSomething = nest.isSerial || !nest.writes.empty() || !nest.reductions.empty();
    needs_.link(own, around(nest.home));
    if (!givesSomething || nest.stop || !std::ranges::all_of(nest.reductions, isFloat))
      needs_.link(around(nest.home), own);
    for (const ValueId reduce : nest.reductions) needs_.link(partOf(reduce), own);
    for (const LoopId loop : nest.loops) use(own, schedule_.loops[loop].extent);
    use(own, nest.stop);
    for (const PlacedCheck& check : nest.checks) {
      use(own, check.failed);
      for (const ValueId value : check.values) use(own, value);
    }
    for (const PlacedWrite& placed : nest.writes) {
      const ir::Write& write = *placed.write;
      needs_.link(write.buffer.index, own);
      if (write.hasRoutine()) needs_.link(own, write.buffer.index);
      needs_.tie(write.buffer, write.excess);
      for (const ValueId index : placed.indices) use(write.buffer.index, index);
      use(write.buffer.index, placed.value);
      use(write.buffer.index, placed.guard);
    }
  }

  Schedule& schedule_;
  Needs& needs_;
  size_t nests_;
  size_t values_;
};

}  // namespace

void skipUnwanted(Plan& plan) {
  Needs needs(*plan.kernel);
  for (const Sum& sum : plan.sums) {
    needs.tie(sum.output, sum.wide);
    needs.tie(sum.output, sum.excess);
  }
  std::vector<Parts> schedules;
  for (Launch& launch : plan.launches) {
    schedules.emplace_back(launch.main, needs);
    if (launch.across) schedules.emplace_back(*launch.across, needs);
  }
  needs.solve();
  for (const Parts& parts : schedules) parts.mark();
}

}  // namespace opc::schedule::cpu

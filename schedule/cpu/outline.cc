// A C++ compiler takes more than linear time for one function with many loops, branches or operations. So the nests of
// a long schedule become functions, and the accesses of its long loops calls. So do stretches of a costly loop.
#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "ir/costs.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

std::vector<LoopId> loopsOf(const Schedule& schedule, const Nest& nest) {
  return nest.loops.empty() ? nest.loops : schedule.loopsWithin(nest.loops.front());
}

size_t lengthOfEffects(const Nest& nest) {
  size_t length = nest.reductions.size() * cost::kLengthOfBranching;
  for (const PlacedWrite& placed : nest.writes) {
    const size_t store = cost::kLengthOfBranching + (placed.write->accumulate ? 1 : 0);
    if (placed.storing != Storing::Scalar) length += placed.write->excess ? 2 * store : store;
  }
  return length;
}

// Without the loops within it.
size_t lengthOf(const Schedule& schedule, LoopId id) {
  const Loop& loop = schedule.loops[id];
  size_t length = cost::kLengthOfBranching;
  if (loop.nest && schedule.nests[loop.nest].innermost() == id) length += lengthOfEffects(schedule.nests[loop.nest]);
  for (const Item& item : loop.items) {
    if (item.nest) {
      if (schedule.nests[item.nest].loops.empty()) length += lengthOfEffects(schedule.nests[item.nest]);
      continue;
    }
    const Value& value = schedule.values[item.value];
    if (schedule.nodeOf(item.value).form == ir::Form::Load && value.spread != Spread::Uniform) ++length;
  }
  return length;
}

size_t lengthOf(const Schedule& schedule, std::span<const LoopId> loops) {
  size_t length = 0;
  for (const LoopId loop : loops) length += lengthOf(schedule, loop);
  return length;
}

// Passes on the values and buffers that parts of a schedule refer to; any may be absent.
template <class Visit>
void forEachUse(const Schedule& schedule, ValueId id, Visit& visit) {
  if (schedule.nodeOf(id).form == ir::Form::Load) visit(schedule.nodeOf(id).buffer);
  for (const ValueId operand : schedule.values[id].operands) visit(operand);
  visit(schedule.values[id].step.factor);
}

template <class Visit>
void forEachUse(const Schedule& schedule, const Nest& nest, Visit& visit) {
  for (const LoopId id : nest.loops) {
    const Loop& loop = schedule.loops[id];
    visit(loop.extent);
    visit(loop.aligned);
    for (const ValueId index : loop.alignedRow) visit(index);
  }
  visit(nest.stop);
  for (const PlacedCheck& check : nest.checks) {
    visit(check.failed);
    for (const ValueId value : check.values) visit(value);
  }
  for (const PlacedWrite& write : nest.writes) {
    visit(write.write->buffer);
    visit(write.write->excess);
    for (const ValueId index : write.indices) visit(index);
    visit(write.value);
    visit(write.guard);
  }
}

// In the order of their first use, so that functions of one form take them alike.
class ParameterFinder {
 public:
  // `items` are all that the function has, also in its inner loops.
  ParameterFinder(const Schedule& schedule, std::span<const Item> items, bool inLanes) : schedule_(schedule) {
    for (const Item& item : items) {
      if (item.value) known_.insert(item.value);
      if (item.value && schedule.values[item.value].method == Method::ByConstant)
        keepLiteral(schedule.values[item.value].operands[1]);
      if (!item.nest) continue;
      for (const LoopId loop : schedule.nests[item.nest].loops) keepLiteral(schedule.loops[loop].extent);
    }
    for (const Item& item : items)
      item.value ? forEachUse(schedule, item.value, *this) : forEachUse(schedule, schedule.nests[item.nest], *this);
    found_.lanes = inLanes;
  }

  void operator()(ir::BufferId id) {
    if (id && buffers_.insert(id).second) found_.buffers.push_back(id);
  }

  void operator()(ValueId id) {
    if (!id || !known_.insert(id).second) return;
    found_.values.push_back(id);
    (*this)(schedule_.values[id].step.factor);
  }

  Parameters take() && { return std::move(found_); }

 private:
  // Constants are parameters too, but for those that shape the code.
  void keepLiteral(ValueId id) {
    if (schedule_.nodeOf(id).form == ir::Form::Constant) known_.insert(id);
  }

  const Schedule& schedule_;
  std::set<ir::BufferId> buffers_;
  std::set<ValueId> known_;
  Parameters found_;
};

struct UseCounter {
  std::unordered_map<ValueId, size_t> counts;

  void operator()(ir::BufferId) {}
  void operator()(ValueId id) { ++counts[id]; }
};

bool isInLanes(const Schedule& schedule, LoopId loop) {
  while (loop && !schedule.loops[loop].isVector()) loop = schedule.loops[loop].parent;
  return static_cast<bool>(loop);
}

// A stretch with many results is left where it is, since those would take as much code as it does.
void addStretch(Schedule& schedule, LoopId id, size_t begin, size_t end, UseCounter& all) {
  const std::span<const Item> items = std::span(schedule.loops[id].items).subspan(begin, end - begin);
  UseCounter own;
  for (const Item& item : items) forEachUse(schedule, item.value, own);
  Stretch stretch{items.size(), ParameterFinder(schedule, items, isInLanes(schedule, id)).take()};
  for (const Item& item : items) {
    if (own.counts[item.value] < all.counts[item.value]) stretch.results.push_back(item.value);
  }
  if (stretch.results.size() > cost::kMostResultsOfStretch) return;
  for (const ValueId result : stretch.results) schedule.values[result].variable = true;
  schedule.loops[id].stretches[begin] = std::move(stretch);
}

void outlineStretches(Schedule& schedule) {
  UseCounter all;
  for (ValueId id{0}; id.index < schedule.values.size(); ++id.index) {
    forEachUse(schedule, id, all);
  }
  for (NestId id{0}; id.index < schedule.nests.size(); ++id.index) forEachUse(schedule, schedule.nests[id], all);
  const auto costOf = [&](const Item& item) { return item.value ? cost::of(schedule.nodeOf(item.value)) : 0; };
  const auto staysOutside = [&](const Item& item) {
    using enum ir::Form;
    if (item.nest || schedule.values[item.value].divisor) return true;
    const ir::Form form = schedule.nodeOf(item.value).form;
    return form == Constant || form == Index || form == Step || form == Reduce;
  };
  for (LoopId id{0}; id.index < schedule.loops.size(); ++id.index) {
    const std::vector<Item>& items = schedule.loops[id].items;
    if (std::transform_reduce(items.begin(), items.end(), int64_t{0}, std::plus(), costOf) <= cost::kCostliestLoop)
      continue;
    for (size_t begin = 0, end = 0, total = 0; end < items.size();) {
      const bool breaks = staysOutside(items[end]);
      total += costOf(items[end++]);
      if (!breaks && total < cost::kCostOfStretch) continue;
      if (!breaks) addStretch(schedule, id, begin, end, all);
      begin = end;
      total = 0;
    }
  }
}

// A nest of more than `most` stays, since it would only take the bulk of its function along.
void outlineNests(Schedule& schedule, LoopId home, size_t most) {
  const bool inLanes = isInLanes(schedule, home);
  const auto isCompensated = [](const PlacedWrite& placed) { return static_cast<bool>(placed.write->excess); };
  for (const Item& item : schedule.loops[home].items) {
    if (!item.nest || schedule.nests[item.nest].tile) continue;
    Nest& nest = schedule.nests[item.nest];
    const std::vector<LoopId> loops = loopsOf(schedule, nest);
    const bool holdsNests = loops.size() > nest.loops.size();
    const size_t length = lengthOf(schedule, loops);
    if (nest.isSerial || (length > cost::kLongestLoop && (holdsNests || length > most))) {
      for (const LoopId loop : nest.loops) outlineNests(schedule, loop, most);
    } else if (!loops.empty() || (!inLanes && std::ranges::any_of(nest.writes, isCompensated))) {
      std::vector<Item> items = {item};
      for (const ValueId reduce : nest.reductions) items.push_back({.value = reduce});
      for (const LoopId loop : loops) std::ranges::copy(schedule.loops[loop].items, std::back_inserter(items));
      nest.outlined = ParameterFinder(schedule, items, inLanes).take();
    }
  }
}

// The w[7] of a filter. Hundreds of variables would be copied to the stack, only to be read from there.
void readWhereUsed(Schedule& schedule, Value& value) {
  const ir::Node& node = schedule.kernel->nodes[value.node];
  const auto isConstant = [&](ValueId id) { return schedule.nodeOf(id).form == ir::Form::Constant; };
  if (node.form != ir::Form::Load || !is(node.kind, kFloat) || !node.proven ||
      schedule.kernel->buffers[node.buffer].role != ir::Buffer::Role::Input)
    return;
  if (!schedule.buffers.at(node.buffer) && !value.divisor && std::ranges::all_of(value.operands, isConstant))
    value.variable = false;
}

void outlineIfLong(Schedule& schedule) {
  size_t length = 0;
  size_t longest = 0;
  for (LoopId id{0}; id.index < schedule.loops.size(); ++id.index) {
    const size_t own = lengthOf(schedule, id);
    length += own;
    longest = std::max(longest, own);
  }
  if (length <= cost::kLongestFunction && longest <= cost::kLongestLoop) return;
  schedule.callsViews = true;
  for (LoopId id{0}; id.index < schedule.loops.size(); ++id.index) {
    Loop& loop = schedule.loops[id];
    loop.callsAccesses = loop.isVector() && lengthOf(schedule, schedule.loopsWithin(id)) > cost::kLongestInlined;
    // Prefetching and streaming are branches in the unrolled loop, and pay only where a kernel waits for memory.
    loop.prefetched.clear();
  }
  for (const NestId stage : schedule.stages) {
    for (PlacedWrite& write : schedule.nests[stage].writes) {
      if (write.storing == Storing::Streamed) write.storing = Storing::Contiguous;
    }
  }
  for (ValueId id{0}; id.index < schedule.values.size(); ++id.index) readWhereUsed(schedule, schedule.values[id]);
  for (const LoopId top : {Schedule::kOnce, Schedule::kOuter}) outlineNests(schedule, top, length / 2);
}

}  // namespace

void outline(Schedule& schedule) {
  outlineIfLong(schedule);
  outlineStretches(schedule);
}

}  // namespace opc::schedule::cpu

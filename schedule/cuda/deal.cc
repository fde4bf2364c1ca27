// Decides which loops of a launch its threads share, how many lanes each takes, and how those reach memory.
#include <algorithm>
#include <bit>

#include "ir/costs.h"
#include "ir/in_order.h"
#include "schedule/cuda/passes.h"

namespace opc::schedule::cuda {
namespace {

using ir::BufferId;
using ir::Form;
using ir::NodeId;
using Role = ir::Buffer::Role;

bool isLight(const Launch& launch) {
  int64_t total = 0;
  for (const Value& value : launch.schedule.values) {
    const ir::Node& node = launch.schedule.kernel->nodes[value.node];
    total += int64_t{cost::of(node)} * (is(node.kind, kFloat | kComplex) ? std::max(info(node.kind).bits / 32, 1) : 1);
  }
  return total <= cost::kMostLightCost && launch.views.size() <= cost::kMostLightViews;
}

class Dealer {
 public:
  Dealer(Draft& draft, std::span<const ir::Stage> stages, Gate gate)
      : draft_(draft), usage_(draft.kernel, stages, &draft.overview) {
    launch_.gate = gate;
    launch_.hasChecks = std::ranges::any_of(stages, [](const ir::Stage& stage) { return !stage.checks.empty(); });
  }

  Launch dealStages() && {
    const std::vector<NodeId>& loops = usage_.stages().front().loops;
    const auto chain = std::ranges::find_if(loops, [&](NodeId loop) { return draft_.chains.contains(loop); });
    const std::span<const NodeId> known = draft_.knownLoops(loops);
    if (chain != loops.end()) {
      placeWithin(Dealing::Chains, {loops.begin(), chain + 1});
      launch_.outer.pop_back();
      launch_.chain = *chain;
      launch_.groups = draft_.chains.at(*chain);
    } else if (!usage_.stages().front().steps.empty()) {
      placeWithin(Dealing::Chains, {&draft_.kernel.batch, 1});
    } else {
      placeWithin(Dealing::Teams, known);
      if (sharedNests().empty()) placeWithin(Dealing::Grid, {});
    }
    const std::vector<NestId> nests = sharedNests();
    for (const NestId nest : nests) deal(nest);
    for (const NestId nest : nests) schedule_.nests[nest].lanes = lanesFor({&nest, 1});
    launch_.splits = launch_.dealing == Dealing::Teams && nests.size() == 1 && schedule_.nests[nests[0]].dealt > 0;
    Launch launch = finish(nests);
    if (isLight(launch)) launch.residents = cost::kLightResidents;
    return launch;
  }

  std::optional<Launch> dealSweeps() && {
    const std::vector<NestId> nests = dealAlongRows(Dealing::Sweeps);
    const auto isTemporary = [&](BufferId id) { return usage_.buffer(id).role == Role::Temporary; };
    const auto reduces = [&](NestId id) { return !schedule_.nests[id].reductions.empty(); };
    if (std::ranges::none_of(nests, reduces) || !launch_.totals.empty() ||
        std::ranges::any_of(launch_.held, isTemporary))
      return {};
    // Any other length may be a huge one that a check was to refuse, and no gate stands between these stages.
    if (draft_[extentOf(schedule_.nests[nests[0]].loops[0])].form != Form::Size) return {};
    launch_.held.clear();
    const int lanes = lanesFor(nests);
    for (const NestId nest : nests) schedule_.nests[nest].lanes = lanes;
    return finish(nests);
  }

  std::optional<Launch> dealRows() && {
    const std::vector<NestId> nests = dealAlongRows(Dealing::Rows);
    if (nests.empty()) return {};
    const int lanes = lanesFor(nests);
    int bytes = 0;
    for (const BufferId id : launch_.held) bytes += bytesOf(usage_.buffer(id).kind);
    for (const BufferId id : launch_.totals) bytes += bytesOf(launch_.kindOf(id));
    const int elements = std::min(
        {cost::kMostHeldElements, cost::kMostHeldBytes / std::max(bytes, 1), cost::kMostUnrolledCost / costOf(nests)});
    if (elements < lanes) return {};
    launch_.slots = static_cast<int>(std::bit_floor(static_cast<unsigned>(elements / lanes)));
    for (const NestId nest : nests) {
      schedule_.nests[nest].lanes = lanes;
      schedule_.nests[nest].settles = schedule_.findsPosition(schedule_.nests[nest]);
    }
    return finish(nests);
  }

  Launch dealPoint(std::vector<BufferId> held) && {
    launch_.held = std::move(held);
    const std::vector<NodeId>& loops = usage_.stages().front().loops;
    placeWithin(Dealing::Tiles, loops);
    for (const Value& value : schedule_.values) {
      const BufferId buffer = draft_[value.node].buffer;
      if (!buffer || !isInMemory(buffer)) continue;
      launch_.accesses.push_back(
          {buffer, dimensionOf(value.operands, loops.back()), dimensionOf(value.operands, loops[loops.size() - 2])});
    }
    return finish({});
  }

 private:
  NodeId extentOf(LoopId loop) const { return draft_.extentOf(schedule_.loops[loop].index); }

  // Places all stages in one launch, and returns its nests if they all go along rows of one length.
  std::vector<NestId> dealAlongRows(Dealing dealing) {
    placeWithin(dealing, {&draft_.kernel.batch, 1});
    std::vector<NestId> nests;
    for (NestId id{0}; id.index < schedule_.nests.size(); ++id.index) {
      const Nest& nest = schedule_.nests[id];
      if (nest.loops.empty()) continue;
      if (nest.home != Schedule::kOuter || nest.loops.size() > 1 || runsInOrder(nest)) return {};
      nests.push_back(id);
      if (extentOf(nest.loops[0]) != extentOf(schedule_.nests[nests[0]].loops[0])) return {};
    }
    if (nests.empty()) return {};
    const NodeId length = extentOf(schedule_.nests[nests[0]].loops[0]);
    if (!draft_.isKnown(length)) return {};
    for (const NestId nest : nests) deal(nest);
    return holdRows(length) ? nests : std::vector<NestId>{};
  }

  void placeWithin(Dealing dealing, std::span<const NodeId> outer) {
    launch_.dealing = dealing;
    launch_.outer.assign(outer.begin(), outer.end());
    schedule_ = place(usage_, outer, Hoisting::OnlyValues);
    for (NestId id{0}; id.index < schedule_.nests.size(); ++id.index)
      schedule_.nests[id].settles = !isShort(schedule_.nests[id]);
  }

  bool isShort(const Nest& nest) const {
    std::vector<NodeId> indexes;
    indexes.reserve(nest.loops.size());
    for (const LoopId loop : nest.loops) indexes.push_back(schedule_.loops[loop].index);
    return draft_.isShort(indexes);
  }

  bool runsInOrder(const Nest& nest) const {
    return std::ranges::any_of(nest.reductions,
                               [&](ValueId id) { return schedule_.nodeOf(id).number == ir::kInOrder; });
  }

  bool holdsLongNest(LoopId loop) const {
    return std::ranges::any_of(schedule_.nestsWithin(loop), [&](NestId id) {
      return id != schedule_.loops[loop].nest && !isShort(schedule_.nests[id]);
    });
  }

  std::vector<NestId> sharedNests() const {
    std::vector<NestId> nests;
    std::vector<LoopId> homes = {Schedule::kOuter};  // and the serial loops, which all members go through together
    for (size_t i = 0; i < homes.size(); ++i) {
      for (const Item& item : schedule_.loops[homes[i]].items) {
        if (!item.nest || schedule_.nests[item.nest].loops.empty()) continue;
        const Nest& nest = schedule_.nests[item.nest];
        if (nest.isSerial) homes.push_back(nest.innermost());
        if (!nest.isSerial && (nest.isStage || (!isShort(nest) && !runsInOrder(nest)))) nests.push_back(item.nest);
      }
    }
    return nests;
  }

  // The leading loops that form a box are dealt out as one. It ends at a loop with a long nest of its own, which each
  // step would otherwise repeat.
  void deal(NestId id) {
    Nest& nest = schedule_.nests[id];
    const auto mayBeHuge = [&](LoopId loop) {
      return draft_[extentOf(loop)].form != Form::Size && !draft_.isShort({&schedule_.loops[loop].index, 1});
    };
    nest.polls = !nest.checks.empty() && launch_.dealing != Dealing::Rows && std::ranges::any_of(nest.loops, mayBeHuge);
    const auto isLongNest = [&](const Item& item) { return item.nest && !isShort(schedule_.nests[item.nest]); };
    for (nest.dealt = 1; nest.dealt < nest.loops.size(); ++nest.dealt) {
      const LoopId home = schedule_.values[schedule_.loops[nest.loops[nest.dealt]].extent].loop;
      if (schedule_.loops[home].nest == id ||
          std::ranges::any_of(schedule_.loops[nest.loops[nest.dealt - 1]].items, isLongNest))
        break;
    }
    // A position counts all iterations before it. If an extent depends on an outer loop, only one thread can count
    // them.
    if (nest.dealt < nest.loops.size() && schedule_.findsPosition(nest)) nest.dealt = 0;
    if (!hasLanes(nest)) return;
    const LoopId loop = nest.loops.back();
    nest.alongBatch =
        nest.dealt == 1 && extentOf(loop) == draft_.extentOf(draft_.kernel.batch) && launch_.gate != Gate::Elements;
    for (const Item& item : schedule_.loops[loop].items) {
      if (!item.value || schedule_.nodeOf(item.value).form != Form::Load) continue;
      Value& load = schedule_.values[item.value];
      if (findAlong(nest, schedule_.nodeOf(item.value).buffer, load.operands, load.along))
        load.method = Method::Contiguous;
    }
    for (PlacedWrite& write : nest.writes) {
      const bool guardsLanes = write.guard && schedule_.values[write.guard].loop == loop;
      if (!guardsLanes && !write.write->accumulate &&
          findAlong(nest, write.write->buffer, write.indices, write.along)) {
        write.storing = Storing::Contiguous;
      }
    }
  }

  bool hasLanes(const Nest& nest) const { return nest.dealt == nest.loops.size() && !holdsLongNest(nest.loops.back()); }

  // If just one subscript moves with the Index, and is that Index plus or minus numbers that do not.
  std::optional<Along> alongOf(std::span<const ValueId> indices, NodeId index) const {
    const auto moves = [&](ValueId id) { return draft_.dependsOn(schedule_.values[id].node, index); };
    if (std::ranges::count_if(indices, moves) != 1) return {};
    Along along{static_cast<uint32_t>(std::ranges::find_if(indices, moves) - indices.begin())};
    for (const Value* value = &schedule_.values[indices[along.dimension]]; value->node != index;) {
      const bool adds = draft_.build.applies(value->node, Operator::Add);
      if (!adds && !draft_.build.applies(value->node, Operator::Sub)) return {};
      const size_t moving = adds && !moves(value->operands[0]) ? 1 : 0;
      if (moves(value->operands[1 - moving])) return {};
      along.shifts.push_back({draft_[value->node].op, value->operands[1 - moving]});
      value = &schedule_.values[value->operands[moving]];
    }
    return along;
  }

  // Whether the lanes of the access are neighbours, from a place that is known before them.
  bool findAlong(const Nest& nest, BufferId buffer, std::span<const ValueId> indices, Along& along) const {
    const auto isPerLane = [&](ValueId id) { return schedule_.values[id].loop == nest.loops.back(); };
    const std::optional<Along> found = alongOf(indices, schedule_.loops[nest.loops.back()].index);
    if (!found || std::ranges::count_if(indices, isPerLane) > 1 ||
        std::ranges::any_of(found->shifts, isPerLane, &Along::Shift::by))
      return false;
    // Batch elements are evenly spaced only within the innermost dimension.
    const bool isBatch = usage_.buffer(buffer).batched && found->dimension == 0;
    if (isBatch != nest.alongBatch || (isBatch && !found->shifts.empty())) return false;
    along = *found;
    return true;
  }

  // Calls visit(buffer, subscripts, whether it moves a pack) for the loads and writes within the nest.
  template <class Visit>
  void forEachAccess(const Nest& nest, Visit visit) const {
    for (const ValueId id : schedule_.valuesWithin(nest.loops[std::max(nest.dealt, 1U) - 1])) {
      const Value& value = schedule_.values[id];
      if (schedule_.nodeOf(id).form == Form::Load)
        visit(schedule_.nodeOf(id).buffer, value.operands, value.method != Method::Plain);
    }
    for (const PlacedWrite& write : nest.writes)
      visit(write.write->buffer, write.indices, write.storing != Storing::Scalar);
  }

  bool isInMemory(BufferId id) const {
    return usage_.buffer(id).role != Role::Temporary || std::ranges::count(launch_.held, id) == 0;
  }

  int costOf(std::span<const NestId> nests) const {
    int64_t total = 1;
    for (const NestId nest : nests) {
      for (const ValueId id : schedule_.valuesWithin(schedule_.nests[nest].loops.back()))
        total += cost::of(schedule_.nodeOf(id));
    }
    return static_cast<int>(std::min<int64_t>(total, INT32_MAX));
  }

  // The widest tensor gets the widest accesses, unless the copies of a costly body would be too long.
  int lanesFor(std::span<const NestId> nests) const {
    int widest = 0;
    for (const NestId id : nests) {
      // Most groups of a sort have too few entries to fill lanes.
      if (!hasLanes(schedule_.nests[id]) || draft_.usualExtents.contains(extentOf(schedule_.nests[id].loops.back())))
        return 1;
      forEachAccess(schedule_.nests[id], [&](BufferId buffer, const auto&, bool isPacked) {
        // Only the tensors that come from memory count: not a gradient's shares, which most calls skip, nor a row op's
        // weights.
        const ir::Buffer& tensor = usage_.buffer(buffer);
        const bool counts = tensor.isArgument() && (tensor.batched || !draft_.hasBatch || !isFused(launch_.dealing));
        if (isPacked && counts) widest = std::max(widest, bytesOf(tensor.kind));
      });
    }
    const int lanes = std::min(widest > 0 ? cost::kWidestAccess / widest : cost::kLanesWithoutPacks,
                               cost::kMostLaneCost / costOf(nests));
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(lanes, 1))));
  }

  // Each thread has its own elements of a held row, so no other thread may read or write them.
  bool holdRows(NodeId length) {
    const auto isOwn = [&](BufferId id, const std::vector<NodeId>& indices) {
      return usage_.buffer(id).shape == std::vector{length} && draft_[indices.back()].form == Form::Index &&
             draft_.extentOf(indices.back()) == length;
    };
    std::set<BufferId> held;
    for (ValueId id{0}; id.index < schedule_.values.size(); ++id.index) {
      const ir::Node& load = schedule_.nodeOf(id);
      if (load.form != Form::Load) continue;
      if (usage_.buffer(load.buffer).batched && isOwn(load.buffer, load.operands)) {
        held.insert(load.buffer);
        if (launch_.dealing == Dealing::Rows) schedule_.values[id].method = Method::Held;
      } else if (usage_.of(load.buffer).written) {
        return false;
      }
    }
    std::set<BufferId> written;
    for (const NestId stage : schedule_.stages) {
      for (PlacedWrite& placed : schedule_.nests[stage].writes) {
        const ir::Write& write = *placed.write;
        const ir::Buffer& buffer = usage_.buffer(write.buffer);
        const bool isHeld = buffer.summed || (buffer.role == Role::Temporary && held.contains(write.buffer));
        if (!written.insert(write.buffer).second || buffer.batched == buffer.summed ||
            write.accumulate != buffer.summed || buffer.continues)
          return false;
        if ((isHeld || held.contains(write.buffer)) && !isOwn(write.buffer, write.indices)) return false;
        if (buffer.role == Role::Input && usage_.checksInLoops())
          return false;  // other threads would not know of a fault
        if (buffer.summed) launch_.totals.push_back(write.buffer);
        if (isHeld) placed.storing = buffer.summed ? Storing::Totalled : Storing::Held;
      }
    }
    launch_.held.assign(held.begin(), held.end());
    return std::ranges::count_if(draft_.kernel.buffers, &ir::Buffer::summed) == std::ssize(launch_.totals);
  }

  // The dimension in which the subscripts follow the Index one to one.
  int dimensionOf(std::span<const ValueId> indices, NodeId index) const {
    const auto moves = [&](ValueId id) { return draft_.dependsOn(schedule_.values[id].node, index); };
    if (!index || std::ranges::none_of(indices, moves)) return Access::kFixed;
    const std::optional<Along> along = alongOf(indices, index);
    return along ? static_cast<int>(along->dimension) : Access::kAnyhow;
  }

  void describeNests(std::span<const NestId> nests) {
    std::set<Access> accesses;
    for (const NestId id : nests) {
      const Nest& nest = schedule_.nests[id];
      if (nest.dealt == 0) continue;
      if (!launch_.mainNest || nest.dealt > schedule_.nests[launch_.mainNest].dealt) launch_.mainNest = id;
      forEachAccess(nest, [&](BufferId buffer, std::span<const ValueId> indices, bool) {
        if (!isInMemory(buffer) || launch_.isTotal(buffer)) return;
        accesses.insert({buffer, dimensionOf(indices, schedule_.loops[nest.loops[nest.dealt - 1]].index),
                         dimensionOf(indices, launch_.outer.empty() ? NodeId{} : launch_.outer.back())});
      });
    }
    if (!launch_.mainNest) return;
    launch_.accesses.assign(accesses.begin(), accesses.end());
    const Nest& main = schedule_.nests[launch_.mainNest];
    for (const LoopId loop : std::span(main.loops).first(main.dealt)) {
      const auto usual = draft_.usualExtents.find(extentOf(loop));
      launch_.expectedExtents.push_back(draft_.isKnown(extentOf(loop))       ? extentOf(loop)
                                        : usual == draft_.usualExtents.end() ? NodeId{}
                                                                             : usual->second);
    }
  }

  // A batch element's place in a tensor is found once, where its number is computed.
  void placeViews() {
    const auto note = [&](BufferId buffer, std::span<const ValueId> indices) {
      if (!usage_.buffer(buffer).batched || !isInMemory(buffer)) return;
      schedule_.values[indices[0]].variable = true;
      std::vector<BufferId>& buffers = launch_.subscripted[indices[0]];
      if (std::ranges::count(buffers, buffer) == 0) buffers.push_back(buffer);
    };
    for (ValueId id{0}; id.index < schedule_.values.size(); ++id.index) {
      if (schedule_.nodeOf(id).form == Form::Load) note(schedule_.nodeOf(id).buffer, schedule_.values[id].operands);
    }
    for (const Nest& nest : schedule_.nests) {
      for (const PlacedWrite& write : nest.writes) note(write.write->buffer, write.indices);
    }
    for (const auto& [id, written] : schedule_.buffers) {
      if (isInMemory(id)) launch_.views[id] = written;
    }
  }

  void chooseRoles(Nest& nest) {
    const bool inChain = launch_.dealing == Dealing::Chains;
    if (nest.isStage && launch_.dealing != Dealing::Tiles)
      nest.actors = nest.dealt > 0 ? Actors::Lanes : inChain ? Actors::Leader : Actors::Team;
    if (nest.dealt > 0 && !nest.reductions.empty()) nest.joining = launch_.splits ? Joining::Blocks : Joining::Team;
    nest.isCut = nest.dealt > 0 && launch_.outer.empty() && launch_.gate == Gate::Elements;
    nest.countsPoints = !nest.checks.empty() && launch_.outer.size() > 1 && !inChain;
    // After a serial loop, no member may change its extent before all have read that.
    nest.meets = (nest.isStage || nest.isSerial) && inChain;
    for (PlacedWrite& write : nest.writes) {
      if (write.write->accumulate && write.storing == Storing::Scalar) write.storing = Storing::Atomic;
    }
    if (!nest.alongBatch) return;
    for (const Item& item : schedule_.loops[nest.loops[0]].items) {
      if (launch_.subscripted.contains(item.value) && schedule_.nodeOf(item.value).form == Form::Index)
        launch_.laneElement = item.value;
    }
  }

  // The host tells whether steps are whole from the main nest, so the others must be like it.
  bool mayBeWhole(std::span<const NestId> nests) const {
    const auto isKnown = [&](LoopId loop) { return draft_.isKnown(extentOf(loop)); };
    const auto extent = [&](LoopId loop) { return extentOf(loop); };
    if (!launch_.mainNest || launch_.dealing == Dealing::Chains) return false;
    const Nest& main = schedule_.nests[launch_.mainNest];
    if (main.isCut && main.loops.size() == 1) return false;  // a fault may leave any number of lanes
    return main.lanes > 1 && std::ranges::all_of(main.loops, isKnown) && std::ranges::all_of(nests, [&](NestId id) {
             const Nest& nest = schedule_.nests[id];
             return nest.lanes == main.lanes && std::ranges::equal(nest.loops, main.loops, {}, extent, extent);
           });
  }

  Launch finish(std::span<const NestId> nests) {
    describeNests(nests);
    placeViews();
    for (NestId id{0}; id.index < schedule_.nests.size(); ++id.index) chooseRoles(schedule_.nests[id]);
    launch_.hasWhole = mayBeWhole(nests);
    const bool takesManySteps = launch_.dealing == Dealing::Teams || launch_.dealing == Dealing::Sweeps;
    for (const NestId id : nests) {
      Nest& nest = schedule_.nests[id];
      const bool isCheap = int64_t{costOf({&id, 1})} * nest.lanes * cost::kStepsAtOnce <= cost::kMostLaneCost;
      if (launch_.hasWhole && takesManySteps && isCheap && nest.checks.empty()) nest.stepsAtOnce = cost::kStepsAtOnce;
    }
    for (LoopId id{Schedule::kOuter.index + 1}; id.index < schedule_.loops.size(); ++id.index) {
      const Nest& nest = schedule_.nests[schedule_.loops[id].nest];
      if (nest.dealt == 0 && !nest.isSerial && isShort(nest) && id == nest.loops.back())
        schedule_.loops[id].unroll = cost::kLongestUnrolled;
    }
    chooseVariables(schedule_);
    return std::move(launch_);
  }

  Draft& draft_;
  const Usage usage_;
  Launch launch_{};
  Schedule& schedule_ = launch_.schedule;
};

}  // namespace

Launch dealStages(Draft& draft, std::span<const ir::Stage> stages, Gate gate) {
  return Dealer(draft, stages, gate).dealStages();
}

Launch dealPoint(Draft& draft, const ir::Stage& stage, std::vector<BufferId> held) {
  return Dealer(draft, {&stage, 1}, Gate::None).dealPoint(std::move(held));
}

std::optional<Launch> dealSweeps(Draft& draft, std::span<const ir::Stage> stages, Gate gate) {
  return Dealer(draft, stages, gate).dealSweeps();
}

std::optional<Launch> dealRows(Draft& draft, std::span<const ir::Stage> stages, Gate gate) {
  return Dealer(draft, stages, gate).dealRows();
}

}  // namespace opc::schedule::cuda

// A window that may reach past the edge tests each tap, though few of its positions are near an edge. This pass finds
// those tests, so that whole vectors can be kept to the interior, where all of them pass.
#include <algorithm>
#include <optional>

#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

using enum Operator;
using ir::Form;

class InteriorFinder {
 public:
  InteriorFinder(Schedule& schedule, LoopId loop) : schedule_(schedule), loop_(loop) {
    const std::vector<LoopId> loops = schedule.loopsWithin(loop);
    within_.insert(loops.begin(), loops.end());
  }

  void run() {
    for (const ValueId id : schedule_.valuesWithin(loop_)) {
      const Value& value = schedule_.values[id];
      const ir::Node& node = schedule_.nodeOf(id);
      if (node.form == Form::Reduce && value.filtered) addTest(value.operands.back(), true);
      if (node.form == Form::Select && isOutside(value.operands[1]) != isOutside(value.operands[2]))
        addTest(value.operands[0], isOutside(value.operands[2]));
      if (node.form == Form::Load && (value.method == Method::Contiguous || value.method == Method::Spaced))
        addLoad(id);
    }
    if (!slides_) return;
    // A second visit must store the same.
    const Nest& nest = schedule_.nests[schedule_.loops[loop_].nest];
    const auto isRead = [&](const PlacedWrite& placed) {
      const ir::Write& write = *placed.write;
      return write.accumulate || write.version != 0 || placed.storing == Storing::ByLane ||
             schedule_.kernel->buffers[write.buffer].role == ir::Buffer::Role::Input;
    };
    schedule_.loops[loop_].overlaps = nest.reductions.empty() && std::ranges::none_of(nest.writes, isRead);
    if (!slidesOut_) return;
    schedule_.loops[loop_].interior = std::move(bounds_);
    schedule_.loops[loop_].hasEdges = nest.reductions.empty();  // an accumulator takes only its own widths
    for (const auto& [id, truth] : known_) schedule_.values[id].inInterior = truth;
  }

 private:
  bool isOutside(ValueId id) const { return !within_.contains(schedule_.values[id].loop); }

  // Adds scale * value to the bound, if that is linear in the loops.
  bool add(Bound& bound, Step scale, ValueId id, int effort = 8) const {
    const Value& value = schedule_.values[id];
    const ir::Node& node = schedule_.nodeOf(id);
    if (isOutside(id)) {
      bound.terms.push_back({scale, id});
      return true;
    }
    if (node.form == Form::Index) {
      const ValueId extent = schedule_.loops[value.loop].extent;
      if (value.loop == loop_) bound.steps.push_back(scale);
      if (value.loop != loop_) bound.taps.push_back({scale, extent});
      return isOutside(extent);
    }
    if (node.form != Form::Apply || effort == 0) return false;
    const ValueId a = value.operands.front();
    const ValueId b = value.operands.back();
    const Step negated{-scale.constant, scale.factor};
    if (node.op == Add || node.op == Sub)
      return add(bound, scale, a, effort - 1) && add(bound, node.op == Add ? scale : negated, b, effort - 1);
    if (node.op != Mul || scale.factor || isOutside(a) == isOutside(b)) return false;
    return add(bound, {scale.constant, isOutside(a) ? a : b}, isOutside(a) ? b : a, effort - 1);
  }

  void keep(Bound bound) {
    slidesOut_ = slidesOut_ || (!bound.steps.empty() && !bound.taps.empty());
    bounds_.push_back(std::move(bound));
  }

  void addTest(ValueId id, bool truth, int effort = 16) {
    const Value& value = schedule_.values[id];
    const ir::Node& node = schedule_.nodeOf(id);
    if (isOutside(id) || node.form != Form::Apply || effort == 0 || known_.contains(id)) return;
    if (node.op == (truth ? LogicalAnd : LogicalOr) || node.op == Not) {
      for (const ValueId part : value.operands) addTest(part, truth != (node.op == Not), effort - 1);
    }
    const bool isLess = node.op == Lt || node.op == Le;
    if ((!isLess && node.op != Gt && node.op != Ge) || schedule_.nodeOf(value.operands[0]).kind != Kind::Int64) return;
    Bound bound{.least = (node.op == Lt || node.op == Gt) == truth ? 1 : 0};
    const int64_t sign = isLess == truth ? -1 : 1;
    if (!add(bound, {sign}, value.operands[0]) || !add(bound, {-sign}, value.operands[1]) || bound.taps.empty()) return;
    keep(std::move(bound));
    known_[id] = truth;
    slides_ = slides_ || slidesOut_;
  }

  void addLoad(ValueId id) {
    const ir::Node& node = schedule_.nodeOf(id);
    const uint32_t first = schedule_.kernel->buffers[node.buffer].batched ? 1 : 0;
    std::vector<Bound> found;
    for (uint32_t d = first; d < node.operands.size(); ++d) {
      const ValueId index = schedule_.values[id].operands[d];
      if (!add(found.emplace_back(), {1}, index)) return;
      if (!add(found.emplace_back(Bound{.least = 1, .buffer = node.buffer, .dimension = d - first}), {-1}, index))
        return;
    }
    if (found.back().steps.empty() || found.back().taps.empty()) return;
    slides_ = true;
    if (node.proven) return;
    for (Bound& bound : found) keep(std::move(bound));
    known_[id] = true;
  }

  Schedule& schedule_;
  LoopId loop_;
  std::set<LoopId> within_;
  std::vector<Bound> bounds_;
  std::map<ValueId, bool> known_;
  bool slides_ = false;     // something moves with both the lanes and an inner loop
  bool slidesOut_ = false;  // and is tested
};

}  // namespace

void findInteriors(Schedule& schedule) {
  // A long kernel passes its loops only the values that they use themselves.
  if (schedule.callsViews || schedule.loops[Schedule::kOuter].isVector()) return;
  for (LoopId id{Schedule::kOuter.index + 1}; id.index < schedule.loops.size(); ++id.index) {
    const Loop& loop = schedule.loops[id];
    if (loop.isVector() && loop.unroll > 0 && loop.stretches.empty() && !schedule.nests[loop.nest].tile)
      InteriorFinder(schedule, id).run();
  }
}

}  // namespace opc::schedule::cpu

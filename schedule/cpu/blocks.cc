#include "schedule/cpu/blocks.h"

#include <algorithm>

#include "ir/costs.h"
#include "ir/walk.h"
#include "runtime/cpu/plan.h"
#include "support/mapped.h"

namespace opc::schedule::cpu {
namespace {

using enum Operator;
using ir::Form;
using ir::NodeId;

// The part of one loop that a block has.
struct Cut {
  NodeId loop;
  NodeId whole;  // its extent
  NodeId size;   // of a full block
  NodeId count;  // of blocks
  NodeId origin;
  NodeId extent;  // of this block
};

// Loops that are one dimension of a panel. The inner ones are whole, the next is cut, and the others have one step,
// so that the block has no holes when it is flattened.
using Box = std::vector<Cut>;

class Blocker {
 public:
  Blocker(Editor& editor, const ir::Stage& stage, const Contraction& contraction)
      : editor_(editor), build_(editor.build), stage_(stage), found_(contraction), steps_(stage.steps) {}

  Tiling run(uint32_t lastStep) && {
    outer_ = cut(found_.outer, 1, 1);
    rows_ = cut(found_.rows.loops, rt::kPanelSide, rt::kMostTileRows);
    columns_ = cut(found_.columns.loops, rt::kPanelTerms, rt::kMostTileColumns);
    depth_ = cut(found_.depth, rt::kPanelTerms, cost::kTermGranule);
    tiling_.step = lastStep + 1;
    loopOver({&outer_, &columns_, &rows_}, "block", tiling_.step);
    const ir::Node reduce = build_[found_.reduce];
    tiling_.totals = addPanel(reduce.name.empty() ? "totals" : reduce.name, reduce.kind);
    const bool addsFloats = reduce.reduction == Reduction::Sum && is(reduce.kind, kFloat);
    const ir::BufferId excess = addsFloats ? addPanel("excess", reduce.kind) : ir::BufferId{};

    loopOver({&depth_}, "terms", lastStep + 2);
    addReduction(reduce, excess);
    steps_.pop_back();
    addRest(reduce);
    describe();
    return std::move(tiling_);
  }

 private:
  NodeId overRoundedUp(NodeId count, NodeId size) {
    return build_.applyWith(Add, build_.apply(Div, {build_.applyWith(Sub, count, 1), size}), 1);
  }

  // Into blocks of about equal size, with at most `most` steps. The last loop is cut at multiples of `granule`.
  Box cut(const NodeIds& loops, int64_t most, int64_t granule) {
    NodeId runs = build_.boolean(true);
    for (const NodeId extent : editor_.extentsOf(loops)) runs = build_.both(runs, build_.applyWith(Gt, extent, 0));
    Box box(loops.size());
    NodeId room = build_.integer(most);
    for (size_t d = loops.size(); d-- > 0; granule = 1) {
      const NodeId extent = editor_.extentOf(loops[d]);
      const NodeId whole = loops.size() == 1 ? extent : build_.select(runs, extent, build_.integer(0));
      const NodeId some = build_.applyWith(Max, whole, 1);
      const NodeId even = most == 1 ? room : overRoundedUp(some, overRoundedUp(some, room));
      const NodeId rounded = build_.applyWith(Mul, overRoundedUp(even, build_.integer(granule)), granule);
      const NodeId size = granule == 1 ? even : build_.apply(Min, {some, rounded});
      box[d] = {loops[d], whole, size, overRoundedUp(some, size)};
      room = build_.select(build_.applyWith(Eq, box[d].count, 1), build_.apply(Div, {room, size}), build_.integer(1));
    }
    return box;
  }

  // Opens a serial loop over the blocks. A reduction of nothing still takes one, which gives its totals their start.
  void loopOver(const std::vector<Box*>& boxes, std::string name, uint32_t number) {
    std::vector<Cut*> cuts;
    NodeId count = build_.integer(1);
    for (Box* box : boxes) {
      for (Cut& each : *box) {
        cuts.push_back(&each);
        count = build_.apply(Mul, {count, box == &depth_ ? each.count : build_.apply(Min, {each.count, each.whole})});
      }
    }
    NodeId rest = steps_.emplace_back(build_.add(
        {.form = Form::Step, .kind = Kind::Int64, .number = number, .operands = {count}, .name = std::move(name)}));
    for (size_t d = cuts.size(); d-- > 0;) {
      Cut& each = *cuts[d];
      each.origin = build_.apply(Mul, {d == 0 ? rest : build_.apply(Rem, {rest, each.count}), each.size});
      each.extent = build_.apply(Min, {each.size, build_.apply(Sub, {each.whole, each.origin})});
      rest = build_.apply(Div, {rest, each.count});
    }
  }

  ir::BufferId addPanel(std::string name, Kind kind) {
    const NodeId side = build_.integer(rt::kPanelSide);
    return tiling_.panels.emplace_back(editor_.addTemporary(std::move(name), kind, {side, side}, steps_));
  }

  NodeId lengthOf(const Box& box) {
    NodeId length = build_.integer(1);
    for (const Cut& each : box) length = build_.apply(Mul, {length, each.extent});
    return length;
  }

  // The loops of a stage over a part of the block, and what takes the place of the Contraction's own.
  struct Loops {
    NodeIds own;
    ir::Renaming renaming;
    std::map<NodeId, NodeId> within;  // by old Index, the new one
  };

  Loops loopsOver(const NodeIds& old) {
    Loops loops;
    for (const Cut& each : outer_) loops.renaming.emplace_back(each.loop, each.origin);
    for (const NodeId loop : old) {
      for (const Box* box : {&rows_, &columns_, &depth_}) {
        const auto each = std::ranges::find(*box, loop, &Cut::loop);
        if (each == box->end()) continue;
        const NodeId index = loops.within[loop] = build_.index(each->extent, static_cast<uint32_t>(loops.own.size()));
        build_.label(index, std::string(build_[loop].name), 0);
        loops.own.push_back(index);
        loops.renaming.emplace_back(loop, build_.apply(Add, {index, each->origin}));
      }
    }
    return loops;
  }

  NodeId positionIn(const Box& box, const Loops& loops) {
    NodeId position = build_.integer(0);
    for (const Cut& each : box)
      position = build_.apply(Add, {build_.apply(Mul, {position, each.extent}), loops.within.at(each.loop)});
    return position;
  }

  // Adds the stage that computes a block of the value, along the rows of what it reads. Returns the panel's element.
  NodeId addOperand(NodeId value, std::string name, const Box& side, NodeId own, NodeId term) {
    const bool isBool = build_.kindOf(value) == Kind::Bool;
    if (isBool) value = build_.convert(Kind::Int32, value);
    const NodeId along = editor_.rowLoopOf(value, NodeIds{side.back().loop, depth_.back().loop});
    const bool termsLast = along ? along == depth_.back().loop : &side == &rows_;
    const Box& first = termsLast ? side : depth_;
    const Box& last = termsLast ? depth_ : side;
    NodeIds old = mapped<NodeId>(first, [](const Cut& each) { return each.loop; });
    for (const Cut& each : last) old.push_back(each.loop);
    const Loops loops = loopsOver(old);
    const ir::BufferId panel = addPanel(name.empty() ? "panel" : std::move(name) + "_panel", build_.kindOf(value));
    editor_.kernel.stages.push_back({.loops = loops.own,
                                     .writes = {{.buffer = panel,
                                                 .indices = {positionIn(first, loops), positionIn(last, loops)},
                                                 .value = editor_.copier().copy(value, loops.renaming),
                                                 .line = build_[found_.reduce].line}},
                                     .steps = steps_});
    const NodeId element = build_.load(panel, termsLast ? NodeIds{own, term} : NodeIds{term, own}, true);
    return isBool ? build_.applyWith(Ne, element, 0) : element;
  }

  NodeId allOf(const NodeIds& conditions) {
    NodeId all = build_.boolean(true);
    for (const NodeId condition : conditions) all = build_.both(all, condition);
    return all;
  }

  // Returns the side's filter. A factor carries its own mask: it is -0 where that fails, and never otherwise. So the
  // filter can be ignored unless such a zero meets an infinity or a NaN.
  NodeId addSide(const Contraction::Side& side, const Box& box, NodeId own, NodeId term) {
    const NodeId mask = allOf(side.masks);
    if (found_.product && !side.masks.empty()) {
      const NodeId factor = side.operands[0];
      const Kind kind = build_.kindOf(factor);
      const constant::Bits sign{uint64_t{1} << (info(kind).bits - 1)};
      const NodeId masked =
          build_.select(mask, build_.apply(Add, {factor, build_.constant(kind, {})}), build_.constant(kind, sign));
      const NodeId element = elements_[factor] = addOperand(masked, build_[factor].name, box, own, term);
      const Kind word = kind == Kind::Float32 ? Kind::Int32 : Kind::Int64;
      const NodeId bits = build_.add({.form = Form::Bitcast, .kind = word, .operands = {element}});
      return build_.apply(Ne, {bits, build_.constant(word, sign)});
    }
    for (const NodeId operand : side.operands)
      elements_[operand] = addOperand(operand, build_[operand].name, box, own, term);
    return side.masks.empty() ? mask : addOperand(mask, "mask", box, own, term);
  }

  void addReduction(ir::Node reduce, ir::BufferId excess) {
    const NodeId row = build_.index(lengthOf(rows_), 0);
    const NodeId column = build_.index(lengthOf(columns_), 1);
    const NodeId term = build_.index(lengthOf(depth_), 2);
    NodeIds filters = {addSide(found_.rows, rows_, row, term), addSide(found_.columns, columns_, column, term)};
    ir::Copier copier = editor_.copier([&](NodeId id, const ir::Renaming&) {
      const auto found = elements_.find(id);
      return found == elements_.end() ? NodeId{} : found->second;
    });
    const ir::Renaming indexes(elements_.begin(), elements_.end());  // an operand may be one
    for (const NodeId filter : found_.filters) filters.push_back(copier.copy(filter, indexes));
    reduce.operands = {copier.copy(found_.term, indexes), allOf(filters), term};
    editor_.kernel.stages.push_back({.loops = {row, column},
                                     .writes = {{.buffer = tiling_.totals,
                                                 .indices = {row, column},
                                                 .value = build_.add(reduce),
                                                 .accumulate = true,
                                                 .line = reduce.line,
                                                 .reduction = reduce.reduction,
                                                 .excess = excess}},
                                     .steps = steps_});
  }

  void addRest(const ir::Node& reduce) {
    const Loops loops = loopsOver(stage_.loops);
    NodeId total = build_.load(tiling_.totals, {positionIn(rows_, loops), positionIn(columns_, loops)}, true);
    if (!found_.conditions.empty()) {
      const NodeId holds = editor_.copier().copy(allOf(found_.conditions), loops.renaming);
      total = build_.select(holds, total, build_.constant(reduce.kind, {}));
    }
    ir::Copier copier = editor_.copier([&](NodeId id, const ir::Renaming& renaming) {
      const auto isOwn = [&](const auto& pair) { return ir::renamed(pair.first, loops.renaming) == pair.second; };
      return id == found_.reduce && std::ranges::all_of(renaming, isOwn) ? total : NodeId{};
    });
    ir::Stage rest{.writes = stage_.writes};
    ir::forEachNodeOfStage(rest, [&](NodeId& id) { id = copier.copy(id, loops.renaming); });
    rest.loops = loops.own;
    rest.steps = steps_;
    editor_.kernel.stages.push_back(std::move(rest));
  }

  void describe() {
    NodeIds around = stage_.steps;
    around.insert(around.end(), found_.outer.begin(), found_.outer.end());
    tiling_.times = editor_.workOf(around, 1);
    tiling_.rows = editor_.extentsOf(found_.rows.loops);
    tiling_.columns = editor_.extentsOf(found_.columns.loops);
    tiling_.depth = editor_.extentsOf(found_.depth);
    tiling_.cost = found_.cost;
    tiling_.product = found_.product;
    for (const NodeIds* loops : {&found_.rows.loops, &found_.columns.loops, &found_.depth})
      around.insert(around.end(), loops->begin(), loops->end());
    tiling_.work = editor_.workOf(around, found_.cost);
  }

  Editor& editor_;
  ir::Builder& build_;
  const ir::Stage& stage_;
  const Contraction& found_;
  NodeIds steps_;
  Box outer_;
  Box rows_;
  Box columns_;
  Box depth_;
  std::map<NodeId, NodeId> elements_;  // by operand
  Tiling tiling_;
};

}  // namespace

Tiling addBlocks(Editor& editor, const ir::Stage& stage, const Contraction& contraction, uint32_t lastStep) {
  return Blocker(editor, stage, contraction).run(lastStep);
}

}  // namespace opc::schedule::cpu

// Sums without atomics. `d[i] += v(b, i)` becomes `d[i] = sum(v(b, i) for b)`. If data picks the element, as in
// `d[id[b], i] += v(b, i)`, the iterations are first sorted by `id`, and each group of them is summed.
#include <algorithm>

#include "ir/costs.h"
#include "schedule/cuda/passes.h"
#include "types/reduction_step.h"

namespace opc::schedule::cuda {
namespace {

using ir::BufferId;
using ir::NodeId;

bool has(std::span<const NodeId> nodes, NodeId node) { return std::ranges::find(nodes, node) != nodes.end(); }

// A stage that gives each element of the buffer value(subscripts).
template <class Value>
ir::Stage filling(Draft& draft, BufferId buffer, Value value) {
  const std::vector<NodeId> loops = draft.loopsOver(draft.sizesOf(buffer));
  return {.loops = loops, .writes = {{buffer, loops, value(loops)}}};
}

ir::Stage clearing(Draft& draft, BufferId buffer) {
  return filling(draft, buffer,
                 [&](const auto&) { return draft.build.constant(draft.kernel.buffers[buffer].kind, {}); });
}

class Gatherer {
 public:
  Gatherer(Draft& draft, Stages& stages, std::optional<BatchStrips>& strips)
      : draft_(draft), build_(draft.build), old_(std::exchange(stages, {})), stages_(stages), strips_(strips) {}

  void run() {
    for (const ir::Stage& stage : old_) {
      for (const ir::Write& write : stage.writes) ++writeCounts_[write.buffer];
    }
    for (BufferId id{0}; strips_ && id.index < draft_.kernel.buffers.size(); ++id.index) {
      if (writeCounts_.contains(id)) totalOf(id);
    }
    const size_t cleared = stages_.size();
    for (const ir::Stage& stage : old_) gatherStage(stage);
    const size_t gathered = stages_.size();
    for (BufferId id{0}; id.index < draft_.kernel.buffers.size(); ++id.index) {
      if (!std::exchange(draft_.kernel.buffers[id].summed, false)) continue;
      if (!writeCounts_.contains(id) && !draft_.kernel.buffers[id].continues) stages_.push_back(clearing(draft_, id));
      if (!totals_.contains(id) || totals_[id] == id) continue;
      stages_.push_back(filling(draft_, id, [&](const std::vector<NodeId>& at) {
        return build_.convert(draft_.kernel.buffers[id].kind, build_.load(totals_[id], at, true));
      }));
    }
    for (ir::Stage& stage : stages_) keepUnrounded(stage);
    if (!strips_) return;
    strips_->before = cleared;
    strips_->after = stages_.size() - gathered;
  }

 private:
  void keepUnrounded(ir::Stage& stage) {
    for (size_t i = stage.writes.size(); i-- > 0;) {
      const auto found = draft_.unrounded.find(stage.writes[i].buffer);
      if (found == draft_.unrounded.end()) continue;
      const auto [buffer, isStrip] = found->second;
      ir::Write own = stage.writes[i];
      const NodeId guard = own.guard ? own.guard : build_.boolean(true);
      if (draft_[own.value].form == ir::Form::Convert) own.value = draft_[own.value].operands[0];
      own.value = build_.convert(draft_.kernel.buffers[buffer].kind, own.value);
      own.buffer = buffer;
      own.guard = build_.both(guard, isStrip);
      stage.writes[i].guard = build_.both(guard, build_.negate(isStrip));
      stage.writes.push_back(std::move(own));
    }
  }

  // Whether this is all that is ever added to the buffer.
  bool isOnlyWrite(const ir::Write& write) {
    const ir::Buffer& buffer = draft_.kernel.buffers[write.buffer];
    return buffer.summed && !buffer.continues && writeCounts_[write.buffer] == 1 && !strips_;
  }

  bool needsGathering(const ir::Write& write) const {
    const Kind kind = build_.kindOf(write.value);
    const bool addsAtomically = write.reduction == Reduction::Sum && is(kind, kInteger) && info(kind).bits >= 32;
    return write.accumulate && (!addsAtomically || draft_.kernel.buffers[write.buffer].summed);
  }

  // The stage's checks come first. A stage that has none may overwrite a `ref` that the terms read, and so comes last.
  void gatherStage(const ir::Stage& stage) {
    ir::Stage rest = stage;
    std::erase_if(rest.writes, [&](const ir::Write& write) { return needsGathering(write); });
    if (!rest.checks.empty()) stages_.push_back(std::exchange(rest, {}));
    mayJoin_ = false;
    for (const ir::Write& write : stage.writes) {
      if (needsGathering(write)) gather(stage.loops, write);
    }
    if (!rest.writes.empty() || rest.stop) stages_.push_back(std::move(rest));
  }

  // Where a buffer's sums are kept until they are rounded. An output starts at zero; lowering clears a Temporary.
  BufferId totalOf(BufferId id) {
    const ir::Buffer buffer = draft_.kernel.buffers[id];
    if (!buffer.summed || buffer.continues) return id;
    if (!totals_.contains(id)) {
      totals_[id] =
          is(buffer.kind, kNarrow) ? draft_.addTemporary(buffer.name + "_total", wide(buffer.kind), buffer.shape) : id;
      stages_.push_back(clearing(draft_, totals_[id]));
    }
    return totals_[id];
  }

  void gather(std::span<const NodeId> loops, const ir::Write& write) {
    // Iterations that differ in one of the `own` loops never meet. The `rest` are summed over.
    std::vector<NodeId> own;
    std::ranges::copy_if(loops, std::back_inserter(own), [&](NodeId loop) {
      return (has(write.indices, loop) && draft_.isKnown(draft_.extentOf(loop))) ||
             (loop == draft_.kernel.batch && !draft_.hasBatch);
    });
    const auto picksElement = [&](NodeId loop) {
      return std::ranges::any_of(write.indices,
                                 [&](NodeId index) { return !has(own, index) && draft_.dependsOn(index, loop); });
    };
    const bool scatters =
        std::ranges::any_of(loops, [&](NodeId loop) { return !has(own, loop) && picksElement(loop); });
    // A sort goes over whole nests, so it also takes the loops that its keys and extents depend on.
    const auto joinsSort = [&](NodeId loop) {
      return picksElement(loop) || std::ranges::any_of(loops, [&](NodeId other) {
               return !has(own, other) && draft_.dependsOn(other, loop);
             });
    };
    for (auto found = own.begin(); scatters && (found = std::ranges::find_if(own, joinsSort)) != own.end();)
      own.erase(found);
    std::vector<NodeId> rest;
    std::ranges::copy_if(loops, std::back_inserter(rest), [&](NodeId loop) { return !has(own, loop); });
    scatters ? gatherSorted(own, rest, write) : gatherInPlace(own, rest, write);
  }

  struct Term {
    NodeId value;  // never narrow
    NodeId counts;
  };

  Term termOf(const ir::Write& write, ir::Copier& copier, const ir::Renaming& renaming) {
    const NodeId value = copier.copy(write.value, renaming);
    return {build_.convert(wide(build_.kindOf(value)), value),
            write.guard ? copier.copy(write.guard, renaming) : build_.boolean(true)};
  }

  NodeId sumOf(const ir::Write& write, Term term, const std::vector<NodeId>& loops) {
    const Kind kind = build_.kindOf(term.value);
    if (loops.empty()) return build_.select(term.counts, term.value, build_.constant(kind, {}));
    ir::Node sum{.form = ir::Form::Reduce,
                 .kind = kind,
                 .reduction = write.reduction,
                 .number = ir::kRoundsTerms,
                 .operands = {term.value, term.counts},
                 .line = write.line};
    sum.operands.insert(sum.operands.end(), loops.begin(), loops.end());
    // A sum of sums is one nest, all of whose loops threads can share.
    if (const ir::Node inner = draft_[term.value];
        inner.form == ir::Form::Reduce && inner.reduction == write.reduction) {
      ir::Copier copier = draft_.copier();
      ir::Renaming renaming;
      const std::vector<NodeId> own =
          copier.copyLoops(std::span(inner.operands).subspan(2), draft_[loops.back()].number + 1, renaming);
      sum.operands.insert(sum.operands.end(), own.begin(), own.end());
      sum.operands[0] = copier.copy(inner.operands[0], renaming);
      sum.operands[1] = build_.both(term.counts, copier.copy(inner.operands[1], renaming));
      sum.number = inner.number;
    }
    return draft_.copier().copy(build_.add(std::move(sum)), {});  // which numbers the loops within it again
  }

  // Combines buffer[indices] with the sum, where they are in range. In strips, `first` is that of the Grouping.
  ir::Write adding(const ir::Write& write, BufferId buffer, const std::vector<NodeId>& indices, NodeId sum,
                   NodeId guard, NodeId first = {}) {
    const std::vector<NodeId> sizes = draft_.sizesOf(buffer);
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (draft_[indices[d]].form == ir::Form::Index && draft_.extentOf(indices[d]) == sizes[d]) continue;
      guard = build_.both(guard, draft_.inRange(indices[d], sizes[d]));
    }
    // Until something is added, the buffer is zero. So is what lies out of range, which takes no access.
    std::vector<NodeId> at = indices;
    const auto keyed = std::ranges::find_if(at, [&](NodeId index) { return draft_[index].form != ir::Form::Index; });
    if (first && isOnlyWrite(write) && keyed != at.end())
      *keyed = build_.select(build_.applyWith(Operator::Gt, first, 0), *keyed, build_.integer(-1));
    const NodeId old = isOnlyWrite(write) && !first
                           ? build_.constant(build_.kindOf(sum), {})
                           : build_.convert(build_.kindOf(sum), build_.load(buffer, at, build_.isTrue(guard)));
    const NodeId total =
        build_.convert(draft_.kernel.buffers[buffer].kind, build_.apply(stepOf(write.reduction), {old, sum}));
    return {buffer, indices, total, build_.isTrue(guard) ? NodeId{} : guard, false, write.line};
  }

  void gatherInPlace(const std::vector<NodeId>& own, const std::vector<NodeId>& rest, const ir::Write& write) {
    ir::Copier copier = draft_.copier();
    ir::Renaming renaming;
    const std::vector<NodeId> loops = copier.copyLoops(own, 0, renaming);
    std::vector<NodeId> indices;
    indices.reserve(write.indices.size());
    for (const NodeId index : write.indices) indices.push_back(copier.copy(index, renaming));
    const std::vector<NodeId> summed = copier.copyLoops(rest, static_cast<uint32_t>(loops.size()), renaming);
    const NodeId sum = sumOf(write, termOf(write, copier, renaming), summed);

    const ir::Buffer buffer = draft_.kernel.buffers[write.buffer];
    std::vector<NodeId> extents;
    for (const NodeId loop : loops) {
      if (has(indices, loop)) extents.push_back(draft_.extentOf(loop));
    }
    const bool isWhole = isOnlyWrite(write) && extents == buffer.shape &&
                         std::ranges::equal(std::span(loops).last(indices.size()), indices);
    if (!isWhole) {
      const BufferId total = totalOf(write.buffer);
      stages_.push_back({.loops = loops, .writes = {adding(write, total, indices, sum, build_.boolean(true))}});
    } else {
      // The gradients of a weight and a bias share a pass.
      if (!mayJoin_ || stages_.back().loops != loops) stages_.push_back({.loops = loops});
      stages_.back().writes.push_back({write.buffer, indices, build_.convert(buffer.kind, sum), {}, false, write.line});
    }
    mayJoin_ = isWhole;
  }

  NodeId apply(Operator op, NodeId a, NodeId b) { return build_.apply(op, {a, b}); }

  // The Write's term at a position of the sorted order, with the `own` loops as `renaming` has them.
  Term termAt(const ir::Write& write, const Grouping& grouping, NodeId position, ir::Renaming renaming) {
    std::ranges::copy(grouping.iteration(position), std::back_inserter(renaming));
    ir::Copier copier = draft_.copier();
    return termOf(write, copier, renaming);
  }

  // One index, such as a padding's, may be far more common than the rest. So each tile of the sorted order that has a
  // single key is summed first, in parallel. Returns the buffer of those sums, by tile and `loops`.
  BufferId sumTiles(const ir::Write& write, const Grouping& grouping, std::vector<NodeId> loops,
                    const ir::Renaming& renaming) {
    const NodeId size = build_.integer(cost::kSortedTile);
    loops.insert(loops.begin(), build_.index(apply(Operator::Div, grouping.count(), size), 0));
    const NodeId first = apply(Operator::Mul, loops[0], size);
    const NodeId length =
        build_.select(grouping.haveOneKey(first, build_.applyWith(Operator::Add, first, cost::kSortedTile - 1)), size,
                      build_.integer(0));
    draft_.usualExtents[length] = size;
    const NodeId step = build_.index(length, static_cast<uint32_t>(loops.size()));
    const NodeId sum = sumOf(write, termAt(write, grouping, apply(Operator::Add, first, step), renaming), {step});
    std::vector<NodeId> shape;
    shape.reserve(loops.size());
    for (const NodeId loop : loops) shape.push_back(draft_.extentOf(loop));
    const BufferId tiles = draft_.addTemporary("tiles", build_.kindOf(sum), shape);
    stages_.push_back({.loops = loops, .writes = {{tiles, loops, sum, {}, false, write.line}}});
    return tiles;
  }

  // A group's sum takes its entries before and after its whole tiles, and then the sums of those.
  NodeId sumGroup(const ir::Write& write, const Grouping& grouping, const std::vector<NodeId>& loops,
                  const ir::Renaming& renaming) {
    const BufferId sums = sumTiles(write, grouping, loops, renaming);
    const NodeId size = build_.integer(cost::kSortedTile);
    const NodeId start = grouping.start();
    const NodeId firstTile = apply(Operator::Div, build_.applyWith(Operator::Add, start, cost::kSortedTile - 1), size);
    const NodeId endTile = apply(Operator::Div, apply(Operator::Add, start, grouping.length()), size);
    const NodeId tiles = build_.applyWith(Operator::Max, apply(Operator::Sub, endTile, firstTile), 0);
    const NodeId tiled = apply(Operator::Mul, tiles, size);
    const NodeId entries = apply(Operator::Sub, grouping.length(), tiled);
    const NodeId steps = apply(Operator::Add, entries, tiles);
    const NodeId average = apply(Operator::Div, grouping.count(), draft_.extentOf(grouping.group()));
    draft_.usualExtents[steps] =
        apply(Operator::Min, average, apply(Operator::Add, size, apply(Operator::Div, average, size)));

    const NodeId step = build_.index(steps, static_cast<uint32_t>(loops.size()) + 1);
    const NodeId isEntry = apply(Operator::Lt, step, entries);
    const NodeId untiled = apply(Operator::Add, start, step);
    const NodeId isBefore = apply(Operator::Lt, untiled, apply(Operator::Mul, firstTile, size));
    const NodeId position =
        build_.select(isEntry, build_.select(isBefore, untiled, apply(Operator::Add, untiled, tiled)), start);
    const Term entry = termAt(write, grouping, position, renaming);
    std::vector<NodeId> at = loops;
    at.insert(at.begin(), build_.select(isEntry, build_.integer(-1),
                                        apply(Operator::Add, firstTile, apply(Operator::Sub, step, entries))));
    return sumOf(write,
                 {build_.select(isEntry, entry.value, build_.load(sums, at)),
                  build_.either(build_.negate(isEntry), entry.counts)},
                 {step});
  }

  void gatherSorted(const std::vector<NodeId>& own, const std::vector<NodeId>& rest, const ir::Write& write) {
    const BufferId total = totalOf(write.buffer);
    const std::vector<NodeId> sizes = draft_.sizesOf(total);
    std::vector<Grouping::Digit> key;
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (!has(own, write.indices[d])) key.push_back({write.indices[d], sizes[d]});
    }
    NodeId across;
    if (draft_.sortsInStrips) {
      across = build_.integer(1);
      for (const NodeId loop : own) across = apply(Operator::Mul, across, draft_.extentOf(loop));
      across = build_.applyWith(Operator::Max, build_.applyWith(Operator::Div, across, cost::kSortedTile), 1);
    }
    const Grouping grouping(draft_, stages_, rest, std::move(key), build_.boolean(true), false, across);
    ir::Renaming renaming;
    std::vector<NodeId> loops = draft_.copier().copyLoops(own, 1, renaming);
    const NodeId sum = sumGroup(write, grouping, loops, renaming);
    loops.insert(loops.begin(), grouping.group());
    const std::vector<NodeId> keyed = grouping.subscripts();
    std::vector<NodeId> indices;
    indices.reserve(write.indices.size());
    auto next = keyed.begin();
    for (const NodeId index : write.indices)
      indices.push_back(has(own, index) ? ir::renamed(index, renaming) : *next++);
    const NodeId exists = build_.applyWith(Operator::Gt, grouping.length(), 0);
    stages_.push_back({.loops = loops, .writes = {adding(write, total, indices, sum, exists, grouping.first())}});
    mayJoin_ = false;
  }

  Draft& draft_;
  ir::Builder& build_;
  const Stages old_;
  Stages& stages_;
  std::optional<BatchStrips>& strips_;
  std::map<BufferId, int> writeCounts_;
  std::map<BufferId, BufferId> totals_;
  bool mayJoin_ = false;  // the last stage may take another Write of the same old stage
};

}  // namespace

void batchScalarSums(ir::Kernel& kernel) {
  for (BufferId id{0}; id.index < kernel.buffers.size(); ++id.index) {
    // A scalar's shares take less room than the inputs, and spare a second pass over those.
    ir::Buffer& buffer = kernel.buffers[id];
    if (buffer.summed && buffer.shape.empty()) buffer.batched = true;
  }
}

std::vector<Sum> placeShares(Draft& draft, Stages& stages) {
  std::vector<Sum> sums;
  for (BufferId id{0}; id.index < draft.kernel.buffers.size(); ++id.index) {
    const ir::Buffer output = draft.kernel.buffers[id];
    if (!output.summed || !output.present || output.continues) continue;
    sums.push_back({id});
    if (!output.batched && draft.hasBatch && is(output.kind, kNarrow)) {
      sums.back() = {id, draft.addTemporary(output.name + "_unrounded", wide(output.kind), output.shape),
                     draft.sizeCount};
      draft.unrounded[id] = {sums.back().shares, draft.build.applyWith(Operator::Ne, draft.addSize("is_strip"), 0)};
    }
    if (!output.batched) continue;
    const auto writes = [&](const ir::Stage& stage) {
      return std::ranges::count(stage.writes, id, &ir::Write::buffer) > 0;
    };
    if (std::ranges::none_of(stages, writes)) {
      stages.push_back(filling(draft, id, [&](const auto&) { return draft.build.constant(wide(output.kind), {}); }));
    }
    draft.kernel.buffers[id].summed = false;
    sums.back() = {id, draft.addTemporary(output.name + "_shares", wide(output.kind), output.shape, true),
                   draft.sizeCount};
    const NodeId isShared = draft.build.applyWith(Operator::Ne, draft.addSize(output.name + "_is_shared"), 0);
    std::vector<ir::Write>& all = std::ranges::find_if(stages, writes)->writes;
    ir::Write& write = *std::ranges::find(all, id, &ir::Write::buffer);
    ir::Write share{sums.back().shares, write.indices, write.value, isShared, false, write.line};
    write = {id,    write.indices, draft.build.convert(output.kind, write.value), draft.build.negate(isShared),
             false, write.line};
    all.push_back(std::move(share));
  }
  return sums;
}

void gatherSums(Draft& draft, Stages& stages, std::optional<BatchStrips>& strips) {
  Gatherer(draft, stages, strips).run();
}

}  // namespace opc::schedule::cuda

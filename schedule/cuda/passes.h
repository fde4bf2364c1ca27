// The GPU's own passes, in the order that plan.cc runs them. A GPU runs the iterations of a stage in any order, so the
// first few remove all writes that could meet at one element.
#pragma once

#include "schedule/cuda/draft.h"
#include "schedule/passes.h"

namespace opc::schedule::cuda {

// Before the batch is a loop: treats a summed output of rank 0 as one with `...` that every call broadcasts.
void batchScalarSums(ir::Kernel& kernel);

// Rewrites an argmax or argmin over rows of unequal length into Reduces that threads can share.
void splitSearches(Draft& draft, Stages& stages);

// Makes each batched output that is a sum an ordinary one, with `shares` beside it. Returns all sums.
std::vector<Sum> placeShares(Draft& draft, Stages& stages);

// Makes neighbours that add to one buffer at shifted subscripts loop over its elements instead, several in one stage.
void mergeShifts(Draft& draft, Stages& stages);

// Puts neighbours that write different constant elements of one buffer in one stage, where their Reduces share a nest.
void mergeElements(Draft& draft, Stages& stages);

// Keeps the order in which batch elements write to a `ref` that they share.
void orderSharedWrites(Draft& draft, Stages& stages);

// For a derivative: whether to go through the batch in strips, since its elements keep more than their tensors hold.
// Its sorts will go in strips either way.
std::optional<BatchStrips> chooseBatchStrips(Draft& draft, Stages& stages);

// Turns each Write that accumulates into a Reduce for each element that it reaches, unless it can add atomically.
// With `strips`, it clears the sums before all other stages and rounds them after all, and says how many stages do so.
void gatherSums(Draft& draft, Stages& stages, std::optional<BatchStrips>& strips);

// Moves each long Reduce that a stage would repeat, or could not share among blocks, to a stage of its own.
void hoistReductions(Draft& draft, Stages& stages);

// Computes the elements of a Temporary where they are read, if that is cheaper than a trip through memory.
void recomputeRows(Draft& draft, Stages& stages);

// Gives each iteration several columns, in a stage that sums gathered rows.
void widenPoints(Draft& draft, Stages& stages);

// Cuts each stage that writes very many buffers into several. Returns whether there was one.
bool splitWrites(Draft& draft, Stages& stages);

// A launch for a stage, or for the stages of a chain.
Launch dealStages(Draft& draft, std::span<const ir::Stage> stages, Gate gate);
// One launch for all stages, if they all go along rows of one length and can keep those in registers.
std::optional<Launch> dealRows(Draft& draft, std::span<const ir::Stage> stages, Gate gate);
// Likewise for longer rows, if the stages keep none.
std::optional<Launch> dealSweeps(Draft& draft, std::span<const ir::Stage> stages, Gate gate);

// One thread for the whole of a stage's iteration, as a part of Tiles. The buffers `held` are not in memory.
Launch dealPoint(Draft& draft, const ir::Stage& stage, std::vector<ir::BufferId> held);
// Tiles for the stage, if its reduction has operands that rows share and others that columns do.
std::optional<Launch> dealTiles(Draft& draft, const ir::Stage& stage, const Launch& teams);

// The iterations of some loops, sorted by where they write.
class Grouping {
 public:
  struct Digit {
    ir::NodeId subscript;
    ir::NodeId size;
  };

  // Adds the stages that write the keys. Iterations where `counts` is false or a subscript is out of range are left
  // out. Given `across`, the numbers that are kept for each iteration, all that follows is of one strip of them.
  Grouping(Draft& draft, Stages& stages, std::span<const ir::NodeId> loops, std::vector<Digit> key, ir::NodeId counts,
           bool byElement = false, ir::NodeId across = {});

  ir::NodeId count() const { return boxes_.back().count; }  // of iterations
  ir::NodeId first() const { return first_; }  // if they are a strip: a number that is 0 only for the first
  ir::BufferId groups() const { return groups_; }
  ir::NodeId group() const { return group_; }  // the Index of a loop over groups, of depth 0
  // Of that group: the positions of its iterations in the sorted order, and the subscripts at which they write.
  ir::NodeId start() const { return field(kStart); }
  ir::NodeId length() const { return field(kLength); }
  std::vector<ir::NodeId> subscripts() const;

  // The loops' values at a position.
  ir::Renaming iteration(ir::NodeId position) const;
  ir::NodeId haveOneKey(ir::NodeId first, ir::NodeId last) const;

 private:
  // Loops with known extents, whose iterations are numbered in mixed radix. A loop with a ragged extent starts a new
  // box, in which one coordinate counts the iterations of that loop and all before it: (b, k < n[b], i) is (entry, i).
  struct Box {
    std::vector<ir::NodeId> loops;
    std::vector<ir::NodeId> extents;
    Expansion expansion;
    ir::NodeId first;  // in strips: the number of the first iteration of the one at hand, and how many it has
    ir::NodeId count;
  };

  void expand(Stages& stages, ir::NodeId loop, bool inStrips);
  ir::BufferId fillBox(Stages& stages, std::string name, ir::NodeId value, ir::NodeId across);
  ir::BufferId fillStrip(Stages& stages, std::string name, ir::NodeId value, ir::NodeId across);
  std::vector<ir::NodeId> coordinatesOf(const Box& box, ir::NodeId iteration) const;
  ir::Renaming valuesAt(std::vector<ir::NodeId> coordinates) const;
  ir::NodeId field(GroupField number) const;

  Draft& draft_;
  std::vector<Digit> key_;
  std::vector<Box> boxes_;
  ir::BufferId order_;
  ir::BufferId groups_;
  ir::NodeId first_;
  ir::NodeId group_;
};

// In a derivative, keeps only a strip at a time of what is hoisted and larger than the op's own arrays, and of what
// a gather sorts.
std::vector<Strips> cutIntoStrips(Draft& draft, Stages& stages);

// Says which launches serve only some outputs of a gradient, so that a call can leave them out.
void skipUnwanted(Plan& plan);

}  // namespace opc::schedule::cuda

// How a kernel runs on a GPU: its launches, and what the host does between them. The host picks the number of threads
// for each when it knows the sizes; see runtime/cuda/shape.h.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "schedule/schedule.h"

namespace opc::schedule::cuda {

// How a launch deals out its work. A point is one iteration of its outer loops, and a team is the threads that share
// one.
enum class Dealing : uint8_t {
  Grid,    // no outer loops: all threads share one nest
  Teams,   // the members of a team share the nests of their point, and join their reductions
  Rows,    // likewise, for all stages of a batch element at once; its rows stay in registers
  Sweeps,  // likewise, but each nest reads the rows again, which a cache still holds
  Chains,  // likewise, and a team takes in order the batch elements that write to one place, or a loop's steps
  Tiles,   // a block takes a tile of points, and shares the operands of their reduction
};
std::string_view name(Dealing dealing);
// Whether one launch takes all stages of a batch element.
inline bool isFused(Dealing dealing) { return dealing == Dealing::Rows || dealing == Dealing::Sweeps; }

// What a launch leaves out if an earlier one has found a fault.
enum class Gate : uint8_t {
  None,      // there are no earlier checks
  Elements,  // the batch elements from the faulty one on, which the first loop of all counts; an earlier one may yet
             // fail a later check
  First,     // everything, if the first batch element is faulty
  Any,       // everything
};

// The columns of a sort's `groups`.
enum GroupField : uint8_t { kKey, kStart, kLength };

// As rt::cuda::Access.
struct Access {
  static constexpr int kFixed = -1;
  static constexpr int kAnyhow = -2;

  ir::BufferId buffer;
  int byLane;
  int byPoint;

  friend auto operator<=>(const Access&, const Access&) = default;
};

// Once its `keys` are written, the host sorts them. See rt::cuda::Sequence::sort.
struct Sort {
  ir::NodeId limit;
  ir::BufferId order;
  ir::BufferId groups;
  bool byElement;  // the keys are those of batch elements, and after a fault the earlier ones are still sorted
};

// Once its lengths are written, the host numbers their entries. See rt::cuda::Sequence::expand.
struct Expansion {
  ir::BufferId starts;
  ir::BufferId owners;
  uint32_t size = 0;
  bool inStrips = false;  // `owners` has only those of one strip
};

// Some neighbouring launches, which the host repeats for each strip of a loop. See rt::cuda::Sequence::nextStrip.
struct Strips {
  size_t first = 0;  // among Plan::staged, or while it is planned among its stages
  size_t count = 0;
  uint32_t start = 0;  // these two are numbers of sizes
  uint32_t length = 0;
  ir::NodeId total;
  std::vector<ir::NodeId> across;  // the other sizes of what a strip keeps
  bool batched = false;
  std::optional<Expansion> expansion;  // if the strips are of its entries, which are those of one of the strips before
  Sizes sizes;
};

// Likewise for strips of the batch, around all of Plan::staged but the first and the last few.
struct BatchStrips {
  size_t before = 0;
  size_t after = 0;
  uint32_t start = 0;              // the size that has the number of the strip's first element, which orders faults
  std::vector<ir::BufferId> kept;  // the Temporaries that are too large for the whole batch
  Sizes sizes;
};

struct Launch {
  Dealing dealing;
  Schedule schedule;
  std::vector<ir::NodeId> outer;  // Indexes; the host knows their extents
  uint32_t firstStage = 0;        // its number among all, which orders faults
  Gate gate = Gate::None;
  bool hasChecks = false;
  bool checksArguments = false;       // it holds the preconditions that read data
  ir::Outputs onlyFor = ir::kAlways;  // it is left out unless the call wants one of these

  // The host sizes the teams by the nest that has most loops dealt out. An extent that it cannot know is absent.
  NestId mainNest;
  std::vector<ir::NodeId> expectedExtents;
  std::vector<Access> accesses;
  bool splits = false;  // several blocks may share a point

  std::map<ir::BufferId, bool> views;  // the buffers that lie in memory, and whether each is written
  std::map<ValueId, std::vector<ir::BufferId>> subscripted;  // the batched views, by the batch element that they show

  ValueId laneElement;  // the one that is the Index of a nest along the batch, if any
  bool hasWhole =
      false;          // it has a second kernel, for calls whose steps are all whole; see runtime/cuda/device/steps.cuh
  int residents = 1;  // how many blocks a processor must fit, which caps the registers
  bool indirect = false;  // its argument is too large to pass, and lies in memory

  // Of Rows.
  int slots = 0;                     // steps for each thread
  std::vector<ir::BufferId> held;    // rows of one batch element
  std::vector<ir::BufferId> totals;  // rows that a team adds to, for all its batch elements

  // Of Chains, unless each point is one batch element: the loop over the batch elements of a group, whose number is the
  // first outer loop's.
  ir::NodeId chain;
  ir::BufferId groups;

  // Of Teams: the same work as Tiles, for where it has many rows and columns.
  std::shared_ptr<Launch> tiles;
  // Of Tiles, whose last outer loops are the rows, the columns and the reduction. Its parts pass values in `held`
  // buffers of rank 0, of which the first is the result. Two parts fill the slices of a row and of a column. The third
  // writes a step's term, or its two factors, under its filter. The last is what follows the reduction.
  std::vector<Launch> parts;
  std::shared_ptr<std::vector<ir::Stage>> partStages;
  Reduction reduction{};

  // The host's part, before and after.
  Sizes sizes;
  std::vector<ir::BufferId> allocated;
  std::optional<std::pair<ir::BufferId, Sort>> sort;
  std::optional<std::pair<ir::BufferId, Expansion>> expansion;
  const ir::Write* routine = nullptr;  // the one whose routine follows, in launches of its own

  bool isTotal(ir::BufferId id) const { return std::ranges::count(totals, id) > 0; }
  // As it lies in registers or memory. A total is rounded only once all teams' are added.
  Kind kindOf(ir::BufferId id) const {
    const Kind kind = schedule.kernel->buffers[id].kind;
    return isTotal(id) ? wide(kind) : kind;
  }
};

// An output that is a sum. If it has `...`, a call may broadcast it; the kernel then stores to `shares` instead, as the
// size number `flag` tells it, and the host has those added. A narrow one without `...` has them for a strip of the
// batch, which must not round its sum.
struct Sum {
  ir::BufferId output;
  ir::BufferId shares;
  uint32_t flag = 0;
};

struct Plan {
  std::unique_ptr<ir::Kernel> kernel;  // as the passes left it
  std::vector<ir::Stage> rowStages;    // those of Rows
  std::vector<ir::Stage> sweepStages;
  uint32_t stageCount = 0;
  uint32_t sizeCount = 0;  // the signature's, and then the plan's own

  Sizes sizes;                     // of the arguments
  std::vector<uint32_t> fetched;   // the inputs of rank 0 that the host needs for sizes
  std::map<uint32_t, Kind> lists;  // the list attributes whose items the GPU reads
  std::vector<Sum> sums;
  bool writesShared = false;
  bool hasChecks = false;
  ir::Outputs onlyFor = ir::kAlways;  // as of a launch

  std::vector<Launch> ahead;   // what does not depend on the batch
  std::vector<Launch> fused;   // all the rest at once, by the first of these that suits the sizes
  std::vector<Launch> staged;  // or else a launch for each stage, with scratch between them
  std::vector<Strips> strips;
  std::optional<BatchStrips> batchStrips;
};

Plan planKernel(const ir::Kernel& lowered, const Signature& signature);
std::string print(const Launch& launch);

}  // namespace opc::schedule::cuda

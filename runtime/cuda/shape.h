// What generated code says about a launch, and the shape of threads that follows from it.
#ifndef OPC_RUNTIME_CUDA_SHAPE_H
#define OPC_RUNTIME_CUDA_SHAPE_H

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/cuda/device/header.h"

namespace opc::rt::cuda {

// As schedule::cuda::Dealing.
enum class Dealing : uint8_t {
  Grid,    // the steps of one nest, to all threads
  Teams,   // the points of the outer loops, to teams; the steps of each nest, to a team's members
  Rows,    // likewise, and a team keeps its rows in registers
  Sweeps,  // likewise, and a block is one team, which reads its rows again from a cache
  Chains,  // likewise, and a team takes its point's batch elements, or the steps of a serial loop, in order
  Tiles,   // tiles of points, to blocks; the last outer loops are the rows, the columns and the reduction
};

// A load or store, and the dimension of its view that it moves along. The batch counts as the first.
struct Access {
  static constexpr int kFixed = -1;
  static constexpr int kAnyhow = -2;

  int buffer;
  int byLane;
  int byPoint;
};

struct Kernel {
  static constexpr int64_t kUnknown = -1;

  const char* name;
  const char* whole = nullptr;  // the name of its twin for whole steps, if it has one; see device/steps.cuh
  Dealing dealing;
  std::vector<int> buffers;    // those whose views it takes, in order
  std::vector<int64_t> outer;  // the extents of its outer loops
  std::vector<int64_t> nest;   // those of the loops whose steps are dealt out; data may make one kUnknown
  std::vector<Access> accesses;
  std::array<std::vector<Access>, 2> sides;  // of Tiles: those of a row and of a column; a lane is a step
  int lanes = 1;
  bool splits = false;           // several blocks may share a point
  int accumulators = 0;          // that a second launch must then merge
  int slots = 0;                 // of Rows: the most steps that a thread can hold
  std::vector<int> totals;       // of Rows: outputs for which each team leaves a row of sums
  bool indirect = false;         // it takes a pointer to its argument
  bool gathered = false;         // it takes a device::Gathered, and runs its twin itself
  bool checksArguments = false;  // it runs even for an empty batch

  Kernel(const char* name, Dealing dealing) : name(name), dealing(dealing) {}
};

struct Shape {
  device::Teams teams;
  unsigned blocks;
  unsigned threads;
};

// `interleaved` says that neighbouring points lie closer in memory than neighbouring lanes. `largestTensor` counts the
// elements of one, without the batch.
// A shape has no blocks if Rows do not fit, or Sweeps or Tiles would not pay.
Shape shapeOf(const Kernel& kernel, bool interleaved, double largestTensor, int processors);
// The same work in blocks of at least kMostThreads, so that launches of different sizes can be gathered into one.
Shape inFullBlocks(Shape shape, Dealing dealing);
// For the launch that merges the parts of `split`.
Shape shapeOfMerge(const Shape& split);

}  // namespace opc::rt::cuda

#endif

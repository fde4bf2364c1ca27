// The start of every kernel's argument, and those of the sort. Host and GPU both compile this file. Every field takes
// eight bytes, so that the host can append a kernel's own fields as words.
#ifndef OPC_RUNTIME_CUDA_DEVICE_HEADER_H
#define OPC_RUNTIME_CUDA_DEVICE_HEADER_H

#include "runtime/cuda/device/fault_record.h"

namespace opc::device {

// The batch dimensions of a call, merged where all tensors allow it. The innermost comes first.
struct Batch {
  static constexpr int kNear = 4;  // dimensions whose sizes and strides stand in the argument itself

  long long count;
  long long runs;  // the count over the innermost size
  long long rank;
  long long sizes[kNear];
  const long long* farSizes;  // if there are more: those from number kNear - 1 on, in device memory
};

// How the threads of a launch form teams. A team works on one point of the launch's outer loops at a time.
struct Teams {
  static constexpr int kStateBytes = 64;       // the most that an accumulator leaves in `partials`
  static constexpr int kMostThreads = 256;     // in a block
  static constexpr int kMostForRows = 512;     // in a block that is one team, and holds its rows
  static constexpr int kMostForSweeps = 1024;  // in one that reads them again, so that few rows share a cache

  long long logSize;
  long long logStride;  // its members are 2^logStride threads apart, so that neighbours have neighbouring points
  long long parts;      // how many blocks share a point
  long long merged;     // if not 0, this launch only merges so many partial results of the one before
  long long packed;     // a thread's lanes are neighbours; otherwise they lie far apart, and the threads' are
  long long points;
  char* partials;
};

// A block of kMostThreads has kSide rows and columns, and each thread kOwn of both. A slice has kDepth steps.
struct Tile {
  static constexpr int kSide = 64;
  static constexpr int kOwn = 4;
  static constexpr int kDepth = 16;
  static constexpr int kStepsAtOnce = 4;
  static constexpr int kCellsOfThread = kSide * kDepth / Teams::kMostThreads;
};

struct Header {
  Batch batch;
  Teams teams;
  FaultRecord* faults;  // null if the call has no checks
};

// The parameter of a kernel that does the work of many launches, one for each tensor of a list. Each has a row of
// `words`: a Portion, and then its argument.
struct Gathered {
  const long long* rows;
  long long count;
  long long words;
};

// The blocks of such a kernel that stand for one launch.
struct Portion {
  long long firstBlock;
  long long blocks;
  long long whole;  // as in steps.cuh
};

// Copies a few words from the host, in a way that a graph can replay.
struct Filling {
  static constexpr int kWords = 256;

  long long* to;
  long long count;
  long long words[kWords];
};

// As rt::Copy.
struct Copying {
  static constexpr int kMostRank = 65;

  const char* from;
  char* to;
  long long unit;
  long long count;
  long long rank;
  long long sizes[kMostRank];
  long long fromSteps[kMostRank];
  long long toSteps[kMostRank];
};

struct Sorting {
  static constexpr int kDigits = 256;

  const FaultRecord* faults;
  const long long* keys;
  const long long* order;  // where each key stood at first; null if they still do
  long long* sortedKeys;
  long long* sortedOrder;
  long long count;
  // Of one pass of the radix sort. `counts` has a row of kDigits for each tile, and one for all.
  long long shift;
  long long tile;
  long long tiles;
  long long* counts;
  // Keys are below `limit`, or else are to be left out. Each of the `groups` is a key, a start and a length.
  long long limit;
  long long* groups;
  long long stages;  // by which a fault's place is divided to give its batch element
};

}  // namespace opc::device

#endif

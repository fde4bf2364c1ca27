// What generated code tells the runtime about one launch.
#ifndef OPC_RUNTIME_CPU_PLAN_H
#define OPC_RUNTIME_CPU_PLAN_H

#include <cstddef>
#include <cstdint>

namespace opc::rt {

enum class Role : uint8_t {
  Absent,
  Input,
  Output,
  Temporary,  // each task has its own
  Table,      // a temporary that serves all of a task's batch elements
  Scratch,    // it passes from one launch to the next
};

struct Buffer {
  Role role;
  bool batched = false;
  int elementBytes = 0;
  int rank = 0;
  const int64_t* shape = nullptr;  // without the batch
  // The runtime sets these: where a task has it in its own memory, or where Scratch is.
  size_t offset = 0;
  char* scratch = nullptr;
};

enum class Traversal : uint8_t {
  Elements,  // one batch element at a time
  InOrder,   // the same, but the elements write to a tensor that they share
  Blocks,    // vectors across a batch of scalars, in blocks that are contiguous or copied to be
  Runs,      // vectors across the batch, along its innermost dimension whatever the strides
};

struct Plan {
  Buffer* buffers;  // the inputs and outputs as in Launch::operands, then the rest
  int bufferCount;
  Traversal traversal;
  double work;             // for one batch element, in simple operations
  double divisibleWork;    // how much of that is in a loop that tasks can share
  bool revisitsRows;       // it makes several passes over a row
  bool byGroups = false;   // its function takes a whole run of batch elements at once, and is called for each
  bool hasPieces = false;  // threads can share its long loops
  int turns = 0;  // threads can share each of so many stages, with a wait after each and one copy of the Temporaries
};

// A panel holds a block of a reduction's operand or totals; see tiles.inc. A block has at most kPanelSide rows, and
// kPanelTerms columns and terms, each of which are a whole number of the largest tiles.
inline constexpr int64_t kPanelSide = 264;
inline constexpr int64_t kPanelTerms = 256;
inline constexpr int64_t kMostTileRows = 24;
inline constexpr int64_t kMostTileColumns = 32;

// The distance between its rows is an odd number of cache lines, so that a column spreads over all sets of the cache.
constexpr int64_t panelPitch(size_t elementBytes) { return elementBytes == 4 ? kPanelSide + 8 : kPanelSide; }
// A vector may be stored past the end of its last row.
constexpr size_t panelBytes(size_t elementBytes) { return (kPanelSide + 1) * panelPitch(elementBytes) * elementBytes; }

// For pieces.h. Lengths are in elements, that is, in steps of the innermost loop.
inline constexpr int64_t kShortestPiece = 1 << 16;
inline constexpr int64_t kShortestCut = 4 * kShortestPiece;
inline constexpr int kMostKept = 24;  // reductions
inline constexpr int kMostKeptOfLoop = 8;

// With vectors across the batch, a temporary has one more dimension, of this size.
inline constexpr int kMaxLanes = 64;

}  // namespace opc::rt

#endif

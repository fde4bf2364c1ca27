// The arguments of the kernels that scan and order rows. Host and GPU both compile this file.
#ifndef OPC_RUNTIME_CUDA_DEVICE_ROWS_HEADER_H
#define OPC_RUNTIME_CUDA_DEVICE_ROWS_HEADER_H

#include "runtime/cuda/device/fault_record.h"

namespace opc::device {

// A dense temporary, as rows of its last dimension.
struct Rows {
  static constexpr int kThreads = 256;

  void* data;
  long long count;
  long long length;
  // After a fault, only the rows of earlier batch elements have been written, or with no `stages` none at all.
  const FaultRecord* faults;
  long long stages;
  long long perElement;
};

// A block takes `span` elements, a tile at a time: several whole rows, or one of the `parts` of a long one.
struct Scanning {
  static constexpr int kOwn = 9;  // elements of a thread; an odd number keeps threads on different banks
  static constexpr int kTile = kOwn * Rows::kThreads;
  static constexpr int kOwnParts = 4;
  static constexpr int kMostParts = kOwnParts * Rows::kThreads;
  static constexpr int kStateBytes = 32;

  Rows rows;
  long long backward;
  long long span;
  long long parts;
  void* totals;  // one for each part
  long long onlyTotals;
};

// A row is cut into runs of `width` keys. Each is sorted, and only its first `count` entries are kept, one run after
// another. Then neighbours are merged until one is left.
struct Ordering {
  static constexpr int kTile = 2048;
  static constexpr int kOwn = 4;  // entries that a thread merges
  static constexpr int kEntryBytes = 16;

  Rows rows;
  long long count;
  long long width;
  long long stride;  // entries for each row
  const void* from;
  void* to;
};

}  // namespace opc::device

#endif

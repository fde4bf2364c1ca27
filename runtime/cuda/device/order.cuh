// Replaces the first keys of each row by the positions of its least, equal ones in their order: a bitonic sort of runs
// in shared memory, and for a longer row a launch for each round of merging. Include it in one source of a module.
#ifndef OPC_RUNTIME_CUDA_DEVICE_ORDER_CUH
#define OPC_RUNTIME_CUDA_DEVICE_ORDER_CUH

#include "runtime/cuda/device/rows.cuh"

namespace opc::device::routines {

static_assert(sizeof(rows::Entry) == Ordering::kEntryBytes);

// Sorts each `width` of the slots, which is a power of two. A slot's place in its run breaks ties.
OPC_DEVICE void sortRuns(int64_t* keys, uint16_t* places, int slots, int width) {
  for (int size = 2; size <= width; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < slots / 2; pair += Rows::kThreads) {
        const int low = 2 * pair - (pair & (distance - 1));
        const int high = low + distance;
        const int64_t a = keys[low];
        const int64_t b = keys[high];
        const uint16_t ofA = places[low];
        const uint16_t ofB = places[high];
        const bool ascends = (low & size) == 0 || size == width;
        if ((a < b || (a == b && ofA < ofB)) == ascends) continue;
        keys[low] = b;
        keys[high] = a;
        places[low] = ofB;
        places[high] = ofA;
      }
    }
  }
  __syncthreads();
}

// A block takes several whole rows, or one run of a long one.
extern "C" __global__ void __launch_bounds__(Rows::kThreads) opc_order_runs(const Ordering launch) {
  __shared__ int64_t keys[Ordering::kTile];
  __shared__ uint16_t places[Ordering::kTile];
  const auto width = static_cast<int>(launch.width);
  const int64_t length = launch.rows.length;
  const auto runs = static_cast<uint32_t>((length - 1) / width + 1);
  const int64_t firstRow = int64_t{blockIdx.x / runs} * (Ordering::kTile / width);
  const int64_t run = blockIdx.x % runs;
  const int64_t count = lesser(rowsLeft(launch.rows) - firstRow, Ordering::kTile / width);
  if (count <= 0) return;
  const int slots = static_cast<int>(count) * width;
  const int64_t filled = lesser(length - run * width, width);
  auto* const data = static_cast<int64_t*>(launch.rows.data) + firstRow * length + run * width;

  for (int slot = threadIdx.x; slot < slots; slot += Rows::kThreads) {
    const int place = slot & (width - 1);
    keys[slot] = place < filled ? data[slot / width * length + place] : greatest<int64_t>();
    places[slot] = static_cast<uint16_t>(place);
  }
  sortRuns(keys, places, slots, width);
  for (int slot = threadIdx.x; slot < slots; slot += Rows::kThreads) {
    const int rank = slot & (width - 1);
    if (rank >= lesser(filled, launch.count)) continue;
    if (runs == 1) {
      data[slot / width * length + rank] = places[slot];
    } else {
      static_cast<rows::Entry*>(launch.to)[firstRow * launch.stride + run * lesser(launch.count, width) + rank] = {
          keys[slot], run * width + places[slot]};
    }
  }
}

// How many of the first `rank` entries of the merged runs come from `a`, which wins ties.
OPC_DEVICE int64_t takenFromFirst(const rows::Entry* a, int64_t ofA, const rows::Entry* b, int64_t ofB, int64_t rank) {
  int64_t low = rank - lesser(rank, ofB);
  for (int64_t high = lesser(rank, ofA); low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (a[middle].key <= b[rank - 1 - middle].key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Each thread makes a few entries of one merged run. The last round leaves only their positions, in the row.
extern "C" __global__ void __launch_bounds__(Rows::kThreads) opc_order_merge(const Ordering launch) {
  const int64_t length = launch.rows.length;
  const int64_t kept = lesser(launch.count, launch.width);
  const int64_t merged = lesser(launch.count, 2 * launch.width);
  const int64_t pairs = (length - 1) / (2 * launch.width) + 1;
  int64_t row = int64_t{blockIdx.x} * Rows::kThreads + threadIdx.x;
  const int64_t first = takeDigit(row, (merged - 1) / Ordering::kOwn + 1) * Ordering::kOwn;
  const int64_t pair = takeDigit(row, pairs);
  if (row >= rowsLeft(launch.rows)) return;

  const int64_t rest = length - 2 * pair * launch.width;
  const int64_t ofA = lesser(rest, kept);
  const int64_t ofB = rest > launch.width ? lesser(rest - launch.width, kept) : 0;
  const int64_t end = lesser(lesser(ofA + ofB, merged), first + Ordering::kOwn);
  if (first >= end) return;
  const auto* const a = static_cast<const rows::Entry*>(launch.from) + row * launch.stride + 2 * pair * kept;
  const auto* const b = a + ofA;
  for (int64_t rank = first, i = takenFromFirst(a, ofA, b, ofB, first); rank < end; ++rank) {
    const bool isFromA = rank - i >= ofB || (i < ofA && a[i].key <= b[rank - i].key);
    const rows::Entry entry = isFromA ? a[i++] : b[rank - i];
    if (pairs == 1) {
      static_cast<int64_t*>(launch.rows.data)[row * length + rank] = entry.position;
    } else {
      static_cast<rows::Entry*>(launch.to)[row * launch.stride + pair * merged + rank] = entry;
    }
  }
}

}  // namespace opc::device::routines

#endif

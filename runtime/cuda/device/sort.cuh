// A stable sort of keys, and the groups of equal ones. It gives writes that may meet at an element a fixed order.
#ifndef OPC_RUNTIME_CUDA_DEVICE_SORT_CUH
#define OPC_RUNTIME_CUDA_DEVICE_SORT_CUH

#include "runtime/cuda/device/kernel.cuh"

namespace opc::device {

// After a fault, the keys may not have been written.
OPC_DEVICE bool isCancelled(const Sorting& sort) { return sort.faults != nullptr && firstFault(sort.faults) != ~0ULL; }

// Leaves out the keys of batch elements from the faulty one on, in `sortedKeys`.
extern "C" __global__ void opc_sort_drop(const Sorting sort) {
  const int64_t element = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (element < sort.count && element >= firstFault(sort.faults) / sort.stages) sort.sortedKeys[element] = sort.limit;
}

// For few keys: each thread counts those that come before its own.
extern "C" __global__ void opc_sort_few(const Sorting sort) {
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  if (own >= sort.count || isCancelled(sort)) return;
  const int64_t key = sort.keys[own];
  int rank = 0;
  for (int i = 0; i < sort.count; ++i) rank += sort.keys[i] < key + (i < own ? 1 : 0) ? 1 : 0;
  sort.sortedKeys[rank] = key;
  sort.sortedOrder[rank] = own;
}

// One pass of a radix sort is the next three. In the first and the last, a block is one warp and takes one tile.
// This calls visit(i, digit, peers) for each key in order, where `peers` are the lanes that have the same digit.
template <class Visit>
OPC_DEVICE void forEachDigit(const Sorting& sort, Visit visit) {
  const int64_t begin = blockIdx.x * sort.tile;
  const int64_t end = begin + sort.tile < sort.count ? begin + sort.tile : sort.count;
  for (int64_t row = begin; row < end; row += 32) {
    const int64_t i = row + threadIdx.x;
    const int digit = i < end ? static_cast<int>(sort.keys[i] >> sort.shift) & (Sorting::kDigits - 1) : -1;
    visit(i, digit, __match_any_sync(~0U, digit));
    __syncwarp();
  }
}

OPC_DEVICE int peersBefore(uint32_t peers) { return __popc(peers & ((1U << threadIdx.x) - 1)); }

extern "C" __global__ void opc_sort_count(const Sorting sort) {
  __shared__ int64_t counts[Sorting::kDigits];
  if (isCancelled(sort)) return;
  for (int digit = threadIdx.x; digit < Sorting::kDigits; digit += 32) counts[digit] = 0;
  __syncwarp();
  forEachDigit(sort, [&](int64_t, int digit, uint32_t peers) {
    if (digit >= 0 && peersBefore(peers) == 0) counts[digit] += __popc(peers);
  });
  for (int digit = threadIdx.x; digit < Sorting::kDigits; digit += 32) {
    sort.counts[blockIdx.x * Sorting::kDigits + digit] = counts[digit];
  }
}

// One block with a thread for each digit. A count becomes that of the earlier tiles, or in the last row of lower
// digits.
extern "C" __global__ void opc_sort_scan(const Sorting sort) {
  __shared__ int64_t totals[Sorting::kDigits];
  if (isCancelled(sort)) return;
  int64_t* const column = sort.counts + threadIdx.x;
  int64_t total = 0;
  for (int64_t tile = 0; tile < sort.tiles; ++tile) {
    const int64_t count = column[tile * Sorting::kDigits];
    column[tile * Sorting::kDigits] = total;
    total += count;
  }
  totals[threadIdx.x] = total;
  __syncthreads();
  int64_t lower = 0;
  for (uint32_t digit = 0; digit < threadIdx.x; ++digit) lower += totals[digit];
  column[sort.tiles * Sorting::kDigits] = lower;
}

extern "C" __global__ void opc_sort_move(const Sorting sort) {
  __shared__ int64_t next[Sorting::kDigits];
  if (isCancelled(sort)) return;
  for (int digit = threadIdx.x; digit < Sorting::kDigits; digit += 32) {
    next[digit] =
        sort.counts[blockIdx.x * Sorting::kDigits + digit] + sort.counts[sort.tiles * Sorting::kDigits + digit];
  }
  __syncwarp();
  forEachDigit(sort, [&](int64_t i, int digit, uint32_t peers) {
    if (digit >= 0) {
      const int64_t to = next[digit] + peersBefore(peers);
      sort.sortedKeys[to] = sort.keys[i];
      sort.sortedOrder[to] = sort.order != nullptr ? sort.order[i] : i;
    }
    __syncwarp();
    if (digit >= 0 && peersBefore(peers) == 0) next[digit] += __popc(peers);
  });
}

OPC_DEVICE int64_t keysBelow(const Sorting& sort, int64_t key) {
  int64_t low = 0;
  for (int64_t high = sort.count; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (sort.sortedKeys[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// There is a group for each possible key, or for each sorted one if those are fewer. Some are empty.
extern "C" __global__ void opc_sort_group(const Sorting sort) {
  const int64_t group = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (group >= sort.count || group >= sort.limit || isCancelled(sort)) return;
  const bool byKey = sort.limit <= sort.count;
  const int64_t key = byKey ? group : sort.sortedKeys[group];
  const bool exists = byKey || (key < sort.limit && (group == 0 || sort.sortedKeys[group - 1] != key));
  const int64_t start = byKey ? keysBelow(sort, key) : group;
  sort.groups[3 * group] = exists ? key : 0;
  sort.groups[3 * group + 1] = start;
  sort.groups[3 * group + 2] = exists ? keysBelow(sort, key + 1) - start : 0;
}

// These two number the entries of rows whose lengths are the `keys`. One block makes `sortedKeys` the rows' starts,
// with the total after the last. It stops at a number that no memory holds.
extern "C" __global__ void opc_rows_start(const Sorting sort) {
  __shared__ int64_t totals[Teams::kMostThreads];
  const auto plus = [](int64_t total, int64_t length) {
    return length > (1LL << 60) - total ? 1LL << 60 : total + length;
  };
  const int64_t count = isCancelled(sort) ? 0 : sort.count;
  const int64_t share = (count + blockDim.x - 1) / blockDim.x;
  const int64_t end = (threadIdx.x + 1) * share < count ? (threadIdx.x + 1) * share : count;
  int64_t total = 0;
  for (int64_t row = threadIdx.x * share; row < end; ++row) total = plus(total, sort.keys[row]);
  totals[threadIdx.x] = total;
  __syncthreads();
  total = 0;
  for (uint32_t thread = 0; thread < threadIdx.x; ++thread) total = plus(total, totals[thread]);
  for (int64_t row = threadIdx.x * share; row < end; ++row) {
    sort.sortedKeys[row] = total;
    total = plus(total, sort.keys[row]);
  }
  if (threadIdx.x == blockDim.x - 1) sort.sortedKeys[sort.count] = total;
}

// Gives each of `limit` entries, from number `tile` on, its row, in `sortedOrder`.
extern "C" __global__ void opc_rows_own(const Sorting sort) {
  const int64_t entry = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (entry < sort.limit) sort.sortedOrder[entry] = keysBelow(sort, sort.tile + entry + 1) - 1;
}

}  // namespace opc::device

#endif

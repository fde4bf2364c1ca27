// Scans rows in place. Where blocks share a row, one launch finds the total of each one's part, and in a second each
// block starts from the totals before its own. So no block waits for another, and the grouping depends on sizes alone.
#ifndef OPC_RUNTIME_CUDA_DEVICE_SCAN_CUH
#define OPC_RUNTIME_CUDA_DEVICE_SCAN_CUH

#include "runtime/cuda/device/rows.cuh"

namespace opc::device::routines {

// Leaves in `states`, for each thread, its own combined with those of the `reach` threads before it. No thread reaches
// further than `most`.
template <class Rule, class State>
OPC_DEVICE void scanThreads(State* states, State own, int reach, int most) {
  for (int distance = 1;; distance *= 2) {
    __syncthreads();
    states[threadIdx.x] = own;
    __syncthreads();
    if (distance > most) return;
    if (distance <= reach) own = Rule::combine(states[threadIdx.x - distance], own);
  }
}

template <class Rule, class State>
OPC_DEVICE State combineTotals(State* states, const State* totals, int count) {
  const int thread = threadIdx.x;
  const int first = thread * Scanning::kOwnParts;
  const int last = (count - 1) / Scanning::kOwnParts;
  State own{};
  for (int i = first; i < first + Scanning::kOwnParts && i < count; ++i)
    own = i == first ? totals[i] : Rule::combine(own, totals[i]);
  scanThreads<Rule>(states, own, thread <= last ? thread : 0, last);
  return states[last];
}

// A tile in shared memory, in which a row starts every `period` elements.
template <class Rule, class T>
struct ScannedTile {
  using State = typename Rule::State;

  T* elements;
  State* states;
  int period;
  bool continues;  // its first row began earlier, with `carry`
  State carry;

  // Takes this thread's elements into a state. It holds all before them in their row, unless it `isFresh`.
  template <bool Stores>
  OPC_DEVICE State take(int first, int end, State state, bool isFresh) const {
    for (int i = first, column = first % period; i < end; ++i, column = column + 1 == period ? 0 : column + 1) {
      const State next = Rule::of(elements[i]);
      const bool carries = i == 0 && continues;
      const bool starts = column == 0 || (isFresh && i == first);
      state = starts && !carries ? next : Rule::combine(carries ? carry : state, next);
      if constexpr (Stores) elements[i] = Rule::result(state);
    }
    return state;
  }

  OPC_DEVICE void scan(int size, bool stores) {
    const int thread = threadIdx.x;
    const int first = thread * Scanning::kOwn;
    const int end = static_cast<int>(lesser(first + Scanning::kOwn, size));
    const int reach = first < size ? thread - (end - 1) / period * period / Scanning::kOwn : 0;
    const int most = static_cast<int>(lesser(period / Scanning::kOwn + 1, Rows::kThreads - 1));
    scanThreads<Rule>(states, take<false>(first, end, {}, true), reach, most);
    if (stores) take<true>(first, end, states[thread > 0 ? thread - 1 : 0], false);
    carry = states[(size - 1) / Scanning::kOwn];
    continues = true;
  }
};

template <class Rule, class T>
OPC_DEVICE void scanRows(const Scanning& launch) {
  using State = typename Rule::State;
  static_assert(sizeof(State) <= Scanning::kStateBytes);
  __shared__ T elements[Scanning::kTile];
  __shared__ State states[Rows::kThreads];

  const int64_t all = rowsLeft(launch.rows) * launch.rows.length;
  const int64_t group = launch.parts > 1 ? launch.rows.length : launch.span;  // the elements of all parts
  const auto part = static_cast<int>(blockIdx.x % static_cast<uint32_t>(launch.parts));
  const int64_t groupStart = blockIdx.x / static_cast<uint32_t>(launch.parts) * group;
  const int64_t begin = groupStart + part * launch.span;
  const int64_t end = lesser(lesser(begin + launch.span, groupStart + group), all);
  if (begin >= end) return;
  // Backward, all rows together are seen in a mirror.
  T* const origin = static_cast<T*>(launch.rows.data) + (launch.backward != 0 ? all - 1 : 0);
  const int64_t step = launch.backward != 0 ? -1 : 1;
  auto* const totals = static_cast<State*>(launch.totals);
  const bool stores = launch.onlyTotals == 0;

  ScannedTile<Rule, T> tile{
      elements, states, static_cast<int>(lesser(launch.rows.length, Scanning::kTile)), stores && part > 0, {}};
  if (tile.continues) tile.carry = combineTotals<Rule>(states, totals + (blockIdx.x - part), part);
  for (int64_t start = begin; start < end; start += Scanning::kTile) {
    const auto size = static_cast<int>(lesser(end - start, Scanning::kTile));
    for (int i = threadIdx.x; i < size; i += Rows::kThreads) elements[i] = origin[(start + i) * step];
    __syncthreads();
    tile.scan(size, stores);
    __syncthreads();
    for (int i = threadIdx.x; stores && i < size; i += Rows::kThreads) origin[(start + i) * step] = elements[i];
  }
  if (!stores && threadIdx.x == 0) totals[blockIdx.x] = tile.carry;
}

}  // namespace opc::device::routines

#endif

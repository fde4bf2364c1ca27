// What the scans and the order have in common, and how a team does them between the stages of a chain.
#ifndef OPC_RUNTIME_CUDA_DEVICE_ROWS_CUH
#define OPC_RUNTIME_CUDA_DEVICE_ROWS_CUH

#include "runtime/cuda/device/kernel.cuh"
#include "runtime/cuda/device/rows_header.h"
#include "runtime/rows/serial.h"

namespace opc::device::routines {

OPC_DEVICE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

// How many rows have been written.
OPC_DEVICE int64_t rowsLeft(const Rows& all) {
  const uint64_t first = all.faults == nullptr ? ~0ULL : firstFault(all.faults);
  if (first == ~0ULL) return all.count;
  return all.stages == 0 ? 0 : lesser(timesExtent(first / all.stages, all.perElement), all.count);
}

template <class T, int Rank>
OPC_DEVICE int64_t elementsOf(const Batched<T, Rank>& buffer) {
  return buffer.first.sizes[0] * buffer.first.strides[0];
}

// Each member takes whole rows of the batch element.
template <class Rule, bool Backward, class Team, class T, int Rank>
OPC_DEVICE void scan(const Team& team, int64_t element, const Batched<T, Rank>& buffer) {
  const int64_t length = buffer.first.sizes[Rank - 1];
  const int64_t end = elementsOf(buffer);
  for (int64_t start = team.member() * length; start < end; start += team.members() * length)
    rows::scanRow<Rule, Backward>(buffer.first.data + element * end + start, length);
}

// There is spare room for one row, so the leader takes them all.
template <class Team, int Rank>
OPC_DEVICE void order(const Team& team, int64_t element, const Batched<int64_t, Rank>& buffer,
                      const Batched<int64_t, 2>& spare) {
  const int64_t length = buffer.first.sizes[Rank - 1];
  const int64_t count = spare.first.sizes[0];
  const int64_t end = team.leads() && count > 0 ? elementsOf(buffer) : 0;
  for (int64_t start = 0; start < end; start += length)
    rows::orderRow(buffer.first.data + element * end + start, length, count,
                   spare.first.data + element * elementsOf(spare));
}

}  // namespace opc::device::routines

#endif

// The running total of an output that batch elements share: row-major, in the wide type, with the output's own batch.
#ifndef OPC_RUNTIME_CPU_ACCUMULATOR_H
#define OPC_RUNTIME_CPU_ACCUMULATOR_H

#include <cstdint>
#include <type_traits>

#include "runtime/launch.h"

namespace opc::rt {

// Where the elements of a row-major array go when it is copied or added: its sizes, and the destination's strides.
struct Placement {
  static constexpr int kMaxRank = 64 + 1;

  int rank = 0;
  int64_t sizes[kMaxRank];
  int64_t strides[kMaxRank];

  // Adds an inner dimension, merged with the last if it can be.
  void append(int64_t size, int64_t stride) {
    if (size == 1) return;
    const bool merges = rank > 0 && static_cast<uint64_t>(strides[rank - 1]) ==
                                        static_cast<uint64_t>(stride) * static_cast<uint64_t>(size);
    if (!merges) sizes[rank++] = 1;
    sizes[rank - 1] *= size;
    strides[rank - 1] = stride;
  }

  bool isRowMajor() const { return rank == 0 || (rank == 1 && strides[0] == 1); }

  // Calls row(offset, stride, count) for each innermost run, in order. GCC would inline it into itself eight times.
  template <class Row>
  __attribute__((noinline)) void forEachRow(const Row& row, int d = 0, int64_t offset = 0) const {
    if (d + 1 >= rank) return rank == 0 ? row(0, 1, 1) : row(offset, strides[d], sizes[d]);
    for (int64_t i = 0; i < sizes[d]; ++i) forEachRow(row, d + 1, offset + i * strides[d]);
  }
};

// Blocks of a fixed length are what compilers vectorise at -O2.
inline constexpr int kSumBlock = 16;

template <class Wide>
void addRow(Wide* __restrict total, const Wide* __restrict row, int64_t count) {
  int64_t i = 0;
  for (; i + kSumBlock <= count; i += kSumBlock) {
#pragma GCC unroll 16
    for (int k = 0; k < kSumBlock; ++k) total[i + k] += row[i + k];
  }
  for (; i < count; ++i) total[i] += row[i];
}

template <class Wide>
Wide sumOfRow(const Wide* row, int64_t count) {
  Wide lanes[kSumBlock] = {};
  int64_t i = 0;
  for (; i + kSumBlock <= count; i += kSumBlock) addRow(lanes, row + i, kSumBlock);
  addRow(lanes, row + i, count - i);
  for (int half = kSumBlock / 2; half > 0; half /= 2) addRow(lanes, lanes + half, half);
  return lanes[0];
}

// As `compensated` in reductions.inc.
template <class Wide>
void addCompensated(Wide& total, Wide& excess, Wide value) {
  if constexpr (std::is_integral_v<Wide>) {
    total += value;
  } else {
    const Wide term = total == 0 ? value : value - excess;
    const Wide next = total + term;
    excess = __builtin_isfinite(next) ? (next - total) - term : 0;
    total = next;
  }
}

// Adds a row-major array to a total, with compensation if there is an `excess`. The innermost stride is 1 or 0.
template <class Wide>
void addArray(void* total, void* excess, const Placement& placement, const void* array) {
  const auto* row = static_cast<const Wide*>(array);
  placement.forEachRow([&](int64_t offset, int64_t stride, int64_t count) {
    Wide* to = static_cast<Wide*>(total) + offset;
    if (excess != nullptr) {
      for (int64_t i = 0; i < (stride == 0 ? 1 : count); ++i) {
        addCompensated(to[i], static_cast<Wide*>(excess)[offset + i], stride == 0 ? sumOfRow(row, count) : row[i]);
      }
    } else if (stride == 0) {
      *to += sumOfRow(row, count);
    } else {
      addRow(to, row, count);
    }
    row += count;
  });
}

// Rounds a total into the output; a null total is zero.
template <class T, class Wide>
void storeTotal(void* output, const Placement& placement, const void* total) {
  const auto* next = static_cast<const Wide*>(total);
  placement.forEachRow([&](int64_t offset, int64_t stride, int64_t count) {
    for (int64_t i = 0; i < count; ++i) static_cast<T*>(output)[offset + i * stride] = next ? T(*next++) : T{};
  });
}

}  // namespace opc::rt

#endif

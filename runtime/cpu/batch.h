// The batch dimensions of a call, merged where every tensor allows it, and a position in them.
#ifndef OPC_RUNTIME_CPU_BATCH_H
#define OPC_RUNTIME_CPU_BATCH_H

#include <cstdint>

#include "runtime/cpu/plan.h"
#include "runtime/launch.h"

namespace opc::rt {

// Dimension 0 is the innermost. Those of size 1 are dropped, so a count that fits an int64 leaves fewer than 64.
struct Batch {
  static constexpr int kMaxRank = 64;

  int64_t count;  // of elements; -1 if that overflows
  int rank;
  int64_t sizes[kMaxRank];
  int axes[kMaxRank];  // where each finds its stride in Operand::batchStrides

  Batch(const Launch& launch, const Plan& plan) : count(1), rank(0) {
    sizes[0] = 1;
    for (int axis = 0; axis < launch.batchRank; ++axis) {
      if (launch.batchSizes[axis] == 0) count = 0;
    }
    for (int axis = launch.batchRank - 1; axis >= 0 && count > 0; --axis) {
      const int64_t size = launch.batchSizes[axis];
      if (size == 1) continue;
      if (__builtin_mul_overflow(count, size, &count)) {
        count = -1;
      } else if (rank > 0 && continuesLast(launch, plan, axis)) {
        sizes[rank - 1] *= size;
      } else {
        sizes[rank] = size;
        axes[rank++] = axis;
      }
    }
  }

  int64_t stride(const Operand& operand, int dimension) const {
    return dimension < rank ? operand.batchStrides[axes[dimension]] : 0;
  }

  // Whether the operand's elements follow each other through the innermost dimensions.
  bool isContiguous(const Operand& operand, int dimensions) const {
    int64_t expected = 1;
    for (int d = 0; d < dimensions && d < rank; expected *= sizes[d++]) {
      if (stride(operand, d) != expected) return false;
    }
    return true;
  }

 private:
  bool continuesLast(const Launch& launch, const Plan& plan, int axis) const {
    for (int i = 0; i < plan.bufferCount; ++i) {
      if (!plan.buffers[i].batched) continue;
      const Operand& operand = launch.operands[i];
      const uint64_t span = static_cast<uint64_t>(stride(operand, rank - 1)) * static_cast<uint64_t>(sizes[rank - 1]);
      if (static_cast<uint64_t>(operand.batchStrides[axis]) != span) return false;
    }
    return true;
  }
};

class Cursor {
 public:
  Cursor(const Batch& batch, int64_t element) : batch_(batch) {
    at_[0] = 0;
    for (int d = 1; d < batch.rank; ++d) at_[d] = 0;
    advance(element);
  }

  void advance(int64_t elements) {
    position_ += elements;
    at_[0] += elements;
    if (at_[0] >= batch_.sizes[0]) carry();
  }

  const Batch& batch() const { return batch_; }
  int64_t position() const { return position_; }
  int64_t placeInRun() const { return at_[0]; }
  int64_t leftInRun() const { return batch_.sizes[0] - at_[0]; }

  int64_t offsetIn(const Operand& operand) const {
    int64_t offset = 0;
    for (int d = 0; d < batch_.rank; ++d) offset += at_[d] * operand.batchStrides[batch_.axes[d]];
    return offset;
  }

 private:
  __attribute__((noinline)) void carry() {
    for (int d = 0; d + 1 < batch_.rank && at_[d] >= batch_.sizes[d]; ++d) {
      const int64_t laps = at_[d] == batch_.sizes[d] ? 1 : at_[d] / batch_.sizes[d];
      at_[d] -= laps * batch_.sizes[d];
      at_[d + 1] += laps;
    }
  }

  const Batch& batch_;
  int64_t position_ = 0;
  int64_t at_[Batch::kMaxRank];
};

// The most batch elements from `start` on, up to `most`, that form a batch themselves.
struct Box {
  int rank;
  int axis = 0;  // the first of the launch's that it has
  int64_t first;
  int64_t count = 1;
  int64_t at[Batch::kMaxRank];
  int64_t sizes[Batch::kMaxRank];

  Box(const Launch& launch, int64_t start, int64_t most) : rank(launch.batchRank), first(start) {
    bool growing = true;
    for (int d = launch.batchRank - 1; d >= 0; start /= launch.batchSizes[d--]) {
      at[d] = start % launch.batchSizes[d];
      if (!growing) continue;
      axis = d;
      sizes[d] = launch.batchSizes[d] - at[d] < most / count ? launch.batchSizes[d] - at[d] : most / count;
      count *= sizes[d];
      growing = sizes[d] == launch.batchSizes[d];
    }
  }

  // Of its first element, given a stride for each axis of the launch.
  int64_t offsetIn(const int64_t* strides) const {
    int64_t offset = 0;
    for (int d = 0; d < rank; ++d) offset += at[d] * strides[d];
    return offset;
  }
};

}  // namespace opc::rt

#endif

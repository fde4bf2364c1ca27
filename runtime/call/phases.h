// Runs an op that reduces over its batch, or has an output with `?`. Each phase is an ordinary kernel, which is given
// some of the op's tensors and some that are held between the phases.
#ifndef OPC_RUNTIME_CALL_PHASES_H
#define OPC_RUNTIME_CALL_PHASES_H

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "runtime/launch.h"

namespace opc::rt {

// It is row-major, with the batch in front if it has one.
struct HeldTensor {
  bool batched;
  int elementBytes;
  int rank;
  const int64_t* shape;
  int batchOf = -1;  // the output whose own batch it has, in place of the call's
};

// Whether several batch elements share an element of the output.
inline bool isBroadcast(const Launch& call, int output) {
  bool shared = false;
  for (int axis = 0; axis < call.batchRank; ++axis) {
    if (call.batchSizes[axis] == 0) return false;
    shared = shared || (call.batchSizes[axis] > 1 && call.operands[output].batchStrides[axis] == 0);
  }
  return shared && call.operands[output].data != nullptr;
}

struct PhaseOperand {
  int tensor;            // the inputs, then the outputs, then the held ones
  bool stacked = false;  // the phase sees its whole batch as a first dimension, which is 1 if it has none
};

// `Sizes` counts the signature's, and `Rank` is the greatest of a held tensor. `Operands` is the most that a phase has.
template <int Arguments, int Sizes, int Tensors, int Rank, int Operands>
class Phases {
 public:
  // `held` has `Tensors` items. Phases get the number of batch elements as one more size, and then that of each of
  // those.
  Phases(const Launch& call, const HeldTensor* held) : call_(call), held_(held) {
    for (int i = 0; i < Sizes; ++i) sizes_[i] = call.sizes[i];
    sizes_[Sizes] = countOf(-1);
    for (int i = 0; i < Tensors; ++i) sizes_[Sizes + 1 + i] = held[i].batched ? countOf(held[i].batchOf) : 1;
  }

  // A double, so that products of sizes cannot wrap.
  double bytes() const {
    double total = 0;
    for (int i = 0; i < Tensors; ++i) total += bytesOf(i);
    return total;
  }

  // Takes that much memory, which may be a device's.
  void place(void* memory) {
    char* next = static_cast<char*>(memory);
    for (int i = 0; i < Tensors; ++i) {
      const auto bytes = static_cast<size_t>(bytesOf(i));
      Place& place = places_[i];
      place.data = bytes == 0 ? nullptr : next;
      next += bytes;
      uint64_t stride = 1;  // it wraps only in an empty tensor
      for (int d = held_[i].rank; d > 0; stride *= static_cast<uint64_t>(held_[i].shape[--d]))
        place.strides[d] = static_cast<int64_t>(stride);
      place.strides[0] = static_cast<int64_t>(stride);
      for (int axis = call_.batchRank; axis-- > 0;) {
        const int64_t size = sizeOf(held_[i].batchOf, axis);
        const bool own = held_[i].batched && size == call_.batchSizes[axis];
        place.batchStrides[axis] = own ? static_cast<int64_t>(stride) : 0;
        stride *= static_cast<uint64_t>(size);
      }
    }
  }

  bool forEachElement(KernelFunction phase, std::initializer_list<PhaseOperand> operands) const {
    return run(phase, call_.batchRank, call_.batchSizes, operands);
  }
  // For each element of the output's own batch.
  bool forEachOf(int output, KernelFunction phase, std::initializer_list<PhaseOperand> operands) const {
    int64_t sizes[kMaxBatchRank];
    for (int axis = 0; axis < call_.batchRank; ++axis) sizes[axis] = sizeOf(output, axis);
    return run(phase, call_.batchRank, sizes, operands);
  }
  bool once(KernelFunction phase, std::initializer_list<PhaseOperand> operands) const {
    return run(phase, 0, call_.batchSizes, operands);
  }

  // Where a held tensor of rank 0 lies, which may be on a device.
  const int64_t* countIn(int tensor) const { return static_cast<const int64_t*>(places_[tensor - Arguments].data); }
  // Allocates the last operand, an output with `?`, with `count` rows. The phase gets that as its last size.
  bool fill(KernelFunction phase, int64_t count, std::initializer_list<PhaseOperand> operands) {
    chooseRows(*call_.invocation, (operands.end() - 1)->tensor, count);
    sizes_[Sizes] = count;
    return once(phase, operands);
  }

 private:
  static constexpr int kMaxBatchRank = 64;  // as OPC_MAX_RANK
  static constexpr double kAlignment = 256;
  static constexpr int64_t kNoBatch[kMaxBatchRank] = {};

  struct Place {
    void* data;
    int64_t strides[Rank + 1];  // the first is the number of elements, without the batch
    int64_t batchStrides[kMaxBatchRank];
  };

  // Of the output's own batch, or for -1 of the call's.
  int64_t sizeOf(int output, int axis) const {
    return output >= 0 && call_.operands[output].batchStrides[axis] == 0 ? 1 : call_.batchSizes[axis];
  }
  int64_t countOf(int output) const {
    uint64_t count = 1;
    for (int axis = 0; axis < call_.batchRank; ++axis) count *= static_cast<uint64_t>(sizeOf(output, axis));
    return static_cast<int64_t>(count);
  }

  double bytesOf(int number) const {
    const HeldTensor& tensor = held_[number];
    double bytes = tensor.elementBytes * static_cast<double>(sizes_[Sizes + 1 + number]);
    for (int d = 0; d < tensor.rank; ++d) bytes *= static_cast<double>(tensor.shape[d]);
    return bytes > 0 ? __builtin_ceil(bytes / kAlignment) * kAlignment : 0;
  }

  bool run(KernelFunction phase, int batchRank, const int64_t* batchSizes,
           std::initializer_list<PhaseOperand> wanted) const {
    Operand operands[Operands] = {};
    Operand* next = operands;
    for (const PhaseOperand& each : wanted) {
      if (each.tensor < Arguments) {
        *next++ = call_.operands[each.tensor];
      } else {
        const Place& place = places_[each.tensor - Arguments];
        *next++ = {place.data, each.stacked ? kNoBatch : place.batchStrides, place.strides + (each.stacked ? 0 : 1)};
      }
    }
    Launch launch = call_;
    launch.batchRank = batchRank;
    launch.batchSizes = batchSizes;
    launch.operands = operands;
    launch.sizes = sizes_;
    launch.gathering = nullptr;  // a phase must be queued before the next, and while the held tensors exist
    return phase(launch);
  }

  const Launch& call_;
  const HeldTensor* held_;
  int64_t sizes_[Sizes + 1 + Tensors];
  Place places_[Tensors + 1] = {};  // an array cannot be empty
};

}  // namespace opc::rt

#endif

// Runs an op that reduces over its batch. Each phase is an ordinary kernel, which is given some of the op's tensors and
// some that are held between the phases.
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
};

struct PhaseOperand {
  int tensor;            // the inputs, then the outputs, then the held ones
  bool stacked = false;  // the phase sees its whole batch as a first dimension, which is 1 if it has none
};

// `Sizes` counts the signature's, and `Rank` is the greatest of a held tensor. `Operands` is the most that a phase has.
template <int Arguments, int Sizes, int Tensors, int Rank, int Operands>
class Phases {
 public:
  // `held` has `Tensors` items. Phases get the number of batch elements as one more size.
  Phases(const Launch& call, const HeldTensor* held) : call_(call), held_(held) {
    uint64_t count = 1;
    for (int axis = 0; axis < call.batchRank; ++axis) count *= static_cast<uint64_t>(call.batchSizes[axis]);
    for (int i = 0; i < Sizes; ++i) sizes_[i] = call.sizes[i];
    sizes_[Sizes] = static_cast<int64_t>(count);
  }

  // A double, so that products of sizes cannot wrap.
  double bytes() const {
    double total = 0;
    for (int i = 0; i < Tensors; ++i) total += bytesOf(held_[i]);
    return total;
  }

  // Takes that much memory, which may be a device's.
  void place(void* memory) {
    char* next = static_cast<char*>(memory);
    for (int i = 0; i < Tensors; ++i) {
      const auto bytes = static_cast<size_t>(bytesOf(held_[i]));
      Place& place = places_[i];
      place.data = bytes == 0 ? nullptr : next;
      next += bytes;
      uint64_t stride = 1;  // it wraps only in an empty tensor
      for (int d = held_[i].rank; d > 0; stride *= static_cast<uint64_t>(held_[i].shape[--d]))
        place.strides[d] = static_cast<int64_t>(stride);
      place.strides[0] = static_cast<int64_t>(stride);
      for (int axis = call_.batchRank; axis-- > 0; stride *= static_cast<uint64_t>(call_.batchSizes[axis]))
        place.batchStrides[axis] = held_[i].batched ? static_cast<int64_t>(stride) : 0;
    }
  }

  bool forEachElement(KernelFunction phase, std::initializer_list<PhaseOperand> operands) const {
    return run(phase, call_.batchRank, operands);
  }
  bool once(KernelFunction phase, std::initializer_list<PhaseOperand> operands) const {
    return run(phase, 0, operands);
  }

 private:
  static constexpr int kMaxBatchRank = 64;  // as OPC_MAX_RANK
  static constexpr double kAlignment = 256;

  struct Place {
    void* data;
    int64_t strides[Rank + 1];  // the first is the number of elements, without the batch
    int64_t batchStrides[kMaxBatchRank];
  };

  double bytesOf(const HeldTensor& tensor) const {
    double bytes = tensor.elementBytes * (tensor.batched ? static_cast<double>(sizes_[Sizes]) : 1);
    for (int d = 0; d < tensor.rank; ++d) bytes *= static_cast<double>(tensor.shape[d]);
    return bytes > 0 ? __builtin_ceil(bytes / kAlignment) * kAlignment : 0;
  }

  bool run(KernelFunction phase, int batchRank, std::initializer_list<PhaseOperand> wanted) const {
    Operand operands[Operands] = {};
    Operand* next = operands;
    for (const PhaseOperand& each : wanted) {
      if (each.tensor < Arguments) {
        *next++ = call_.operands[each.tensor];
      } else {
        const Place& place = places_[each.tensor - Arguments];
        *next++ = {place.data, place.batchStrides, place.strides + (each.stacked ? 0 : 1)};
      }
    }
    Launch launch = call_;
    launch.batchRank = batchRank;
    launch.operands = operands;
    launch.sizes = sizes_;
    return phase(launch);
  }

  const Launch& call_;
  const HeldTensor* held_;
  int64_t sizes_[Sizes + 1];
  Place places_[Tensors + 1] = {};  // an array cannot be empty
};

}  // namespace opc::rt

#endif

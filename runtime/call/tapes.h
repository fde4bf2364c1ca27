// Runs a gradient whose tapes are as long as its loops turn out to be. A first run has no room on them, and so takes no
// step backwards; it only counts the steps. Both runs are of one kernel, so a float ends a loop at the same step in
// each.
#ifndef OPC_RUNTIME_CALL_TAPES_H
#define OPC_RUNTIME_CALL_TAPES_H

#include <cstddef>
#include <cstdint>

#include "runtime/launch.h"

namespace opc::rt {

// After the call's `Arguments` and `Sizes`, the kernel has an output and a size for each of the `Loops`.
template <int Arguments, int Sizes, int Loops>
class Tapes {
 public:
  Tapes(const Launch& call, bool batched) : launch_(call) {
    for (int i = 0; i < Arguments; ++i) operands_[i] = call.operands[i];
    for (int i = 0; i < Sizes; ++i) sizes_[i] = call.sizes[i];
    for (int axis = call.batchRank; axis-- > 0;) {
      if (!batched && call.batchSizes[axis] > 0) continue;
      strides_[axis] = elements_ < 0x1p62 ? static_cast<int64_t>(elements_) : 0;
      elements_ *= static_cast<double>(call.batchSizes[axis]);
    }
    launch_.operands = operands_;
    launch_.sizes = sizes_;
    launch_.gathering = nullptr;  // the first run must end before the second starts
  }
  Tapes(const Tapes&) = delete;
  Tapes& operator=(const Tapes&) = delete;

  // Of the counts. A double, so that products of sizes cannot wrap.
  double bytes() const { return elements_ * Loops * sizeof(int64_t); }

  // `counts` may be a device's memory. `read` gives the host's view of it.
  template <class Read>
  bool run(KernelFunction kernel, void* counts, Read read) {
    const auto each = static_cast<size_t>(elements_);
    for (int i = 0; i < Loops; ++i)
      operands_[Arguments + i] = {each == 0 ? nullptr : static_cast<int64_t*>(counts) + i * each, strides_, strides_};
    if (each == 0) return kernel(launch_);
    Launch counting = launch_;
    counting.wanted = {uint64_t{1} << 63};  // only what no call can do without
    if (!kernel(counting)) return false;
    const int64_t* steps = read();
    for (int i = 0; i < Loops; ++i) {
      int64_t& rows = sizes_[Sizes + i] = 1;  // 0 marks the first run
      for (const int64_t* end = steps + each; steps != end; ++steps) rows = *steps > rows ? *steps : rows;
    }
    return kernel(launch_);
  }

 private:
  static constexpr int kMaxBatchRank = 64;  // as OPC_MAX_RANK

  Launch launch_;
  Operand operands_[Arguments + Loops] = {};
  int64_t sizes_[Sizes + Loops] = {};
  int64_t strides_[kMaxBatchRank] = {};
  double elements_ = 1;
};

}  // namespace opc::rt

#endif

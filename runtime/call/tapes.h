// Runs a gradient whose tapes are as long as its loops turn out to be. A first run has no room on them, and so takes no
// step backwards; it only counts the steps. Both runs are of one kernel, and no device lets a tape's length decide
// the order of a sum, so a float ends a loop at the same step in each.
#ifndef OPC_RUNTIME_CALL_TAPES_H
#define OPC_RUNTIME_CALL_TAPES_H

#include <cstddef>
#include <cstdint>

#include "runtime/call/fault.h"
#include "runtime/launch.h"

namespace opc::rt {

// After the call's `Arguments` and `Sizes`, the kernel has an output and a size for each of the `Loops`. On a GPU it
// then has another size for each.
template <int Arguments, int Sizes, int Loops>
class Tapes {
 public:
  static constexpr int kLoops = Loops;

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

  // How many counts a loop has. A double, so that products of sizes cannot wrap.
  double elements() const { return elements_; }
  double bytes() const { return elements_ * Loops * sizeof(int64_t); }

  // The counts of one loop follow those of another. A GPU finds the first row of each that many numbers later.
  void place(void* counts) {
    const auto each = static_cast<int64_t>(elements_);
    apart_ = each * Loops;
    auto* const all = static_cast<int64_t*>(counts);
    for (int i = 0; i < Loops; ++i)
      operands_[Arguments + i] = {each == 0 ? nullptr : all + i * each, strides_, &apart_};
  }

  // The most that a batch element has, which is 0 only in the first run; and on a GPU those of all.
  int64_t& rows(int loop) { return sizes_[Sizes + loop]; }
  int64_t& allRows(int loop) { return sizes_[Sizes + Loops + loop]; }

  bool count(KernelFunction kernel) const {
    Launch counting = launch_;
    counting.wanted = {uint64_t{1} << 63};  // only what no call can do without
    return kernel(counting);
  }
  bool fill(KernelFunction kernel) const { return kernel(launch_); }

  // For a second run that has lacked room, and so has left out steps.
  bool fail() const {
    report(*launch_.fault,
           "a loop took more steps than when they were counted; an input may have changed during the call");
    return false;
  }

  // Where the host can read the counts.
  bool run(KernelFunction kernel, void* counts) {
    place(counts);
    if (elements_ == 0) return fill(kernel);
    if (!count(kernel)) return false;
    for (int i = 0; i < Loops; ++i) rows(i) = longest(i);
    if (!fill(kernel)) return false;
    for (int i = 0; i < Loops; ++i) {
      if (longest(i) > rows(i)) return fail();
    }
    return true;
  }

 private:
  static constexpr int kMaxBatchRank = 64;  // as OPC_MAX_RANK

  int64_t longest(int loop) const {
    const auto* const steps = static_cast<const int64_t*>(operands_[Arguments + loop].data);
    int64_t most = 1;
    for (size_t i = 0; i < static_cast<size_t>(elements_); ++i) most = steps[i] > most ? steps[i] : most;
    return most;
  }

  Launch launch_;
  Operand operands_[Arguments + Loops] = {};
  int64_t sizes_[Sizes + 2 * Loops] = {};
  int64_t strides_[kMaxBatchRank] = {};
  int64_t apart_ = 0;
  double elements_ = 1;
};

}  // namespace opc::rt

#endif

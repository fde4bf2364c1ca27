// Measures the tapes of a gradient on a GPU. The host waits for the counts, so a CUDA graph cannot capture the call.
// All batch elements run at once, so they share each tape, and each is told the first of its rows.
#ifndef OPC_RUNTIME_CUDA_TAPES_H
#define OPC_RUNTIME_CUDA_TAPES_H

#include <algorithm>
#include <functional>
#include <vector>

#include "runtime/call/tapes.h"
#include "runtime/cuda/queue.h"

namespace opc::rt::cuda {

template <class Tapes>
bool runWithTapes(const Launch& call, Module& module, Tapes& tapes, KernelFunction kernel) {
  constexpr int64_t kTooMany = int64_t{1} << 60;
  Queue queue(call, module);
  auto* const onDevice = static_cast<int64_t*>(queue.scratch(2 * tapes.bytes()));
  tapes.place(onDevice);
  if (tapes.elements() == 0) return tapes.fill(kernel);
  const auto each = static_cast<size_t>(tapes.elements());
  std::vector<int64_t> steps(each * Tapes::kLoops);
  std::vector<int64_t> firsts(steps.size());
  const size_t bytes = steps.size() * sizeof(int64_t);
  if (!tapes.count(kernel)) return false;
  queue.read(steps.data(), onDevice, bytes);

  for (int loop = 0; loop < Tapes::kLoops; ++loop) {
    int64_t total = 0;
    int64_t longest = 1;
    for (size_t i = loop * each; i < (loop + 1) * each; ++i) {
      const int64_t own = std::clamp<int64_t>(steps[i], 0, kTooMany);
      firsts[i] = total;
      total = std::min(total + own, kTooMany);
      longest = std::max(longest, own);
    }
    tapes.rows(loop) = longest;
    tapes.allRows(loop) = firsts[(loop + 1) * each - 1] + longest;  // the kernel keeps each element within the longest
  }
  queue.write(onDevice + steps.size(), firsts.data(), bytes);
  if (!tapes.fill(kernel)) return false;
  std::vector<int64_t> taken(steps.size());
  queue.read(taken.data(), onDevice, bytes);
  return std::equal(taken.begin(), taken.end(), steps.begin(), std::less_equal<>()) || tapes.fail();
}

}  // namespace opc::rt::cuda

#endif

// Measures the tapes of a gradient on a GPU. The host waits for the counts, so a CUDA graph cannot capture the call.
#ifndef OPC_RUNTIME_CUDA_TAPES_H
#define OPC_RUNTIME_CUDA_TAPES_H

#include <vector>

#include "runtime/call/tapes.h"
#include "runtime/cuda/queue.h"

namespace opc::rt::cuda {

template <class Tapes>
bool runWithTapes(const Launch& call, Module& module, Tapes& tapes, KernelFunction kernel) {
  Queue queue(call, module);
  void* const counts = queue.scratch(tapes.bytes());
  std::vector<int64_t> steps;
  return tapes.run(kernel, counts, [&] {
    steps.resize(static_cast<size_t>(tapes.bytes()) / sizeof(int64_t));
    queue.read(steps.data(), counts, steps.size() * sizeof(int64_t));
    return steps.data();
  });
}

}  // namespace opc::rt::cuda

#endif

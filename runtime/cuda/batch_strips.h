// Keeps the scratch of a derivative in proportion to its tensors. What each batch element keeps can be far more: its
// share of the gradient of a broadcast input, or its tapes. Such a call is made for one strip of its batch at a time.
#ifndef OPC_RUNTIME_CUDA_BATCH_STRIPS_H
#define OPC_RUNTIME_CUDA_BATCH_STRIPS_H

#include <vector>

#include "runtime/cuda/module.h"
#include "runtime/cuda/tensors.h"
#include "runtime/launch.h"

namespace opc::rt::cuda {

// An output that batch elements add to.
struct SumOutput {
  int output;
  const char* adder;      // the kernel that makes it from shares
  const char* wideAdder;  // likewise, but it does not round
  int shareBytes;
  uint64_t serves;  // as in Wanted
};

// What a Sequence throws in place of taking too much, before it has launched anything.
struct Outgrown {
  double elements;  // how many of the batch would fit
  double room;      // the most numbers that a buffer may hold
  std::vector<Tensor> tensors;
  std::vector<SumOutput> sums;
};

// What the call for a strip is told.
struct BatchStrip {
  double room;
  std::vector<bool> unrounded;  // by operand: it is the strip's own sum for that output, in the wide type
};

// Returns what `kernel` does for the call, which has that many inputs and outputs.
bool inBatchStrips(const Launch& call, Module& module, int arguments, KernelFunction kernel);

}  // namespace opc::rt::cuda

#endif

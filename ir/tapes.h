// A kernel with measured tapes has more than its signature says. For each loop with such tapes it has a last size,
// which is their number of rows, and a last output, which gets the steps of each batch element. See
// runtime/call/tapes.h.
#pragma once

#include "ir/ir.h"

namespace opc::ir {

inline size_t measuredLoops(const Kernel& kernel, const Signature& signature) {
  return std::ranges::count(kernel.buffers, Buffer::Role::Output, &Buffer::role) - signature.outputs.size();
}

inline Signature withMeasures(Signature signature, size_t loops, bool batched) {
  for (size_t i = 0; i < loops; ++i) {
    signature.sizeNames.push_back("tape_rows" + std::to_string(i));
    signature.outputs.push_back(
        {.name = "steps_taken" + std::to_string(i), .kind = Kind::Int64, .shape = Shape{batched}});
  }
  return signature;
}

// The signature as that kernel sees it.
inline Signature withMeasures(const Signature& signature, const Kernel& kernel) {
  const size_t loops = measuredLoops(kernel, signature);
  const BufferId first{static_cast<uint32_t>(signature.inputs.size() + signature.outputs.size())};
  return withMeasures(signature, loops, loops > 0 && kernel.buffers[first].batched);
}

}  // namespace opc::ir

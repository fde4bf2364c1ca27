#pragma once

#include <fmt/format.h>

#include "backend/cxx/listing.h"
#include "ir/tapes.h"

namespace opc::backend {

// Defines the rt::Tapes `tapes`, for a `call` of a kernel with measured tapes.
inline void defineTapes(const Signature& signature, const ir::Kernel& kernel, Listing& code) {
  const auto arguments = static_cast<uint32_t>(signature.inputs.size() + signature.outputs.size());
  code.line(fmt::format("rt::Tapes</*Arguments=*/{}, /*Sizes=*/{}, /*Loops=*/{}> tapes(call, /*batched=*/{});",
                        arguments, signature.sizeNames.size(), ir::measuredLoops(kernel, signature),
                        kernel.buffers[{arguments}].batched));
}

}  // namespace opc::backend

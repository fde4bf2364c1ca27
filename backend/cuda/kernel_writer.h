#pragma once

#include <string_view>

#include "backend/cxx/listing.h"
#include "schedule/cuda/plan.h"

namespace opc::backend::cuda {

// The `__global__` function of a launch, and the struct that it takes. Its checks are appended to `checks`, and are
// known by their positions there.
std::string writeKernel(const Signature& signature, const schedule::cuda::Plan& plan,
                        const schedule::cuda::Launch& launch, std::string_view function, std::string_view source,
                        std::vector<const ir::Check*>& checks, bool gathered);

}  // namespace opc::backend::cuda

// Between ops of the op language and the schemas that the PyTorch binding gives them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "driver/declarations.h"

namespace opc::driver {

// The schemas of the `.op` files' ops and gradients, followed by those that were read as such.
std::vector<interop::torch::Schema> exportSchemas(Session& session, const Declarations& declarations);

// An op that would export as another schema keeps its own.
std::vector<Signature> importSchemas(std::span<const interop::torch::Schema> schemas, const std::string& package);

}  // namespace opc::driver

#pragma once

#include <span>

#include "interop/torch/schema.h"

namespace opc::interop::torch {

// Reports what in `newer` breaks the callers or saved programs of `older`, and what keeps newer programs from loading
// there.
void compareVersions(std::span<const Schema> older, std::span<const Schema> newer, Diagnostics& diagnostics);

}  // namespace opc::interop::torch

#pragma once

#include <span>

#include "interop/cpp/reader.h"
#include "interop/torch/blocks.h"

namespace opc::interop::torch {

// Gives the kernels that their own unit only declares the writes of their definition, if the run has exactly one.
void findBodies(std::span<Block> blocks, CppReader& reader);

}  // namespace opc::interop::torch

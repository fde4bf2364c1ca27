// Kernels against their schema, and against each other.
#pragma once

#include <optional>
#include <string>

#include "interop/torch/kernel.h"
#include "interop/torch/schema.h"

namespace opc::interop::torch {

// Reports the C++ types that PyTorch refuses.
void checkKernelTypes(const Kernel& kernel, Diagnostics& diagnostics);

// These three pass over a kernel whose function is unknown.
void checkKernelFits(const Schema& schema, const Kernel& kernel, Diagnostics& diagnostics);
void checkKernelsAgree(const OpName& op, const Kernel& first, const Kernel& second, Diagnostics& diagnostics);
// Warns of a write to a tensor that the schema does not mark.
void checkWrites(const Schema& schema, const Kernel& kernel, Diagnostics& diagnostics);

// `(Tensor _0, int _1) -> Tensor _0`, as PyTorch infers it; nothing if a type is unknown.
std::optional<std::string> inferSignature(const KernelFunction& function);

}  // namespace opc::interop::torch

// The host's function for a kernel that runs in phases.
#pragma once

#include <span>

#include "backend/device.h"

namespace opc::backend {

// `phases` names the rt::KernelFunction of each.
std::string writePhases(const Signature& signature, const ir::Kernel& kernel, Device device, std::string_view function,
                        std::span<const std::string> phases, std::string_view source);

}  // namespace opc::backend

#pragma once

#include <span>
#include <string>

#include "ir/ir.h"
#include "types/device.h"

namespace opc::backend {

struct RoundSymbols {
  std::string prepare;
  std::string run;
};

// The rt::KernelFunction of an op with lists of tensors: it describes the rounds to the device's runtime.
std::string writeRounds(const Signature& signature, const ir::Kernel& kernel, Device device, std::string_view function,
                        std::span<const RoundSymbols> symbols);

}  // namespace opc::backend

#pragma once

#include <filesystem>
#include <span>

#include "toolchain/process.h"

namespace opc::toolchain {

// Runs compilers side by side, as many as there are cores, and passes their warnings on.
// Their temporary files go in `work`. Throws EnvironmentError with the output of the first that fails.
void runTools(std::span<const Command> commands, const std::filesystem::path& work);

}  // namespace opc::toolchain

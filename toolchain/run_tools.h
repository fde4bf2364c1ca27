#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "toolchain/process.h"

namespace opc::toolchain {

// Those that this process may use.
size_t coreCount();

// Runs compilers side by side, as many as there are cores, and passes their warnings on.
// Their temporary files go in `work`. Throws EnvironmentError with the output of the first that fails.
// `succeeded` gets the position of each other one soon after it ends, on the calling thread.
void runTools(
    std::span<const Command> commands, const std::filesystem::path& work,
    const std::function<void(size_t)>& succeeded = [](size_t) {});

}  // namespace opc::toolchain

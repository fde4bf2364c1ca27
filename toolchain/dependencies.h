// The files that went into what a compiler or a linker made, and those that would have if they had been there.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace opc::toolchain {

// The source and the headers that went into an object from Toolchain::compile.
std::vector<std::filesystem::path> filesRead(const std::filesystem::path& object);

// The files in what a linker wrote for --dependency-file.
std::vector<std::filesystem::path> filesLinked(const std::filesystem::path& list);

// The missing paths in `folders` whose appearance could hide one of `files` from a tool that searches there.
std::vector<std::filesystem::path> possibleRivals(std::span<const std::filesystem::path> files,
                                                  std::span<const std::filesystem::path> folders);

}  // namespace opc::toolchain

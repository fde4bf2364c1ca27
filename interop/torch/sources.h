// Reads PyTorch's registrations in C++ sources, without compiling them.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "interop/cpp/reader.h"
#include "interop/torch/schema.h"

namespace opc::interop::torch {

// The reader's files are taken as one build. Gives the ops that have no error. The kernels may also be those of
// `otherOps`, and the searched files may define, serve or fake any op that they name.
std::vector<Schema> readCppSources(CppReader& reader, std::span<const Schema> otherOps,
                                   std::span<const std::filesystem::path> searchedFiles);

}  // namespace opc::interop::torch

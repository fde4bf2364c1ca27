// Reads the op and kernel registrations of C++ sources, without compiling them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "signature/signature.h"

namespace opc::interop {

enum class Purpose : uint8_t {
  Check,    // also warns of missing shape functions, and holds kernels against ops
  Convert,  // needs each op whole, so what cannot be resolved in one is an error
  Compare,  // likewise, but for documentation and full types
};

struct CppOptions {
  Purpose purpose;
  std::span<const std::string> includeFolders;
  std::span<const std::string> macros;  // NAME or NAME=VALUE
  std::span<const Signature> otherOps;  // of the same run, whose kernels may be among these sources
};

// The files are taken as one program. Gives the ops that have no error.
std::vector<Signature> readCppSources(std::span<const std::filesystem::path> paths, const CppOptions& options,
                                      Sources& sources, Diagnostics& diagnostics);

}  // namespace opc::interop

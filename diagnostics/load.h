#pragma once

#include <filesystem>

#include "diagnostics/diagnostic.h"

namespace opc {

// Reads a file into `sources`. One past Limits::kFileBytes is reported without being read whole, and gives no id.
// Throws EnvironmentError if it cannot be read.
FileId loadFile(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics);

// The same for standard input, under the name `<stdin>`.
FileId loadStandardInput(Sources& sources, Diagnostics& diagnostics);

}  // namespace opc

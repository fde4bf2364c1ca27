// What `opc gen` writes and `opc build` compiles. A binding adds its files, flags and layout in `productFor`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "codegen/library.h"
#include "driver/options.h"
#include "driver/process.h"
#include "driver/session.h"

namespace opc::driver {

// Paths are relative to the output folder.
struct Product {
  codegen::Library library;  // with the binding's files and units among its own
  std::filesystem::path binary;
  std::vector<std::string> exports;  // patterns of the symbols that the binary exports
  Command compileFlags;
  Command linkFlags;
};

// Checks the file and writes the sources. Gives nothing if the file has errors.
std::optional<Product> writeSources(Session& session, const GenerateOptions& options);

// With --depfile, writes that `target` depends on the `.op` files that were read, and on `more`.
void writeDepfile(const Session& session, const GenerateOptions& options, const std::filesystem::path& target,
                  const std::vector<std::filesystem::path>& more = {});

}  // namespace opc::driver

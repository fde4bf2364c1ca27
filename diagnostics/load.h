#pragma once

#include <filesystem>

#include "diagnostics/diagnostic.h"

namespace opc {

// Reads a file into `sources`. One past Limits::kFileBytes is reported without being read whole, and gives no id.
// Throws EnvironmentError if it cannot be read.
FileId loadFile(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics);

// The same for standard input, under the name `<stdin>`.
FileId loadStandardInput(Sources& sources, Diagnostics& diagnostics);

// Where imported files come from: the disk, unless a subclass says otherwise.
class Files {
 public:
  virtual ~Files() = default;

  // The same for all paths of one file.
  virtual std::filesystem::path identityOf(const std::filesystem::path& path) const;
  virtual bool isFile(const std::filesystem::path& path) const;
  // As loadFile.
  virtual FileId load(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics) const;
};

const Files& disk();

}  // namespace opc

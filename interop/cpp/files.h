// The C++ files of a run, each read once.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "interop/cpp/macros.h"
#include "interop/cpp/prepare.h"

namespace opc::interop {

class CppFiles {
 public:
  CppFiles(Sources& sources, std::span<const std::string> includeFolders, Diagnostics& diagnostics)
      : sources_(sources), includeFolders_(includeFolders), diagnostics_(diagnostics) {}

  // No id for a file past the limit. Throws EnvironmentError if it cannot be read.
  FileId load(const std::filesystem::path& path);

  // The header that `includer` means by a name with its quotes or brackets. No id if it is missing, or is a
  // framework's own, which are large and define nothing that the prelude lacks.
  FileId findHeader(std::string_view name, FileId includer);
  // For __has_include, to which the frameworks' own headers are there too.
  bool hasHeader(std::string_view name, FileId includer);

  // False only if neither the file nor any header that it reaches has the name of a registration macro.
  bool mayRegister(FileId file, Framework framework);

  const PreparedFile& prepared(FileId file);

 private:
  std::vector<FileId> headersOf(FileId file);

  Sources& sources_;
  std::span<const std::string> includeFolders_;
  Diagnostics& diagnostics_;
  std::map<std::filesystem::path, FileId> byRealPath_;
  std::unordered_map<FileId, PreparedFile> prepared_;
  std::map<Framework, std::unordered_set<FileId>> withoutRegistrations_;
};

}  // namespace opc::interop

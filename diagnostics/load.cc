#include "diagnostics/load.h"

#include <fmt/format.h>

#include "diagnostics/codes/source.h"
#include "support/files.h"
#include "support/limits.h"

namespace opc {

FileId loadFile(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics) {
  std::error_code noSize;  // a pipe has none
  if (std::filesystem::file_size(path, noSize) <= Limits::kFileBytes || noSize) {
    std::string text = readFile(path, Limits::kFileBytes + 1);
    if (text.size() <= Limits::kFileBytes) return sources.add(path.string(), std::move(text));
  }
  diagnostics.report({sources.add(path.string(), "")}, code::kLimitExceeded,
                     fmt::format("the file is larger than the limit of {} MiB", Limits::kFileBytes >> 20));
  return {};
}

}  // namespace opc

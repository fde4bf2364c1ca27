#include "diagnostics/load.h"

#include <fmt/format.h>

#include "diagnostics/codes/source.h"
#include "support/files.h"
#include "support/limits.h"

namespace opc {
namespace {

FileId refuse(std::string name, Sources& sources, Diagnostics& diagnostics) {
  diagnostics.report({sources.add(std::move(name), "")}, code::kLimitExceeded,
                     fmt::format("the file is larger than the limit of {} MiB", Limits::kFileBytes >> 20));
  return {};
}

FileId admit(std::string name, std::string text, Sources& sources, Diagnostics& diagnostics) {
  if (text.size() > Limits::kFileBytes) return refuse(std::move(name), sources, diagnostics);
  return sources.add(std::move(name), std::move(text));
}

}  // namespace

FileId loadFile(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics) {
  std::error_code noSize;  // a pipe has none
  if (std::filesystem::file_size(path, noSize) > Limits::kFileBytes && !noSize) {
    return refuse(path.string(), sources, diagnostics);
  }
  return admit(path.string(), readFile(path, Limits::kFileBytes + 1), sources, diagnostics);
}

FileId loadStandardInput(Sources& sources, Diagnostics& diagnostics) {
  return admit("<stdin>", readStandardInput(Limits::kFileBytes + 1), sources, diagnostics);
}

std::filesystem::path Files::identityOf(const std::filesystem::path& path) const {
  std::error_code error;
  const std::filesystem::path canonical = std::filesystem::weakly_canonical(path, error);
  return error ? path : canonical;
}

bool Files::isFile(const std::filesystem::path& path) const {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

FileId Files::load(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics) const {
  return loadFile(path, sources, diagnostics);
}

const Files& disk() {
  static const Files kDisk;
  return kDisk;
}

}  // namespace opc

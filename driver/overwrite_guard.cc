#include "driver/overwrite_guard.h"

#include <fmt/format.h>

#include <string>

#include "diagnostics/load.h"

namespace opc::driver {
namespace {

namespace fs = std::filesystem;

// A depfile that opc has written starts with the line `target: \`.
void requireDepfile(const fs::path& path) {
  constexpr size_t kLongestLine = 16 << 10;
  if (std::error_code missing; !fs::is_regular_file(path, missing)) return;
  const std::string start = readFile(path, kLongestLine);
  if (start.empty() || start.substr(0, start.find('\n')).ends_with(": \\")) return;
  throw EnvironmentError(fmt::format("--depfile would overwrite {}, which is not a depfile", path.string()));
}

}  // namespace

void OverwriteGuard::expectDepfile(const fs::path& path) {
  depfile_ = path;
  requireDepfile(path);
}

void OverwriteGuard::beforeWrite(const fs::path& path) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  if (fs::exists(status) && !fs::is_regular_file(status)) return;  // a pipe or a device loses nothing
  if (fs::exists(status)) protectInputs(path);
  if (path == depfile_) requireDepfile(path);
  const fs::path spelled = fs::absolute(path).lexically_normal();
  const fs::path& first = outputs_.emplace(disk().identityOf(fs::absolute(path)), spelled).first->second;
  if (first == spelled) return;
  throw EnvironmentError(fmt::format("the outputs {} and {} are one file", first.string(), spelled.string()));
}

void OverwriteGuard::protectInputs(const fs::path& output) const {
  const auto protect = [&](const fs::path& input) {
    if (std::error_code missing; !fs::equivalent(input, output, missing)) return;
    throw EnvironmentError(input == output
                               ? fmt::format("{} is both an input and an output", output.string())
                               : fmt::format("the output {} is the input {}", output.string(), input.string()));
  };
  for (uint32_t i = 0; i < session_.sources.size(); ++i) protect(session_.sources[{i}].path);
  for (const fs::path& input : session_.otherInputs) protect(input);
}

}  // namespace opc::driver

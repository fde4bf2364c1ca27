#pragma once

#include <filesystem>
#include <map>

#include "driver/session.h"
#include "support/files.h"

namespace opc::driver {

// While it lives, no file that the session has read is written, and no two outputs are one file, by whatever path or
// link. A write that would do so throws EnvironmentError.
class OverwriteGuard final : public WriteWatcher {
 public:
  explicit OverwriteGuard(const Session& session) : session_(session) {}

  // A depfile's path is the user's choice and may be any file's, so it replaces nothing but a depfile.
  void expectDepfile(const std::filesystem::path& path);

  void beforeWrite(const std::filesystem::path& path) override;

 private:
  void protectInputs(const std::filesystem::path& output) const;

  const Session& session_;
  std::filesystem::path depfile_;
  std::map<std::filesystem::path, std::filesystem::path> outputs_;  // by where their links lead
};

}  // namespace opc::driver

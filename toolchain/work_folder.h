#pragma once

#include <filesystem>

#include "support/signals.h"

namespace opc::toolchain {

// A new folder in $TMPDIR, private to the user, that is removed with this object, also if a signal ends the process.
// One that a killed process left is removed when the next is made.
class WorkFolder {
 public:
  WorkFolder();
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  SignalDelay delay_;
  std::filesystem::path path_;
  int lock_ = -1;  // held for as long as the folder is in use
};

}  // namespace opc::toolchain

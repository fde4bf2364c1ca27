// Runs other programs, without a shell.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opc::toolchain {

using Command = std::vector<std::string>;

struct Finished {
  int status = 0;  // the exit status, if there is no signal
  int signal = 0;
  std::string output;
  std::string errors;

  bool succeeded() const { return status == 0 && signal == 0; }
  // "exited with status 1", "was killed: Segmentation fault"
  std::string how() const;
};

// Waits for the program. `environment` holds NAME=VALUE entries that replace this process's own.
// Throws EnvironmentError if it cannot be started. A signal that ends this process kills it, and its children, first.
Finished runProcess(const Command& command, std::string_view input = {}, std::vector<std::string> environment = {});

// As a shell finds it, on the PATH unless it has a slash.
std::optional<std::filesystem::path> findProgram(const std::string& name);

// Empty if it is not set.
std::string environmentVariable(const std::string& name);

}  // namespace opc::toolchain

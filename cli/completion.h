// Scripts for shell completion, made from the definition of the command line.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}  // namespace CLI

namespace opc::cli {

enum class Shell : uint8_t { Bash, Zsh, Fish };

// The words that an option or a positional argument takes, by its name. None needs quoting in a shell.
using Choices = std::map<std::string, std::vector<std::string_view>>;

std::string completionScript(Shell shell, const CLI::App& app, const Choices& choices);

}  // namespace opc::cli

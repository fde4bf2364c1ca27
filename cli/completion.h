// Scripts for shell completion, made from the definition of the command line.
#pragma once

#include <cstdint>
#include <string>

#include "cli/choices.h"

namespace CLI {
class App;
}  // namespace CLI

namespace opc::cli {

enum class Shell : uint8_t { Bash, Zsh, Fish };

std::string completionScript(Shell shell, const CLI::App& app, const Choices& choices);

}  // namespace opc::cli

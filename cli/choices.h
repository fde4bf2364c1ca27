// The words that options take.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "types/device.h"
#include "types/target.h"

namespace opc::cli {

using Words = std::vector<std::string_view>;

// In the order of their enumerations.
inline const Words kFormats = {"text", "json", "sarif"};
inline const Words kBindings = {"c", "numpy", "torch", "jax", "tensorflow"};
inline const Words kFrameworks = {"torch", "tensorflow"};
inline const Words kIsas = {"all", "native"};
inline const Words kDevices(std::begin(kDeviceNames), std::end(kDeviceNames));
inline const Words kShells = {"bash", "zsh", "fish"};

inline const Words kColours = {"auto", "always", "never"};

Words targetNames();

// The index of `word` among the choices. Throws EnvironmentError if it is none of them.
size_t choose(std::string_view what, std::string_view word, const Words& choices);
// Each target once, where `all` stands for every one.
std::vector<const Target*> chooseTargets(const std::vector<std::string>& names);

// Each once, in the order of the enumeration.
std::vector<Device> chooseDevices(const std::vector<std::string>& names);
// 90 for sm_90, each once, in ascending order. Only the compiler knows which exist.
std::vector<int> chooseArchitectures(const std::vector<std::string>& names);

// By the name of an option or a positional argument, after that of a command if they hold only for it.
// No word needs quoting in a shell.
using Choices = std::map<std::string, Words>;
Choices choicesToComplete();

}  // namespace opc::cli

// The macros with which each framework registers ops.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace opc::interop {

enum class Framework : uint8_t { TensorFlow, Torch };

bool isOpMacro(std::string_view word);          // REGISTER_OP
bool isTensorFlowMacro(std::string_view word);  // of an op or of a kernel

// What TORCH_LIBRARY, TORCH_LIBRARY_FRAGMENT and TORCH_LIBRARY_IMPL begin, also with STABLE_ before or _EXPAND after.
enum class BlockForm : uint8_t { Library, Fragment, Impl };
std::optional<BlockForm> findBlockMacro(std::string_view word);

// Of either framework.
bool isRegistrationMacro(std::string_view word);
bool declaresOps(std::string_view word);
// Whether the framework defines it, so that no definition in a source counts. The _EXPAND macros are a project's own.
bool isPredefined(std::string_view word);

// False only if the text, taken by itself, cannot register anything with the framework.
bool mentionsRegistration(std::string_view text, Framework framework);

}  // namespace opc::interop

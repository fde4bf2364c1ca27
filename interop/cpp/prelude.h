// What a compiler and the headers of TensorFlow 2.19 and PyTorch 2.10 would define, as far as registrations need it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "types/kind.h"

namespace opc::interop {

// Macro definitions, the TF_CALL_* lists among them.
std::string preludeText();

// The spec that a function such as GetPaddingAttrString returns.
std::optional<std::string_view> findSpecFunction(std::string_view name);

// A C++ type, without namespaces and with one blank between words: `half`, `int64_t`, `complex < float >`.
std::optional<Kind> findCppType(std::string_view name);

}  // namespace opc::interop

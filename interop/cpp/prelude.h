// What TensorFlow 2.19's headers and a compiler would define, as far as registrations depend on it.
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

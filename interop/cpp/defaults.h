// Defaults in a spec string. TensorFlow reads them with a small parser of its own, not protobuf's, and what that
// parser accepts and drops is followed here to the letter.
#pragma once

#include <optional>

#include "diagnostics/diagnostic.h"
#include "interop/cpp/spelled.h"
#include "signature/signature.h"

namespace opc::interop {

// Reads the spec from `begin` to its end.
std::optional<AttrValue> readDefault(const SpelledText& spec, size_t begin, const Attribute& attribute,
                                     Diagnostics& diagnostics);

}  // namespace opc::interop

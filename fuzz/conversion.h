// What must hold for ops in any of the three formats.
#pragma once

#include <string_view>

#include "driver/inputs.h"

namespace opc::fuzz {

// Reads the text as `opc check`, `opc compat` and `opc export` do. If it has no error, requires that:
// - it is compatible with itself;
// - its export can be read, and exported again to the same text;
// - that can be imported to a valid `.op` file, whose export has the same lines.
void checkAndConvert(driver::InputKind kind, std::string_view text);

}  // namespace opc::fuzz

#pragma once

#include <string_view>

#include "diagnostics/diagnostic.h"

namespace opc::check {

// If NumPy or PyTorch has the undefined name, says in `fault` how opc spells it. Returns whether it did.
bool hintAtForeignName(Diagnostic& fault, std::string_view name, bool called);

}  // namespace opc::check

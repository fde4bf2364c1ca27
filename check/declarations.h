#pragma once

#include "check/symbols.h"

namespace opc::check {

// Checks every declaration of `module.file` and fills in the package. The package's name is set, and so are the
// imports, which have been checked; one that failed is null.
void checkDeclarations(Run& run, Module& module);

}  // namespace opc::check

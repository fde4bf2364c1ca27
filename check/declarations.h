#pragma once

#include "check/record.h"
#include "check/symbols.h"

namespace opc::check {

// Checks every declaration of `module.file` and fills in the package. The package's name is set, and so are the
// imports, which have been checked; one that failed is null. With `passed`, see Record::passed.
void checkDeclarations(Run& run, Module& module, Fingerprints* passed = nullptr);

}  // namespace opc::check

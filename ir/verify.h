#pragma once

#include "ir/ir.h"

namespace opc::ir {

// Throws std::logic_error if the kernel breaks a rule of ir.h that can be seen without running it.
void verify(const Kernel& kernel);

}  // namespace opc::ir

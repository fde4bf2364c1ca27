#pragma once

#include <string>

#include "ir/ir.h"

namespace opc::ir {

// The kernel as text, for people who work on opc. Each node is shown once, before its first use.
std::string print(const Kernel& kernel, const Signature& signature);

}  // namespace opc::ir

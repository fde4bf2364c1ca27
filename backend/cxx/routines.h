// How every device spells a scan; runtime/rows/rules.h defines the names.
#pragma once

#include <string>

#include "ir/ir.h"

namespace opc::backend {

std::string scanRule(Reduction reduction, Kind kind);
// The template arguments of `routines::scan`, for a Write to a buffer of that kind.
std::string scanArguments(const ir::Write& write, Kind kind);

}  // namespace opc::backend

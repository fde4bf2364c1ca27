// The scalar code that runs before a kernel's loops: the two functions of runtime/launch.h.
#pragma once

#include <string_view>

#include "codegen/kernel/code.h"
#include "codegen/kernel/strategy.h"
#include "codegen/kernel/sums.h"

namespace opc::codegen {

// False if there is no precondition and no dimension.
bool needsPrepare(const ir::Kernel& kernel);
void writePrepare(const Signature& signature, const Facts& facts, std::string_view function, Code& code);

// `tasks` are the expressions for the variants' task functions, separated by a comma.
void writeRun(const Signature& signature, const Facts& facts, const Strategy& strategy, std::span<const Sum> sums,
              std::string_view function, std::string_view tasks, Code& code);

}  // namespace opc::codegen

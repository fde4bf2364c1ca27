#pragma once

#include <string_view>

#include "codegen/kernel/code.h"
#include "codegen/kernel/strategy.h"

namespace opc::codegen {

// The rt::TaskFunction `function`, which runs the kernel's stages on one task's share of the batch.
void writeLoops(const Signature& signature, const Facts& facts, const Variant& variant, std::string_view function,
                Code& code);

}  // namespace opc::codegen

// Writes what a stage does in each iteration: its checks, and then its writes.
#pragma once

#include "codegen/kernel/value_writer.h"

namespace opc::codegen {

void writeEffects(const Facts& facts, const Schedule& schedule, const Nest& stage, ValueWriter& values, Code& code);

}  // namespace opc::codegen

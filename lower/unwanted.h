// A caller of a derived gradient may say which of its outputs it does not want, such as that of a frozen weight.
#pragma once

#include "ir/ir.h"

namespace opc::lower {

// Whether a caller can leave out some of the op's outputs.
bool hasChoiceOfOutputs(const Signature& signature);
inline constexpr size_t kChoosableOutputs = 63;  // later ones are always computed

// Says what each output of the kernel serves, and each output of its phases and rounds.
void markServedOutputs(ir::Kernel& kernel, const Signature& signature);

// Gives the ops that have a choice the attribute by which a caller makes it. A library for C does without, so that its
// structs stay as they are declared.
void offerUnwanted(ir::Module& module);

}  // namespace opc::lower

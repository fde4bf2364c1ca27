#pragma once

#include "diagnostics/diagnostic.h"
#include "frontend/syntax.h"
#include "signature/signature.h"

namespace opc::check {

// Warns of each input of an op with a body that gives it nothing: no value, and no size, batch or type that only it
// has. It reads the syntax, so a use for any one choice of types counts. The op has no error.
// Returns whether there was one.
bool warnOfUnusedInputs(const syntax::File& file, const syntax::Op& op, const Signature& signature,
                        Diagnostics& diagnostics);

}  // namespace opc::check

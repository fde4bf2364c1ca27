// The spec strings of .Attr(), .Input() and .Output(). Only their syntax is checked here. After a fault the result
// keeps what was read, and its type is left unresolved so that nothing more is said of it.
#pragma once

#include "diagnostics/diagnostic.h"
#include "interop/cpp/spelled.h"
#include "signature/signature.h"

namespace opc::interop {

// The name is empty if the spec does not start with one.
Attribute readAttributeSpec(const SpelledText& spec, Diagnostics& diagnostics);
Argument readArgumentSpec(const SpelledText& spec, Diagnostics& diagnostics);

}  // namespace opc::interop

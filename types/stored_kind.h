#pragma once

#include "types/kind.h"

namespace opc {

// The integer of a quantized kind, otherwise the kind itself.
inline Kind storedKind(Kind kind) { return is(kind, kQuantized) ? info(kind).base : kind; }

}  // namespace opc

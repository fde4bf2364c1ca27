#pragma once

#include "consteval/value.h"
#include "types/kind.h"

namespace opc::constant {

// `fitted - exact` in units of the spacing that `kind`, a float, has at `exact`. Both are real.
Value errorInUlps(const Value& exact, const Value& fitted, Kind kind);

}  // namespace opc::constant

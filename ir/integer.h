// Integer and boolean arithmetic as the IR defines it. A value is held as an int64_t: sign-extended if its kind is
// signed, zero-extended if not.
#pragma once

#include <cstdint>
#include <span>

#include "types/operator.h"

namespace opc::ir {

// The value that the low bits stand for in an integer or boolean kind.
int64_t wrapTo(Kind kind, uint64_t bits);
// The reverse: the value's bits, zero-extended.
uint64_t bitsOf(Kind kind, int64_t value);

int64_t lowestInteger(Kind kind);
uint64_t highestInteger(Kind kind);

bool integerLess(Kind kind, int64_t a, int64_t b);
// `kind` is that of the operands; for a shift, of the left one.
int64_t applyInteger(Operator op, Kind kind, std::span<const int64_t> operands);

}  // namespace opc::ir

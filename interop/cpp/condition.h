// The value of an #if. Wave's own evaluator gets mixed types wrong, as in `(1 < 2) + 5` and `~0 < 0`, and can trap.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace opc::interop {

// Takes the tokens after expansion, with numbers in place of names. Recurses as deep as there are tokens.
// Gives nothing if they are no expression, or if its value is undefined, as after an overflow or a division by zero.
std::optional<bool> evaluateCondition(std::span<const std::string> tokens);

}  // namespace opc::interop

#pragma once

#include "check/expr_checker.h"

namespace opc::check {

// Checks each constant and default that can reach a narrow output or a conversion unchanged against that type, and
// notes in the instance what a caller's arguments can reach.
void checkReach(ExprChecker& checker, const Signature& signature);

}  // namespace opc::check

#pragma once

#include "check/expr_checker.h"

namespace opc::check {

// Warns of each product of narrow integers that may wrap and is then converted to a wider type, or used as an index.
void warnOfLateWidening(ExprChecker& checker);

}  // namespace opc::check

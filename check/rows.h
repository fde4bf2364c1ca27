// The scans, `sort`, `argsort` and `topk`.
#pragma once

#include "check/expr_checker.h"

namespace opc::check {

// The results of a call: two for `topk`, and none after a fault.
std::vector<Operand> checkRowFunction(ExprChecker& c, const Operand& callee, std::span<const ExprId> arguments,
                                      Span span);

}  // namespace opc::check

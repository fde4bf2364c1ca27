#pragma once

#include "check/expr_checker.h"

namespace opc::check {

// Each reports its faults to the checker. Sizes and requirements are left to each instantiation.
Signature declareOp(ExprChecker& checker, const syntax::Op& op);
Signature declareFunc(ExprChecker& checker, const syntax::Func& func);

// annotations.cc
void applyAnnotations(ExprChecker& checker, const syntax::Op& op, Signature& signature);

}  // namespace opc::check

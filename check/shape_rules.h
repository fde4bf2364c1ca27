// The rules that concern the shapes of all of an op's inputs together.
#pragma once

#include <unordered_set>

#include "check/expr_checker.h"

namespace opc::check {

// Finds the names that inputs bind only through a multiple or an offset, as `2 * H` binds H. It adds them to the
// signature's sizes, and marks those dimensions. `taken` has the op's other names.
void bindThroughExpressions(const ExprChecker& c, const syntax::Op& op,
                            const std::unordered_set<std::string_view>& taken, Signature& signature);

// Reports an `each S...` whose S is not a name that the inputs bind in that form alone.
void checkRunsOfEach(ExprChecker& c, const syntax::Op& op, const Signature& signature);

// Reports an input whose rank cannot be divided among its batch and its runs.
void checkRuns(ExprChecker& c, const syntax::Op& op, const Signature& signature);

}  // namespace opc::check

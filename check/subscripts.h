// What the subscripts of `x[i, a:b, nil, at]` pick, whether x is then read or set.
#pragma once

#include "check/expr_checker.h"

namespace opc::check {

// For each value of the `loops`, the part of an array that `indices` select.
struct Selection {
  TermIds indices;       // int64 scalars, for the array's leading dimensions
  TermIds loops;         // Indexes, for the result's leading dimensions
  TermIds requirements;  // that the slices are in range
  bool gathers = false;  // an index is an array, so two values of the loops may select one part
  bool covered = false;  // there are slices and no indices, so the requirements cover the whole range
};

// `span` is that of the whole expression. It reports faults of the subscripts even if the array is invalid.
std::optional<Selection> selectionOf(ExprChecker& c, const Operand& array, std::span<const ExprId> subscripts,
                                     Span span);

}  // namespace opc::check

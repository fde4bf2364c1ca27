// What the builtins that work along an axis have in common: `sum(x, axis = 1)`.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>

#include "check/expr_checker.h"

namespace opc::check {

struct CallArguments {
  std::span<const ExprId> positional;
  std::map<std::string_view, ExprId> named;

  // None if the call leaves it out.
  ExprId operator[](std::string_view name) const { return named.contains(name) ? named.at(name) : ExprId{}; }
};

// Reports a name that is not among `names` or is given twice, and an argument by position after one by name.
std::optional<CallArguments> splitArguments(ExprChecker& c, Span callee, std::span<const ExprId> arguments,
                                            std::initializer_list<std::string_view> names);

// Reports a scalar.
bool needsArray(ExprChecker& c, const Operand& x, Span callee);

// The dimension that a constant picks among `rank`, from the end if it is negative.
std::optional<size_t> axisOf(ExprChecker& c, ExprId expr, size_t rank);

// Applies `each` to every vector that runs along that dimension of an array. A vector that it gives takes the place of
// the dimension, and a scalar removes it.
Operand alongAxis(ExprChecker& c, const Operand& array, size_t axis, Span span,
                  const std::function<Operand(const Operand& row)>& each);

}  // namespace opc::check

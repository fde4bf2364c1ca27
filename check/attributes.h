// Attributes and type parameters, from the syntax tree to a Signature.
#pragma once

#include <optional>

#include "check/expr_checker.h"

namespace opc::check {

Attribute declareTypeParameter(ExprChecker& checker, const syntax::TypeParameter& parameter);
Attribute declareAttribute(ExprChecker& checker, const syntax::Attribute& attribute);
std::optional<AttrValue> attributeValue(ExprChecker& checker, ExprId expr, AttrType type);

// A boolean, a number or a string as an operand: a constant, unless it is an infinity or a NaN.
Operand operandOf(ExprChecker& checker, const AttrValue& value, Kind kind);
// For a message: a rounded float becomes the shortest decimal that rounds to it.
constant::Value asWritten(const Operand& constant);

std::string docOf(const ExprChecker& checker, Span comments);
// Where `text` stands in the set of a string attribute that has one.
std::optional<int64_t> positionInSet(const Attribute& attribute, const std::string& text);

}  // namespace opc::check

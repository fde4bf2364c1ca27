// The defaults that PyTorch takes for each type of argument.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "interop/torch/parse.h"
#include "types/kind.h"

namespace opc::interop::torch {

// Gives the argument the default that the tokens spell, or adds a fault. They are a `value` of the grammar.
void readDefault(Parameter& argument, std::span<const Token> value, std::string_view text, std::vector<Fault>& faults);

// The decimal digits that a number starts with, which is all that PyTorch reads of an integer.
std::optional<int64_t> leadingInteger(std::string_view number);

// The kind that PyTorch's ScalarType of this number is, if opc has it.
std::optional<Kind> kindOfScalarType(int64_t number);

}  // namespace opc::interop::torch

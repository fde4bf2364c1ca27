#pragma once

#include <optional>
#include <span>

#include "interop/torch/parse.h"

namespace opc::interop::torch {

// A small edit near the unexpected token that leaves a sound schema, if there is one.
std::optional<Edit> findRepair(std::string_view text, std::span<const Token> tokens, size_t unexpected,
                               TypeVariables variables);

}  // namespace opc::interop::torch

// Reads a schema, with PyTorch's verdict.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "interop/torch/lexer.h"
#include "interop/torch/schema.h"

namespace opc::interop::torch {

// Whether an unknown type in lower case, such as `t`, stands for any type. PyTorch allows that to its own ops.
enum class TypeVariables : uint8_t { Refused, Allowed };

struct Fault {
  Range range;
  std::string message;
  std::optional<Edit> edit;  // that mends it
  bool isPastLimit = false;
};

struct Parsed {
  Schema schema;  // without its source
  std::vector<Fault> faults;
  std::optional<size_t> unexpected;  // the token at which the grammar stopped; the only fault then
};

Parsed parse(std::string_view text, std::span<const Token> tokens, TypeVariables variables);

}  // namespace opc::interop::torch

// Splits a schema as TorchScript's lexer does.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interop/torch/schema.h"

namespace opc::interop::torch {

// In the order of the tokens of grammar/SchemaParser.g4.
enum class Form : uint8_t {
  End,
  Name,
  Dict,
  Union,
  Wrapper,
  Class,
  None,
  NoneType,
  Boolean,
  Number,
  String,
  Keyword,
  Open,
  Results,
  Close,
  OpenSquare,
  CloseSquare,
  Empty,
  Comma,
  Colon,
  Dot,
  Dots,
  Star,
  Bar,
  Bang,
  Question,
  Equals,
  Minus,
  Arrow,
  Newline,
  Invalid,
};

struct Token {
  Form form;
  Range range;
};

// The last one is End.
std::vector<Token> tokenize(std::string_view text);

// The bytes of a string literal, or nothing if it has an escape that PyTorch refuses.
std::optional<std::string> stringValue(std::string_view literal);

// The tokens of a sound schema on one line, with blanks where PyTorch prints them.
std::string onOneLine(std::span<const Token> tokens, std::string_view text);

}  // namespace opc::interop::torch

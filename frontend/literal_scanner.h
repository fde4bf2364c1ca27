// The extent and form of Go's literals.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "diagnostics/diagnostic.h"
#include "frontend/token.h"

namespace opc::syntax {

// The first thing wrong with a literal. Offsets count from its start.
struct Flaw {
  Code code;
  size_t begin;
  size_t end;
  std::string message;
  std::string help;
};

struct ScannedLiteral {
  TokenKind kind;
  size_t length;
  std::optional<Flaw> flaw;
};

// Each reads the literal that `text` starts with.
ScannedLiteral scanNumber(std::string_view text);
ScannedLiteral scanQuoted(std::string_view text);

struct Escape {
  enum class Form : uint8_t { Byte, CodePoint, Unknown, TooShort, TooLarge, Surrogate };
  Form form;
  size_t length;
  uint32_t value = 0;
};

// Reads the escape that `text` starts with, within a literal enclosed in `quote`.
Escape scanEscape(std::string_view text, char quote);

}  // namespace opc::syntax

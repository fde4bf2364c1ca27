// The formatter's first half: what each token is for, and whether a space precedes it within a line.
#pragma once

#include <cstdint>
#include <vector>

#include "frontend/syntax.h"

namespace opc::syntax {

enum class Role : uint8_t {
  Other,
  Separator,  // , ;
  Joiner,     // an infix operator or `=`
  OpenBracket,
  CloseBracket,
  OpenBlock,  // of statements, or of a const group
  CloseBlock,
  End,
};

struct SpacedToken {
  uint32_t gap;  // where the blanks and comments before it begin
  uint32_t begin;
  uint32_t end;
  Role role = Role::Other;
  bool spaced = false;
  bool startsLine = false;
  bool startsStatement = false;  // or a declaration, an annotation or a line of a const group
  bool needsOwnLine = false;     // it is the first token or the closer of a block that spans lines
};

// The tokens of a file without syntax errors. The last is the End.
std::vector<SpacedToken> spaceTokens(const File& file);

}  // namespace opc::syntax

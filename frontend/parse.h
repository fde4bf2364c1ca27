#pragma once

#include "diagnostics/diagnostic.h"
#include "frontend/syntax.h"

namespace opc::syntax {

File parseFile(const Sources& sources, FileId id, Diagnostics& diagnostics);

struct Expression {
  File file;
  ExprId root;  // may be Invalid
};

// Parses a whole text as one expression, which may be a List.
Expression parseExpression(const Sources& sources, FileId id, Diagnostics& diagnostics);

}  // namespace opc::syntax

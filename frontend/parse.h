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
// The same for a part of a file that has been parsed, such as a comment's text.
Expression parseExpressionAt(const Sources& sources, Span span, Diagnostics& diagnostics);

}  // namespace opc::syntax

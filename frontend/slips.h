#pragma once

#include "diagnostics/diagnostic.h"
#include "frontend/token_cursor.h"

namespace opc::syntax {

// Adds a way out to the syntax error at the cursor if it looks like a common slip or a habit from another language.
void explainSlip(const Lexer& lexer, const TokenCursor& cursor, Diagnostic& diagnostic);

}  // namespace opc::syntax

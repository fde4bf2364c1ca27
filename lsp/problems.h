// The diagnostics that a document shows.
#pragma once

#include <vector>

#include "lsp/analysis.h"

namespace opc::lsp {

// Each lies in the document, and its code has the severity to show. The errors of other files stand on the imports that
// lead to them, since the checker is silent about names that depend on those.
std::vector<Diagnostic> problemsOf(const Analysis& analysis);

}  // namespace opc::lsp

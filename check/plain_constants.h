// A short way for the commonest `const`: a little arithmetic on exact booleans, strings and real numbers, with nothing
// to report. It needs no graph, no findings and no search for dependencies. ExprChecker defines what is right, and gets
// whatever this declines.
#pragma once

#include "check/symbols.h"

namespace opc::check {

// Sets the kind and the value of a `const`, or declines. It declines one that names a symbol which is not yet valid.
bool foldPlainConstant(const Module& module, const Target& target, Symbol& symbol);

}  // namespace opc::check

// Reads an element of a short vector, such as a list of sizes, as a formula. A Subscript is never uniform, and this is
// if its parts are.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace opc {

// vector[position], which must be in range. `add` appends to `terms`. None unless the vector is kByHost, or is made
// element by element from such vectors, list attributes, constants and scalars.
TermId elementAt(const Store<Term>& terms, TermId vector, TermId position, const std::function<TermId(Term)>& add);

}  // namespace opc

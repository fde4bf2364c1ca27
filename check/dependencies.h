// Which declarations one refers to, so that they can be checked first and nothing recurses on a chain of references.
#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

#include "check/symbols.h"

namespace opc::check {

// Appends the symbols that the declaration mentions; some may repeat.
void appendDependencies(const Module& module, const Symbol& symbol, std::vector<SymbolId>& dependencies);

// Adds every name written in the expression, whatever it refers to.
void collectNames(const syntax::File& file, syntax::ExprId expr, std::unordered_set<std::string_view>& names);

// The uses of the names that stand only under +, - and *.
std::vector<syntax::ExprId> linearNames(const syntax::File& file, syntax::ExprId expr);

}  // namespace opc::check

// `//` divides in Python, and starts a comment here. These find the comments that look like the rest of a division.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "frontend/lexer.h"

namespace opc::syntax {

// In `D // 2 + k  // half`, `slashes` is the first `//`, `rest` is `2 + k`, and `names` holds `k`.
struct Division {
  Span slashes;
  Span rest;
  std::vector<std::string_view> names;
};

// The comment after `dividend` in the text of its file, if its tokens could go on with the code. They need not form an
// expression.
std::optional<Division> findDivision(std::string_view text, Span dividend);

// Adds help to a syntax error if a comment from `first` to `fault` has swallowed a bracket, as in `x[D // 2]`.
void explainSwallowedCode(const Lexer& lexer, const Token& first, const Token& fault, Diagnostic& diagnostic);

// Adds the help and the fix that turn the slashes into a division.
void suggestDivision(Span slashes, Diagnostic& diagnostic);

}  // namespace opc::syntax

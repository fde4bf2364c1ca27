// What a token refers to.
#pragma once

#include "lsp/analysis.h"

namespace opc::lsp {

// The name or literal that the cursor is on or directly behind, or Tokens::kNone.
Tokens::Index wordAt(const Tokens& tokens, uint32_t offset);

// All of these take a token of the analysed document.

// Null if no file declares it.
const Definition* definitionOf(Analysis& analysis, Tokens::Index token);

// What stands before a dot: a package, a type, or neither.
struct Base {
  const Outline* package = nullptr;
  TypeSet kinds;  // that the type can be
};
Base baseOf(Analysis& analysis, Tokens::Index dot);

// The op whose arguments `opener` starts, or null.
const Definition* calledOp(Analysis& analysis, Tokens::Index opener);

// Whether the token is the `@` of an annotation, rather than of an axis.
bool startsAnnotation(const Tokens& tokens, Tokens::Index token);
// Whether the token ends `attr name` or `attr name []`, so that a type comes next.
bool precedesAttributeType(const Tokens& tokens, Tokens::Index token);
// Whether the token is a word that the parser took for a keyword.
bool isKeyword(const Outline& outline, Tokens::Index token);

// What a set or a type variable can be. Empty if an error hides that.
TypeSet kindsOf(const Analysis& analysis, const Definition& definition);

}  // namespace opc::lsp

// Sizes and conditions as a signature holds them: text. Conditions are compared word by word.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace opc::interop {

// The names, numbers, strings and operators of an expression, without parentheses around the whole.
using Words = std::vector<std::string>;
Words wordsOf(std::string_view expression);

bool isName(std::string_view word);

// The expression with each word replaced by what `replacement` makes of it.
std::string replaceWords(std::string_view expression, const std::function<std::string(std::string_view)>& replacement);

// The operands of the outermost `&&`s, or the condition itself.
std::vector<Words> conjuncts(const Words& condition);

// Whether `b` surely holds where `a` does: they are equal, or `a` bounds the same expression more tightly.
bool implies(const Words& a, const Words& b);
// What a condition bounds by a number, or else the whole condition. Only conditions that share it imply each other.
Words subjectOf(const Words& condition);

}  // namespace opc::interop

// The meaning of tokens that the lexer has accepted.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opc::syntax {

// Each takes the literal with its quotes.
std::string decodeString(std::string_view literal);
uint32_t decodeRune(std::string_view literal);

// The documentation in a run of comments: no markers, one leading blank less, lines joined by "\n".
std::string docText(std::string_view comments);

bool isIdentifier(std::string_view text);

}  // namespace opc::syntax

// The tokens of a preprocessed C++ file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/source.h"

namespace opc::interop {

struct CppToken {
  std::string text;
  Span span;
  Span site;              // for a token of a macro's definition, the use of the outermost macro
  uint32_t toCloser = 0;  // of an opening bracket, how far on its partner is; 0 if it has none
};

using CppTokens = std::span<const CppToken>;

void matchBrackets(std::vector<CppToken>& tokens);

inline bool startsWith(CppTokens tokens, std::string_view text) { return !tokens.empty() && tokens[0].text == text; }
inline bool hasToken(CppTokens tokens, std::string_view text) {
  return std::ranges::find(tokens, text, &CppToken::text) != tokens.end();
}
inline bool isString(const CppToken& token) { return token.text.size() >= 2 && token.text.front() == '"'; }

// Whether a word is written as macros are, in capitals.
bool isMacroName(std::string_view word);
// Whether the word at the index stands where a declaration has its name: after `T`, `T&` or `T<U>*`.
bool followsType(CppTokens tokens, size_t index);

// These pass what they find at the front of `tokens`, and otherwise leave them alone.
bool take(CppTokens& tokens, std::string_view text);
// What stands between the opener and its partner.
std::optional<CppTokens> takeGroup(CppTokens& tokens, std::string_view opener);
// What stands between `<` and `>`, with its brackets balanced again if it ended in `>>`.
std::optional<std::vector<CppToken>> takeTemplateArguments(CppTokens& tokens);
// `a::b::c`, without a leading `::`; empty if there is none. Of a name with very many parts, only the first ones.
std::string takeName(CppTokens& tokens);

std::string_view withoutQualifiers(std::string_view name);

// The parts between the commas outside brackets, and outside `<` and `>` if those are balanced.
std::vector<CppTokens> splitArguments(CppTokens tokens);

// From the first token to the last, if they were written together; else the first.
Span spanOf(CppTokens tokens, Span ifEmpty);

// `.name<type>(arguments)`
struct Call {
  std::string_view name;
  Span span;
  std::optional<std::vector<CppToken>> type;
  std::vector<CppTokens> arguments;

  CppTokens argument(size_t index) const { return index < arguments.size() ? arguments[index] : CppTokens(); }
  Span spanOfArgument(size_t index) const { return spanOf(argument(index), span); }
};
std::optional<Call> takeCall(CppTokens& tokens);

}  // namespace opc::interop

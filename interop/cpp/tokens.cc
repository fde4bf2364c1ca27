#include "interop/cpp/tokens.h"

#include "interop/characters.h"
#include "interop/cpp/macros.h"

namespace opc::interop {

void matchBrackets(std::vector<CppToken>& tokens) {
  constexpr std::string_view kOpeners = "([{";
  constexpr std::string_view kClosers = ")]}";
  std::vector<size_t> open[kOpeners.size()];
  for (size_t i = 0; i < tokens.size(); ++i) {
    const char first = tokens[i].text.front();
    if (const size_t opener = kOpeners.find(first); opener != std::string_view::npos) open[opener].push_back(i);
    const size_t closer = kClosers.find(first);
    if (closer == std::string_view::npos || open[closer].empty()) continue;
    tokens[open[closer].back()].toCloser = static_cast<uint32_t>(i - open[closer].back());
    open[closer].pop_back();
  }
}

bool isMacroName(std::string_view word) {
  return word.size() > 2 && isWord(word) && std::ranges::none_of(word, isLower);
}

bool followsType(CppTokens tokens, size_t index) {
  const bool isIndirect = index > 1 && isOneOf(tokens[index - 1].text, {"*", "&", "&&"});
  if (index == 0) return false;
  const std::string& before = tokens[index - (isIndirect ? 2 : 1)].text;
  return isWord(before) ? !isOneOf(before, {"return", "else"}) : isOneOf(before, {">", ">>", "*"});
}

bool take(CppTokens& tokens, std::string_view text) {
  if (!startsWith(tokens, text)) return false;
  tokens = tokens.subspan(1);
  return true;
}

std::optional<CppTokens> takeGroup(CppTokens& tokens, std::string_view opener) {
  if (!startsWith(tokens, opener) || tokens[0].toCloser == 0 || tokens[0].toCloser >= tokens.size())
    return std::nullopt;
  const CppTokens inner = tokens.subspan(1, tokens[0].toCloser - 1);
  tokens = tokens.subspan(inner.size() + 2);
  return inner;
}

std::optional<std::vector<CppToken>> takeTemplateArguments(CppTokens& tokens) {
  constexpr size_t kLongest = 256;
  if (!startsWith(tokens, "<")) return std::nullopt;
  int depth = 0;
  for (size_t i = 0; i < std::min(tokens.size(), kLongest); ++i) {
    const std::string& text = tokens[i].text;
    if (text == "<") ++depth;
    if (text == ">" || text == ">>") depth -= static_cast<int>(text.size());
    if (depth > 0) continue;
    std::vector<CppToken> inner(tokens.begin() + 1, tokens.begin() + static_cast<ptrdiff_t>(i));
    if (text == ">>") inner.push_back({">", tokens[i].span});
    tokens = tokens.subspan(i + 1);
    return inner;
  }
  return std::nullopt;
}

std::string takeName(CppTokens& tokens) {
  constexpr size_t kMostParts = 32;
  std::string name;
  CppTokens rest = tokens;
  take(rest, "::");
  for (size_t parts = 0; parts < kMostParts && !rest.empty() && isWord(rest[0].text); ++parts) {
    name.append(name.empty() ? "" : "::").append(rest[0].text);
    tokens = rest = rest.subspan(1);
    if (!take(rest, "::")) break;
  }
  return name;
}

std::string_view withoutQualifiers(std::string_view name) { return name.substr(name.rfind(':') + 1); }

std::vector<CppTokens> splitArguments(CppTokens tokens) {
  for (const bool heedsAngles : {true, false}) {
    std::vector<CppTokens> arguments;
    size_t begin = 0;
    int depth = 0;
    for (size_t i = 0; i < tokens.size() && depth >= 0; i += 1 + tokens[i].toCloser) {
      const std::string& text = tokens[i].text;
      if (heedsAngles && text == "<") ++depth;
      if (heedsAngles && (text == ">" || text == ">>")) depth -= static_cast<int>(text.size());
      if (text != "," || depth > 0) continue;
      arguments.push_back(tokens.subspan(begin, i - begin));
      begin = i + 1;
    }
    if (begin < tokens.size()) arguments.push_back(tokens.subspan(begin));
    if (depth == 0) return arguments;
  }
  return {};
}

Span spanOf(CppTokens tokens, Span ifEmpty) {
  if (tokens.empty()) return ifEmpty;
  const Span first = tokens.front().span;
  const Span last = tokens.back().span;
  const bool together =
      tokens.front().site == tokens.back().site && first.file == last.file && first.begin <= last.begin;
  return together ? first.through(last) : first;
}

std::optional<Call> takeCall(CppTokens& tokens) {
  CppTokens rest = tokens;
  if (!take(rest, ".")) return std::nullopt;
  take(rest, "template");
  if (rest.empty() || !isWord(rest[0].text) || isRegistrationMacro(rest[0].text)) return std::nullopt;
  Call call{rest[0].text, rest[0].span};
  rest = rest.subspan(1);
  call.type = takeTemplateArguments(rest);
  const std::optional<CppTokens> arguments = takeGroup(rest, "(");
  if (!arguments) return std::nullopt;
  call.arguments = splitArguments(*arguments);
  tokens = rest;
  return call;
}

}  // namespace opc::interop

#include "lsp/markdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace opc::lsp {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

size_t endOfBackquotes(std::string_view text, size_t at) {
  return std::min(text.find_first_not_of('`', at), text.size());
}

// Past the next run of as many backquotes, or past this one if there is none.
size_t endOfQuoted(std::string_view text, size_t start) {
  const size_t inside = endOfBackquotes(text, start);
  for (size_t at = inside; (at = text.find('`', at)) != kNowhere;) {
    const size_t end = endOfBackquotes(text, at);
    if (end - at == inside - start) return end;
    at = end;
  }
  return inside;
}

// Past the indented lines that start a paragraph at `start`, if there are any.
size_t endOfIndented(std::string_view text, size_t start) {
  if (start > 0 && !text.substr(0, start).ends_with("\n\n")) return start;
  size_t end = start;
  while (text.substr(end).starts_with("    ") || text.substr(end).starts_with('\t')) {
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
  }
  return end;
}

// Only where it could be markup, since some editors show the backslash.
bool needsEscape(unsigned char before, char c, unsigned char after) {
  const bool standsAlone = std::isspace(before) != 0 && std::isspace(after) != 0;
  if (c == '_') return !standsAlone && (std::isalnum(before) == 0 || std::isalnum(after) == 0);
  if (c == '*' || c == '~') return !standsAlone;
  if (c == '<' || c == '&')
    return std::isalpha(after) != 0 || after == '/' || after == '#' || after == '!' || after == '?';
  if (c == '(' || c == ':') return before == ']';
  return c == '\\' || (c == '>' && before == '\n');
}

}  // namespace

std::string fenced(std::string_view code, std::string_view language) {
  size_t longest = 2;  // the fence is longer than any run of backquotes in the code
  for (size_t run = 0; const char c : code) {
    run = c == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return fmt::format("{0}{1}\n{2}\n{0}", std::string(longest + 1, '`'), language, code);
}

std::string escapedProse(std::string_view text) {
  std::string escaped;
  for (size_t at = 0; at < text.size();) {
    const size_t endOfCode = text[at] == '`' ? endOfQuoted(text, at) : endOfIndented(text, at);
    const char before = at > 0 ? text[at - 1] : '\n';
    const char after = at + 1 < text.size() ? text[at + 1] : '\n';
    if (endOfCode == at && needsEscape(before, text[at], after)) escaped += '\\';
    const size_t end = std::max(endOfCode, at + 1);
    escaped += text.substr(at, end - at);
    at = end;
  }
  return escaped;
}

}  // namespace opc::lsp

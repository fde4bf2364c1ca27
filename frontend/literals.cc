#include "frontend/literals.h"

#include <utf8.h>

#include <algorithm>
#include <iterator>

#include "frontend/literal_scanner.h"
#include "frontend/unicode.h"

namespace opc::syntax {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

std::string_view withoutLeadingBlank(std::string_view text) { return text.substr(text.starts_with(' ') ? 1 : 0); }

// Removes and returns what precedes `delimiter`, which is removed too.
std::string_view takeUntil(std::string_view& text, std::string_view delimiter) {
  const std::string_view taken = text.substr(0, text.find(delimiter));
  text.remove_prefix(std::min(text.size(), taken.size() + delimiter.size()));
  return taken;
}

std::string_view takeLine(std::string_view& text) {
  std::string_view line = takeUntil(text, "\n");
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

void appendBlockComment(std::string& doc, std::string_view inner) {
  inner = inner.substr(0, inner.find_last_not_of(kBlanks) + 1);
  for (bool first = true; !inner.empty(); first = false) {
    const std::string_view line = withoutLeadingBlank(takeLine(inner));
    if (!first || !line.empty()) doc.append(line) += '\n';
  }
}

}  // namespace

std::string decodeString(std::string_view literal) {
  std::string_view rest = literal.substr(1, literal.size() - 2);
  std::string bytes;
  if (literal[0] == '`') {
    std::remove_copy(rest.begin(), rest.end(), std::back_inserter(bytes), '\r');
    return bytes;
  }
  for (size_t plain = 0; (plain = rest.find('\\')) != std::string_view::npos;) {
    bytes += rest.substr(0, plain);
    const Escape escape = scanEscape(rest.substr(plain), '"');
    if (escape.form == Escape::Form::CodePoint) {
      utf8::unchecked::append(escape.value, std::back_inserter(bytes));
    } else {
      bytes += static_cast<char>(escape.value);
    }
    rest.remove_prefix(plain + escape.length);
  }
  bytes += rest;
  return bytes;
}

uint32_t decodeRune(std::string_view literal) {
  literal.remove_prefix(1);
  return literal[0] == '\\' ? scanEscape(literal, '\'').value : firstCharacter(literal).value;
}

std::string docText(std::string_view comments) {
  std::string doc;
  for (size_t start = 0; (start = comments.find('/')) < comments.size() && start + 1 < comments.size();) {
    const bool isBlock = comments[start + 1] == '*';
    comments.remove_prefix(start + 2);
    if (isBlock) {
      appendBlockComment(doc, takeUntil(comments, "*/"));
    } else if (const std::string_view line = withoutLeadingBlank(takeLine(comments)); !line.starts_with("opc:")) {
      doc.append(line) += '\n';
    }
  }
  if (!doc.empty()) doc.pop_back();
  return doc;
}

bool isIdentifier(std::string_view text) {
  return !text.empty() && utf8::is_valid(text.begin(), text.end()) && nameLength(text) == text.size();
}

}  // namespace opc::syntax

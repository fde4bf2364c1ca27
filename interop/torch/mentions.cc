#include "interop/torch/mentions.h"

#include <fnmatch.h>

#include "interop/cpp/lexer.h"
#include "interop/cpp/tokens.h"
#include "interop/cursor.h"

namespace opc::interop::torch {
namespace {

// Each is tried on each op.
constexpr size_t kMostPatterns = 4096;
// A format without a namespace may be any text, and one such as f"{name}s" would fit ops by chance.
constexpr int kFewestLetters = 4;

// A name with its namespace and overload, in which each field of a format has become `*`.
std::string takePattern(TextCursor& cursor) {
  std::string pattern;
  while (true) {
    pattern += cursor.takeWhile([](char c) { return isWordCharacter(c) || c == '.' || c == ':'; });
    if (cursor.take("{")) {
      cursor.takeWhile([](char c) { return c != '}'; });
      cursor.advance();
    } else if (!cursor.take("%s") && !cursor.take("%d")) {
      return pattern;
    }
    pattern += '*';
  }
}

}  // namespace

void Mentions::addString(std::string_view text) {
  TextCursor cursor(withoutTrailingBlanks(text));
  cursor.skipBlanks();
  for (const size_t start = cursor.offset(); !cursor.atEnd(); cursor.advance()) {
    const bool isFirst = cursor.offset() == start;
    const std::string pattern = takePattern(cursor);
    const size_t colons = pattern.rfind("::");
    const bool isQualified = colons != std::string::npos;
    const bool isSchema = cursor.peek() == '(';
    if (!isQualified && !(isFirst && (cursor.atEnd() || isSchema))) continue;
    OpName name{isQualified ? pattern.substr(0, colons) : "", pattern.substr(isQualified ? colons + 2 : 0)};
    if (!isWord(name.space)) name.space.clear();
    if (name.name.ends_with(".default")) name.name.resize(name.name.rfind('.'));
    if (name.name.find('*') == std::string::npos) {
      add(name);
    } else if (std::ranges::count_if(name.name, isLetter) >= (isQualified || isSchema ? 1 : kFewestLetters) &&
               patterns_.size() < kMostPatterns) {
      patterns_.insert(std::move(name));
    }
  }
}

void Mentions::addPython(std::string_view text) {
  for (TextCursor cursor(text); !cursor.atEnd();) {
    cursor.takeWhile([](char c) { return c != '#' && !isQuote(c); });
    if (cursor.peek() == '#') cursor.skipToLineEnd();
    if (!isQuote(cursor.peek())) continue;
    const std::string triple(3, cursor.peek());
    const std::string quote = cursor.rest().starts_with(triple) ? triple : triple.substr(2);
    cursor.advance(quote.size());
    const size_t begin = cursor.offset();
    while (!cursor.atEnd() && !cursor.rest().starts_with(quote) && (cursor.peek() != '\n' || quote == triple))
      cursor.advance(cursor.peek() == '\\' ? 2 : 1);
    addString(cursor.since(begin));
    cursor.take(quote);
  }
}

void Mentions::addCpp(std::string_view text, FileId file, const std::set<Span>& followed) {
  int depth = 0;  // inside the brackets of such a macro
  for (CppLexer lexer(text); !lexer.atEnd();) {
    const std::vector<Lexeme> line = lexer.nextLine();
    if (depth == 0 && (line.size() < 2 || line[0].afterBlank || !isMacroName(line[0].text) || line[1].text != "("))
      continue;
    for (const Lexeme& lexeme : line) {
      if (lexeme.text == "(") ++depth;
      if (lexeme.text == ")" && --depth == 0) break;
      if (lexeme.form != Lexeme::Form::String) continue;
      const auto next = followed.lower_bound({file, lexeme.begin});
      if (next == followed.end() || next->file != file || next->begin >= lexeme.end)
        addString(text.substr(lexeme.begin + 1, lexeme.end - lexeme.begin - 2));
    }
  }
}

bool Mentions::has(const OpName& name) const {
  const auto matches = [&](const OpName& pattern) {
    return (pattern.space.empty() || name.space.empty() || pattern.space == name.space) &&
           fnmatch(pattern.name.c_str(), name.name.c_str(), 0) == 0;
  };
  const auto found = spaces_.find(name.name);
  if (found != spaces_.end() &&
      (name.space.empty() || found->second.contains("") || found->second.contains(name.space)))
    return true;
  return std::ranges::any_of(patterns_, matches);
}

}  // namespace opc::interop::torch

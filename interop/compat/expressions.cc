#include "interop/compat/expressions.h"

#include <cstdlib>
#include <optional>
#include <span>

#include "interop/cursor.h"

namespace opc::interop {
namespace {

bool isNameCharacter(char c) { return isWordCharacter(c) || !isAscii(c); }

int nesting(std::string_view word) {
  if (word == "(" || word == "[") return 1;
  return word == ")" || word == "]" ? -1 : 0;
}

// The positions of the words outside all brackets that are one of `wanted`.
std::vector<size_t> findOutermost(std::span<const std::string> words, std::initializer_list<std::string_view> wanted) {
  std::vector<size_t> found;
  int depth = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    depth += nesting(words[i]);
    if (depth == 0 && std::ranges::find(wanted, words[i]) != wanted.end()) found.push_back(i);
  }
  return found;
}

Words unwrapped(std::span<const std::string> words) {
  while (words.size() > 2 && words.front() == "(" && findOutermost(words, {")"}) == std::vector{words.size() - 1}) {
    words = words.subspan(1, words.size() - 2);
  }
  return {words.begin(), words.end()};
}

void skipWord(TextCursor& cursor) {
  const char first = cursor.peek();
  if (isQuote(first)) {
    cursor.skipQuoted(false);
  } else if (isNameCharacter(first) || first == '.') {
    // A number, or a name with what it selects: T.max.
    const std::string_view word = cursor.takeWhile([](char c) { return isNameCharacter(c) || c == '.'; });
    if (!isName(word) && toLower(word.back()) == 'e' && (cursor.take("-") || cursor.take("+")))
      cursor.takeWhile(isDigit);
  } else {
    for (const std::string_view pair : {"&&", "||", "<=", ">=", "==", "!=", "<<", ">>"}) {
      if (cursor.take(pair)) return;
    }
    cursor.advance();
  }
}

// `subject relation limit`
struct Bound {
  Words subject;
  std::string relation;
  long double limit;
};

std::optional<long double> asNumber(std::span<const std::string> words) {
  if (words.empty() || isName(words.back())) return std::nullopt;
  std::string number;
  for (const std::string& word : words) number += word;
  char* end = nullptr;
  const long double value = std::strtold(number.c_str(), &end);
  return *end == '\0' ? std::optional(value) : std::nullopt;
}

std::optional<Bound> asBound(const Words& condition) {
  const std::vector<size_t> relations = findOutermost(condition, {"<", "<=", ">", ">=", "==", "!=", "||", "&&"});
  if (relations.size() != 1) return std::nullopt;
  const auto relation = condition.begin() + static_cast<ptrdiff_t>(relations.front());
  if (*relation == "||" || *relation == "&&") return std::nullopt;
  const Words left = unwrapped({condition.begin(), relation});
  const Words right = unwrapped({relation + 1, condition.end()});
  if (const std::optional<long double> limit = asNumber(right)) return Bound{left, *relation, *limit};
  const std::optional<long double> limit = asNumber(left);
  if (!limit) return std::nullopt;
  std::string mirrored = *relation;
  if (mirrored[0] == '<' || mirrored[0] == '>') mirrored[0] = mirrored[0] == '<' ? '>' : '<';
  return Bound{right, mirrored, *limit};
}

}  // namespace

Words wordsOf(std::string_view expression) {
  Words words;
  TextCursor cursor(expression);
  for (cursor.skipBlanks(); !cursor.atEnd(); cursor.skipBlanks()) {
    const size_t begin = cursor.offset();
    skipWord(cursor);
    words.emplace_back(cursor.since(begin));
  }
  return unwrapped(words);
}

std::string replaceWords(std::string_view expression, const std::function<std::string(std::string_view)>& replacement) {
  std::string text;
  for (TextCursor cursor(withoutTrailingBlanks(expression)); !cursor.atEnd();) {
    text += cursor.takeWhile(isBlank);
    const size_t begin = cursor.offset();
    skipWord(cursor);
    text += replacement(cursor.since(begin));
  }
  return text;
}

bool isName(std::string_view word) { return isNameCharacter(word.front()) && !isDigit(word.front()); }

std::vector<Words> conjuncts(const Words& condition) {
  if (!findOutermost(condition, {"||"}).empty()) return {condition};
  std::vector<size_t> ends = findOutermost(condition, {"&&"});
  ends.push_back(condition.size());
  std::vector<Words> parts;
  size_t begin = 0;
  for (const size_t end : ends) {
    parts.push_back(unwrapped(std::span(condition).subspan(begin, end - begin)));
    begin = end + 1;
  }
  return parts;
}

bool implies(const Words& a, const Words& b) {
  if (a == b) return true;
  const std::optional<Bound> known = asBound(a);
  const std::optional<Bound> wanted = asBound(b);
  if (!known || !wanted || known->subject != wanted->subject) return false;
  const char direction = wanted->relation.front();
  if (direction != '<' && direction != '>') return known->relation == wanted->relation && known->limit == wanted->limit;
  if (known->relation.front() != direction && known->relation != "==") return false;
  if (known->limit == wanted->limit) return wanted->relation.ends_with('=') || !known->relation.ends_with('=');
  return (direction == '>') == (known->limit > wanted->limit);
}

Words subjectOf(const Words& condition) {
  const std::optional<Bound> bound = asBound(condition);
  return bound ? bound->subject : condition;
}

}  // namespace opc::interop

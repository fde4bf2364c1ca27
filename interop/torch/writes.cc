#include "interop/torch/writes.h"

#include <set>

#include "interop/cursor.h"

namespace opc::interop::torch {
namespace {

bool isInPlace(std::string_view method) { return isWord(method) && method.ends_with('_') && !method.ends_with("__"); }

// Passes what leads from an optional's name to its value: `.value()`, or the `)` of `(*x)`.
CppTokens afterValue(CppTokens body, size_t index) {
  CppTokens rest = body.subspan(index + 1);
  const bool isBracketed = index > 1 && body[index - 1].text == "*" && body[index - 2].text == "(";
  const bool isArgument = index > 2 && (isOneOf(body[index - 3].text, {">", ")"}) || followsType(body, index - 2));
  if (isBracketed && !isArgument && take(rest, ")")) return rest;
  CppTokens value = rest;
  return take(value, ".") && take(value, "value") && takeGroup(value, "(") ? value : rest;
}

}  // namespace

std::map<std::string, Write, std::less<>> findWrites(CppTokens body) {
  std::map<std::string, Write, std::less<>> writes;
  std::set<std::string> rebound;
  size_t targetsEnd = 0;  // of `tie(a, b)`, `swap(a, b)` or `auto [a, b]`
  for (size_t i = 0; i + 1 < body.size(); ++i) {
    const std::string& word = body[i].text;
    const bool binds = word == "auto" || (i > 0 && body[i - 1].text == "auto");
    if (isOneOf(word, {"tie", "swap"}) || (binds && body[i + 1].text == "["))
      targetsEnd = std::max<size_t>(targetsEnd, i + 1 + body[i + 1].toCloser);
    if (!isWord(word) || (i > 0 && isOneOf(body[i - 1].text, {".", "->", "::"}))) continue;
    CppTokens rest = afterValue(body, i);
    const bool isDeclared = followsType(body, i) && isOneOf(body[i + 1].text, {";", ":", "(", "{", ",", ")"}) &&
                            (!isOneOf(body[i - 1].text, {"*", ">"}) || isOneOf(body[i + 1].text, {":", "(", "{"}));
    if (i < targetsEnd || isDeclared || startsWith(rest, "=")) rebound.insert(word);
    if ((!take(rest, ".") && !take(rest, "->")) || rest.size() < 2 || rest[1].text != "(") continue;
    if (isOneOf(rest[0].text, {"emplace", "swap"})) rebound.insert(word);
    if (isInPlace(rest[0].text)) writes.emplace(word, Write{rest[0].text, spanOf({&body[i], rest.data() + 1}, {})});
  }
  for (const std::string& name : rebound) writes.erase(name);
  return writes;
}

bool mayWrite(std::string_view text) {
  for (TextCursor cursor(text); !cursor.atEnd(); cursor.advance()) {
    if (!isInPlace(cursor.takeWhile(isWordCharacter))) continue;
    TextCursor after = cursor;
    after.skipBlanks();
    if (after.peek() == '(') return true;
  }
  return false;
}

}  // namespace opc::interop::torch

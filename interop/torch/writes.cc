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
  const bool isArgument = index > 2 && (body[index - 3].text == ">" || followsType(body, index - 2));
  if (isBracketed && !isArgument && take(rest, ")")) return rest;
  CppTokens value = rest;
  return take(value, ".") && take(value, "value") && takeGroup(value, "(") ? value : rest;
}

// Whether a new variable has the name. After `a &` or `a *` that depends on whether `a` looks like a type.
bool isDeclared(CppTokens body, size_t index) {
  const std::string& after = body[index + 1].text;
  if (!followsType(body, index) || !isOneOf(after, {";", ":", "(", "{", ",", ")"})) return false;
  const std::string& before = body[index - 1].text;
  if (isWord(before)) return true;
  if (before == ">") return isOneOf(after, {":", "(", "{"});
  const std::string& type = body[index - std::min<size_t>(index, 2)].text;
  return isOneOf(type, {"auto", "const", ">", ">>"}) || (isUpper(type[0]) && !isMacroName(type) && type.size() > 1);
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
    if (i < targetsEnd || isDeclared(body, i) || startsWith(rest, "=")) rebound.insert(word);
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

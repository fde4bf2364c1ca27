#include "diagnostics/allow.h"

#include <algorithm>
#include <vector>

namespace opc {
namespace {

constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kCodeCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";
constexpr std::string_view kTag = "opc:";

std::string_view takeWhile(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

// Takes `word` and the blanks around it.
bool take(std::string_view& text, std::string_view word) {
  takeWhile(text, kBlanks);
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  takeWhile(text, kBlanks);
  return true;
}

bool takeCommentStart(std::string_view& text) { return take(text, "//") || take(text, "#"); }

// Reads a comment at the start of `text`. Only another comment may follow, so a string that quotes one has no effect.
void readComment(std::string_view text, std::set<std::string_view>& allowed) {
  if (!takeCommentStart(text) || !take(text, kTag) || !take(text, "allow")) return;
  std::vector<std::string_view> codes = {takeWhile(text, kCodeCharacters)};
  while (take(text, ",")) codes.push_back(takeWhile(text, kCodeCharacters));
  if (takeCommentStart(text) || text.empty()) allowed.insert(codes.begin(), codes.end());
}

}  // namespace

std::set<std::string_view> codesAllowedAt(const Lines& lines, uint32_t line) {
  std::set<std::string_view> allowed;
  if (line > 1) readComment(lines.text(line - 1), allowed);
  const std::string_view text = lines.text(line);
  const size_t tag = text.rfind(kTag);
  if (tag == std::string_view::npos) return allowed;
  const std::string_view before = text.substr(0, text.substr(0, tag).find_last_not_of(kBlanks) + 1);
  for (const std::string_view start : {"//", "#"}) {
    if (before.ends_with(start)) readComment(text.substr(before.size() - start.size()), allowed);
  }
  return allowed;
}

}  // namespace opc

#include "diagnostics/characters.h"

#include <fmt/format.h>
#include <utf8.h>

#include <clocale>
#include <cwchar>

namespace opc {
namespace {

constexpr size_t kTabCells = 4;

bool isAscii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

// These have no width, and either hide in a line or reorder it.
bool isDeceptive(char32_t c) {
  return c == 0x061C || c == 0x200B || c == 0x200E || c == 0x200F || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2060 && c <= 0x2069) || c == 0xFEFF;
}

// Negative if the character cannot be shown.
int cellsOf(char32_t c) {
  if (c < 0x80) return c >= ' ' && c <= '~' ? 1 : -1;
  if (isDeceptive(c)) return -1;
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(unicode);
  const int cells = wcwidth(static_cast<wchar_t>(c));
  uselocale(previous);
  return cells;
}

size_t appendAscii(std::string& out, std::string_view text) {
  out += text;
  return text.size();
}

}  // namespace

size_t characterSize(std::string_view text) {
  if (isAscii(text.front())) return 1;
  const std::string_view head = text.substr(0, 4);
  auto next = head.begin();
  if (utf8::find_invalid(head.begin(), head.end()) == head.begin()) return 1;
  utf8::unchecked::next(next);
  return static_cast<size_t>(next - head.begin());
}

size_t appendVisible(std::string& out, std::string_view text) {
  const size_t size = characterSize(text);
  if (text.front() == '\t') return appendAscii(out, std::string(kTabCells, ' '));
  if (size == 1 && !isAscii(text.front())) {
    return appendAscii(out, fmt::format("<{:02X}>", static_cast<unsigned char>(text.front())));
  }
  const char32_t c = utf8::unchecked::peek_next(text.begin());
  const int cells = cellsOf(c);
  if (cells < 0) return appendAscii(out, fmt::format("<U+{:04X}>", static_cast<uint32_t>(c)));
  out += text.substr(0, size);
  return static_cast<size_t>(cells);
}

std::string visible(std::string_view text) {
  std::string out;
  for (; !text.empty(); text.remove_prefix(characterSize(text))) appendVisible(out, text);
  return out;
}

}  // namespace opc

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "diagnostics/diagnostic.h"

namespace opc::syntax {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// "UTF-16", "UTF-32" or nothing. It is known by its byte order mark, or else by the zero bytes of two ASCII characters.
std::string_view wideEncodingOf(std::string_view text);

// Whether the text is UTF-8 without NUL or an inner byte order mark. Reports the first fault if not.
bool checkEncoding(FileId file, std::string_view text, Diagnostics& diagnostics);

struct Character {
  uint32_t value;
  size_t length;
};

// Of valid UTF-8 that is not empty.
Character firstCharacter(std::string_view text);

inline constexpr auto kAsciiOfNames = [] {
  std::array<bool, 256> table{};
  for (int c = 0; c < 0x80; ++c) {
    table[c] = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c >= '0' && c <= '9');
  }
  return table;
}();

inline bool isAscii(char c) { return static_cast<unsigned char>(c) < 0x80; }
inline bool isAsciiOfName(char c) { return kAsciiOfNames[static_cast<unsigned char>(c)]; }

// The length of the name that valid UTF-8 starts with: Go's letters and digits, a letter first.
size_t nameLength(std::string_view text);

}  // namespace opc::syntax

#include "frontend/unicode.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "diagnostics/codes/syntax.h"
#include "frontend/unicode_tables.h"

namespace opc::syntax {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool contains(std::span<const uint32_t> bounds, uint32_t character) {
  return (std::upper_bound(bounds.begin(), bounds.end(), character) - bounds.begin()) % 2 == 1;
}

// The length of the UTF-8 that the text starts with. It passes over ASCII a word at a time.
size_t validLength(std::string_view text) {
  for (const auto* at = text.begin(); at != text.end();) {
    for (uint64_t word = 0; text.end() - at >= 8; at += 8) {
      std::memcpy(&word, at, 8);
      if ((word & 0x8080808080808080) != 0) break;
    }
    at = std::find_if_not(at, text.end(), isAscii);
    const auto* end = std::find_if(at, text.end(), isAscii);
    at = utf8::find_invalid(at, end);
    if (at != end) return at - text.begin();
  }
  return text.size();
}

// To Go a carriage return is a blank, so the first comment of such a file would silently swallow the rest.
size_t findLoneCarriageReturn(std::string_view text) {
  if (text.find('\n') != kNowhere) return kNowhere;
  const size_t at = text.find('\r');
  return text.find_first_not_of("\r \t", at) == kNowhere ? kNowhere : at;
}

}  // namespace

std::string_view wideEncodingOf(std::string_view text) {
  using namespace std::string_view_literals;
  if (text.starts_with("\xFF\xFE\0\0"sv) || text.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return "UTF-16";
  const auto zero = [&](size_t i) { return text[i] == '\0'; };
  if (text.size() < 4) return "";
  if (zero(1) && zero(2) && zero(0) != zero(3)) return "UTF-32";
  return zero(0) != zero(1) && zero(0) == zero(2) && zero(1) == zero(3) ? "UTF-16" : "";
}

bool checkEncoding(FileId file, std::string_view text, Diagnostics& diagnostics) {
  const auto refuse = [&](size_t at, size_t length, std::string message, std::string help) {
    const Span span{file, static_cast<uint32_t>(at), static_cast<uint32_t>(at + length)};
    diagnostics.report(span, code::kBadEncoding, std::move(message)).help(std::move(help));
    return false;
  };
  if (const std::string_view encoding = wideEncodingOf(text); !encoding.empty()) {
    return refuse(0, 0, fmt::format("the file is {}, not UTF-8", encoding), "save it as UTF-8");
  }
  const std::string_view valid = text.substr(0, validLength(text));
  if (const size_t at = valid.find('\0'); at != kNowhere) {
    return refuse(at, 1, "the file holds a NUL byte", R"(remove it; in a string, write `\x00`)");
  }
  if (const size_t at = valid.size(); at < text.size()) {
    return refuse(at, 1, fmt::format("invalid UTF-8: byte 0x{:02X}", static_cast<unsigned char>(text[at])),
                  "the file may be in another encoding, such as Latin-1; save it as UTF-8");
  }
  if (const size_t at = text.find(kByteOrderMark, 1); at != kNowhere) {
    return refuse(at, kByteOrderMark.size(), "a byte order mark may only start the file",
                  R"(remove it; in a string, write `\uFEFF`)");
  }
  if (const size_t at = findLoneCarriageReturn(text); at != kNowhere) {
    return refuse(at, 1, "lines end in a carriage return alone", "save the file with LF or CRLF line ends");
  }
  return true;
}

Character firstCharacter(std::string_view text) {
  const char* next = text.data();
  const uint32_t value = utf8::unchecked::next(next);
  return {value, static_cast<size_t>(next - text.data())};
}

size_t nameLength(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const auto c = static_cast<unsigned char>(text[at]);
    if (kAsciiOfNames[c] && (at > 0 || c > '9')) {
      ++at;
      continue;
    }
    if (c < 0x80) break;
    const Character wide = firstCharacter(text.substr(at));
    if (!contains(kLetterBounds, wide.value) && !(at > 0 && contains(kDigitBounds, wide.value))) break;
    at += wide.length;
  }
  return at;
}

}  // namespace opc::syntax

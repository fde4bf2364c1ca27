#include "lsp/positions.h"

#include <algorithm>

#include "diagnostics/characters.h"

namespace opc::lsp {
namespace {

// Only a character of four bytes takes a surrogate pair.
uint32_t unitsOf(uint32_t bytes) { return bytes == 4 ? 2 : 1; }

}  // namespace

Positions::Positions(std::string_view text, uint32_t start) : text_(text), starts_{start} {
  for (uint32_t at = start; at < text.size();) {
    const char first = text[at];
    if (static_cast<signed char>(first) > '\r') {  // ASCII, and no line end
      ++at;
      continue;
    }
    const auto bytes = static_cast<uint32_t>(characterSize(text.substr(at)));
    at += bytes;
    if (bytes > 1) wide_.push_back({at, wide_.back().surplus + bytes - unitsOf(bytes)});
    if (first == '\n' || (first == '\r' && !text.substr(at).starts_with('\n'))) starts_.push_back(at);
  }
}

uint32_t Positions::unitsBefore(uint32_t offset) const {
  return offset - std::ranges::upper_bound(wide_, offset, {}, &Wide::offset)[-1].surplus;
}

uint32_t Positions::endOf(size_t line) const {
  if (line + 1 == starts_.size()) return static_cast<uint32_t>(text_.size());
  return starts_[line + 1] - (text_.substr(0, starts_[line + 1]).ends_with("\r\n") ? 2 : 1);
}

Position Positions::positionOf(uint32_t offset) const {
  const auto line =
      static_cast<uint32_t>(std::upper_bound(starts_.begin() + 1, starts_.end(), offset) - starts_.begin() - 1);
  return {line, unitsBefore(std::clamp(offset, starts_[line], endOf(line))) - unitsBefore(starts_[line])};
}

uint32_t Positions::offsetOf(Position position) const {
  if (position.line >= starts_.size()) return static_cast<uint32_t>(text_.size());
  uint32_t at = starts_[position.line];
  for (uint32_t units = 0, end = endOf(position.line); at < end;) {
    const auto bytes = static_cast<uint32_t>(characterSize(text_.substr(at)));
    units += unitsOf(bytes);
    if (units > position.character) break;
    at += bytes;
  }
  return at;
}

}  // namespace opc::lsp

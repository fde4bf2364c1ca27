// Between byte offsets and the protocol's positions, whose lines also end at a lone CR.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace opc::lsp {

// Both start at 0. Characters are UTF-16 code units.
struct Position {
  uint32_t line = 0;
  uint32_t character = 0;
};

// The text must outlive it.
class Positions {
 public:
  // The first line begins at `start`: an editor that loads a file drops its byte order mark.
  explicit Positions(std::string_view text, uint32_t start = 0);

  Position positionOf(uint32_t offset) const;
  // A position past its line is at that line's end, and one past the last line at the text's.
  uint32_t offsetOf(Position position) const;

 private:
  // Up to `offset`, which follows a character that is not ASCII, there are `surplus` more bytes than code units.
  struct Wide {
    uint32_t offset;
    uint32_t surplus;
  };

  uint32_t unitsBefore(uint32_t offset) const;
  uint32_t endOf(size_t line) const;

  std::string_view text_;
  std::vector<uint32_t> starts_;
  std::vector<Wide> wide_ = {{0, 0}};
};

}  // namespace opc::lsp

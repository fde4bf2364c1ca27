#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace opc {

// Both start at 1. A column counts code points: a tab is one, and a byte order mark none.
struct Position {
  uint32_t line;
  uint32_t column;
};

// Finds the lines of a text, which must outlive it.
class Lines {
 public:
  explicit Lines(std::string_view text);

  uint32_t lineOf(uint32_t offset) const;
  Position positionOf(uint32_t offset) const;
  // Without its line end.
  std::string_view text(uint32_t line) const;
  // The first line starts after a byte order mark.
  uint32_t start(uint32_t line) const { return starts_[line - 1]; }

 private:
  // A known column inside a long line, so that finding one never walks far.
  struct Milestone {
    uint32_t offset;
    uint32_t column;
  };

  void addMilestones(uint32_t line);

  std::string_view text_;
  std::vector<uint32_t> starts_;
  std::vector<Milestone> milestones_;
};

}  // namespace opc

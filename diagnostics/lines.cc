#include "diagnostics/lines.h"

#include <algorithm>

#include "diagnostics/characters.h"

namespace opc {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr uint32_t kColumnsPerMilestone = 128;

}  // namespace

Lines::Lines(std::string_view text) : text_(text) {
  starts_.reserve(static_cast<size_t>(std::count(text.begin(), text.end(), '\n')) + 1);
  starts_.push_back(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n', end + 1)) {
    starts_.push_back(static_cast<uint32_t>(end + 1));
  }
  for (uint32_t line = 1; line <= starts_.size(); ++line) addMilestones(line);
}

void Lines::addMilestones(uint32_t line) {
  const std::string_view whole = text(line);
  if (whole.size() <= kColumnsPerMilestone) return;
  uint32_t column = 1;
  for (size_t at = 0; at < whole.size(); at += characterSize(whole.substr(at)), ++column) {
    if (column % kColumnsPerMilestone == 0) milestones_.push_back({start(line) + static_cast<uint32_t>(at), column});
  }
}

uint32_t Lines::lineOf(uint32_t offset) const {
  return static_cast<uint32_t>(std::upper_bound(starts_.begin() + 1, starts_.end(), offset) - starts_.begin());
}

Position Lines::positionOf(uint32_t offset) const {
  const uint32_t line = lineOf(offset);
  offset = std::min(offset, start(line) + static_cast<uint32_t>(text(line).size()));  // CRLF counts as LF does
  Milestone at = {start(line), 1};
  const auto next = std::partition_point(milestones_.begin(), milestones_.end(),
                                         [&](Milestone milestone) { return milestone.offset <= offset; });
  if (next != milestones_.begin() && next[-1].offset > at.offset) at = next[-1];
  for (; at.offset < offset; ++at.column) at.offset += static_cast<uint32_t>(characterSize(text_.substr(at.offset)));
  return {line, at.column};
}

std::string_view Lines::text(uint32_t line) const {
  const size_t end = line < starts_.size() ? starts_[line] - 1 : text_.size();
  std::string_view whole = text_.substr(start(line), end - start(line));
  if (whole.ends_with('\r')) whole.remove_suffix(1);
  return whole;
}

}  // namespace opc

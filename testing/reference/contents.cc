#include "testing/reference/contents.h"

namespace opc::testing::reference {

Estimate Contents::operator[](int64_t offset) const {
  const auto later = history_->changes.lower_bound({offset, seen_});
  const bool isSet = later != history_->changes.begin() && std::prev(later)->first.first == offset;
  return isSet ? std::prev(later)->second : history_->first(offset);
}

void Contents::set(int64_t offset, const Estimate& value) {
  if (seen_ != history_->changes.size()) {
    history_ = std::make_shared<History>(*history_);
    std::erase_if(history_->changes, [&](const auto& change) { return change.first.second >= seen_; });
  }
  history_->changes[{offset, seen_++}] = value;
}

std::vector<int64_t> Contents::changed() const {
  std::vector<int64_t> offsets;
  for (const auto& [when, value] : history_->changes) {
    if (when.second < seen_ && (offsets.empty() || offsets.back() != when.first)) offsets.push_back(when.first);
  }
  return offsets;
}

}  // namespace opc::testing::reference

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "testing/reference/estimate.h"

namespace opc::testing::reference {

// One value of a variable. A copy costs nothing, and so does changing an element of the latest: all values that come
// from one first array share a history of changes, and each knows how much of it to see.
class Contents {
 public:
  using First = std::function<Estimate(int64_t offset)>;

  Contents() = default;
  explicit Contents(First first) : history_(std::make_shared<History>(std::move(first))) {}

  Estimate operator[](int64_t offset) const;
  void set(int64_t offset, const Estimate& value);
  // The offsets that have been set.
  std::vector<int64_t> changed() const;

 private:
  struct History {
    First first;
    std::map<std::pair<int64_t, size_t>, Estimate> changes;  // by offset, and by how many came before
  };

  std::shared_ptr<History> history_;
  size_t seen_ = 0;
};

}  // namespace opc::testing::reference

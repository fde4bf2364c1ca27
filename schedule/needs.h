// Finds the outputs that each buffer and each piece of a plan's work serves.
#pragma once

#include <vector>

#include "ir/ir.h"

namespace opc::schedule {

// A call that wants none of these need not run the kernel at all.
ir::Outputs servedBy(const ir::Kernel& kernel);

// Whether the kernel's outputs serve different ones of its op's.
bool servesSeveral(const ir::Kernel& kernel);

// Its parts are numbered, and the kernel's buffers come first. A part serves all that those which need it serve.
class Needs {
 public:
  explicit Needs(ir::Kernel& kernel);

  // Gives the number of the first.
  size_t add(size_t count);
  size_t always() const { return kernel_.buffers.size(); }
  void link(size_t user, size_t needed) { needed_[user].push_back(needed); }
  // For buffers that the runtime handles as one. The second may be absent.
  void tie(ir::BufferId a, ir::BufferId b);

  // Also sets Buffer::serves.
  void solve();
  // What serves all that the kernel does has ir::kAlways.
  ir::Outputs of(size_t part) const { return (serves_[part] & all_) == all_ ? ir::kAlways : serves_[part]; }

 private:
  ir::Kernel& kernel_;
  ir::Outputs all_;
  std::vector<ir::Outputs> serves_;
  std::vector<std::vector<size_t>> needed_;
};

}  // namespace opc::schedule

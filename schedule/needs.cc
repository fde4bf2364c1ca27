#include "schedule/needs.h"

#include <algorithm>
#include <numeric>

namespace opc::schedule {
namespace {

bool isOutput(const ir::Buffer& buffer) { return buffer.role == ir::Buffer::Role::Output; }

}  // namespace

ir::Outputs servedBy(const ir::Kernel& kernel) {
  ir::Outputs all = std::ranges::none_of(kernel.buffers, isOutput) ? ir::kAlways : 0;
  for (const ir::Buffer& buffer : kernel.buffers) all |= isOutput(buffer) ? buffer.serves : 0;
  return all;
}

bool servesSeveral(const ir::Kernel& kernel) {
  const ir::Outputs all = servedBy(kernel);
  return std::ranges::any_of(kernel.buffers, [&](const ir::Buffer& b) { return isOutput(b) && b.serves != all; });
}

Needs::Needs(ir::Kernel& kernel) : kernel_(kernel), all_(servedBy(kernel)) {
  for (const ir::Buffer& buffer : kernel.buffers) serves_.push_back(buffer.isArgument() ? buffer.serves : 0);
  serves_.push_back(ir::kAlways);
  needed_.resize(serves_.size());
}

size_t Needs::add(size_t count) {
  serves_.resize(serves_.size() + count);
  needed_.resize(serves_.size());
  return serves_.size() - count;
}

void Needs::tie(ir::BufferId a, ir::BufferId b) {
  if (!b) return;
  link(a.index, b.index);
  link(b.index, a.index);
}

void Needs::solve() {
  std::vector<size_t> changed(serves_.size());
  std::iota(changed.begin(), changed.end(), 0);
  while (!changed.empty()) {
    const size_t user = changed.back();
    changed.pop_back();
    for (const size_t part : needed_[user]) {
      if ((serves_[user] & ~serves_[part]) == 0) continue;
      serves_[part] |= serves_[user];
      changed.push_back(part);
    }
  }
  for (uint32_t i = 0; i < kernel_.buffers.size(); ++i) kernel_.buffers[{i}].serves = of(i);
}

}  // namespace opc::schedule

#include <algorithm>
#include <map>
#include <set>

#include "ir/builder.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

using Role = ir::Buffer::Role;

// A narrow output that is not broadcast, as it seldom is, is rounded and stored by the kernel itself.
void storeEitherWay(ir::Builder& build, ir::Stage& stage, size_t position, Sum& sum) {
  Store<ir::Buffer>& buffers = build.kernel().buffers;
  ir::Buffer partial = buffers[sum.output];
  const std::string name = partial.name;
  partial.name += "_part";
  partial.kind = wide(sum.kind);
  sum.wide = buffers.add(std::move(partial));
  sum.flag =
      buffers.add({.role = Role::Input, .name = name + "_is_shared", .kind = Kind::Bool, .argument = buffers.size()});

  ir::Write part = stage.writes[position];
  part.buffer = sum.wide;
  part.guard = build.load(sum.flag, {});
  stage.writes[position].value = build.convert(sum.kind, part.value);
  stage.writes[position].guard = build.negate(part.guard);
  stage.writes.push_back(std::move(part));
}

// The gradient of a gather may add to one element any number of times, so its buffer gets a twin for the rounding
// errors. So does any output of which an element adds to only a part: without one, the runtime goes over all of it for
// every few elements. Returns the twin of each buffer, if it has one.
std::vector<ir::BufferId> compensateScatters(ir::Kernel& kernel, const std::vector<Sum>& sums, bool hasBatch) {
  std::vector<ir::BufferId> twins(kernel.buffers.size());
  const auto addTwin = [&](ir::BufferId id) {
    ir::Buffer twin = kernel.buffers[id];
    if (twins[id.index] || is(twin.kind, kInteger)) return;
    twin.name += "_excess";
    twins[id.index] = kernel.buffers.add(std::move(twin));
  };
  std::set<ir::BufferId> written;
  for (const ir::Stage& stage : kernel.stages) {
    for (const ir::Write& write : stage.writes) {
      const ir::Buffer& buffer = kernel.buffers[write.buffer];
      const auto isIndex = [&](ir::NodeId loop) { return std::ranges::count(write.indices, loop) > 0; };
      const auto extentOf = [&](ir::NodeId loop) { return kernel.nodes[loop].operands[0]; };
      const bool isWhole = write.indices == stage.loops && std::ranges::equal(stage.loops, buffer.shape, {}, extentOf);
      const bool batchMeets = hasBatch && buffer.role == Role::Output && !isWhole;
      written.insert(write.buffer);
      if (write.accumulate && (batchMeets || !std::ranges::all_of(stage.loops, isIndex))) addTwin(write.buffer);
    }
  }
  for (const Sum& sum : sums) {
    const ir::Buffer& buffer = kernel.buffers[sum.output];
    if (buffer.present && !buffer.batched && !buffer.shape.empty() && !written.contains(sum.output))
      addTwin(sum.output);
  }
  for (ir::Stage& stage : kernel.stages) {
    for (ir::Write& write : stage.writes) {
      if (write.accumulate) write.excess = twins[write.buffer.index];
    }
  }
  return twins;
}

}  // namespace

std::vector<Sum> placeSums(ir::Kernel& kernel) {
  ir::Builder build(kernel);
  Store<ir::Buffer>& buffers = kernel.buffers;
  std::vector<Sum> sums;
  const bool hasBatch = std::ranges::any_of(kernel.buffers, [](const ir::Buffer& b) { return b.batched && b.present; });
  std::map<ir::BufferId, size_t> positions;
  for (ir::BufferId id{0}; id.index < buffers.size(); ++id.index) {
    ir::Buffer& buffer = buffers[id];
    if (!std::exchange(buffer.summed, false)) continue;
    positions[id] = sums.size();
    sums.push_back({buffer.kind, id, id, id, id});
    if (!buffer.batched) buffer.kind = wide(buffer.kind);
  }
  for (ir::Stage& stage : kernel.stages) {
    for (size_t i = 0, count = stage.writes.size(); i < count; ++i) {
      const ir::BufferId id = stage.writes[i].buffer;
      if (!positions.contains(id)) continue;
      // With a place for each batch element's share of a scalar, vectors can still run across the batch.
      if (hasBatch && buffers[id].shape.empty()) buffers[id].batched = true;
      if (!buffers[id].batched) continue;
      stage.writes[i].accumulate = false;
      if (is(buffers[id].kind, kNarrow)) storeEitherWay(build, stage, i, sums[positions[id]]);
    }
  }
  const std::vector<ir::BufferId> twins = compensateScatters(kernel, sums, hasBatch);
  for (Sum& sum : sums) {
    if (twins[sum.output.index]) sum.excess = twins[sum.output.index];
  }
  return sums;
}

}  // namespace opc::schedule::cpu

#include "codegen/kernel/sums.h"

#include <algorithm>

#include "ir/builder.h"

namespace opc::codegen {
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

}  // namespace

bool hasSums(const ir::Kernel& kernel) { return std::ranges::any_of(kernel.buffers, &ir::Buffer::summed); }

SummedKernel withSums(const ir::Kernel& kernel) {
  SummedKernel result{kernel};
  ir::Builder build(result.kernel);
  Store<ir::Buffer>& buffers = result.kernel.buffers;
  const bool hasBatch = std::ranges::any_of(kernel.buffers, [](const ir::Buffer& b) { return b.batched && b.present; });
  std::vector<size_t> positions(buffers.size());
  for (ir::BufferId id{0}; id.index < buffers.size(); ++id.index) {
    ir::Buffer& buffer = buffers[id];
    if (!std::exchange(buffer.summed, false)) continue;
    positions[id.index] = result.sums.size();
    result.sums.push_back({buffer.kind, id, id, id});
    if (!buffer.batched) buffer.kind = wide(buffer.kind);
  }
  for (ir::Stage& stage : result.kernel.stages) {
    for (size_t i = 0, count = stage.writes.size(); i < count; ++i) {
      const ir::BufferId id = stage.writes[i].buffer;
      if (!kernel.buffers[id].summed) continue;
      // With a place for each batch element's share of a scalar, vectors can still run across the batch.
      if (hasBatch && buffers[id].shape.empty()) buffers[id].batched = true;
      if (!buffers[id].batched) continue;
      stage.writes[i].accumulate = false;
      if (is(buffers[id].kind, kNarrow)) storeEitherWay(build, stage, i, result.sums[positions[id.index]]);
    }
  }
  return result;
}

}  // namespace opc::codegen

#include <algorithm>

#include "ir/builder.h"
#include "ir/walk.h"
#include "schedule/passes.h"

namespace opc::schedule {
namespace {

using ir::NodeId;
using Role = ir::Buffer::Role;

void takeSnapshots(ir::Kernel& kernel) {
  ir::Builder build(kernel);
  std::vector<ir::Stage> copies;
  for (ir::BufferId id{0}; id.index < kernel.buffers.size(); ++id.index) {
    const ir::Buffer& buffer = kernel.buffers[id];
    if (buffer.role != Role::Snapshot) continue;
    // A tensor of 10^12 empty rows must take no time.
    std::vector<NodeId> loops = buffer.shape;
    for (size_t d = 1; d < loops.size(); ++d)
      loops[0] = build.select(build.applyWith(Operator::Gt, loops[d], 0), loops[0], build.integer(0));
    for (uint32_t d = 0; d < loops.size(); ++d) loops[d] = build.index(loops[d], d + 1);
    copies.push_back({.loops = loops, .writes = {{id, loops, build.load({buffer.argument}, loops, true)}}});
  }
  for (ir::Stage& stage : kernel.stages) stage.launch += copies.empty() ? 0 : 1;
  kernel.stages.insert(kernel.stages.begin(), copies.begin(), copies.end());
}

}  // namespace

bool hasBatch(const ir::Kernel& kernel) {
  return std::ranges::any_of(kernel.buffers, [](const ir::Buffer& b) { return b.batched && b.role == Role::Input; });
}

std::vector<NodeId> loopOverBatch(ir::Kernel& kernel, bool byRuns) {
  std::vector<NodeId> moved;
  NodeId batch;
  const auto addSubscript = [&](ir::BufferId buffer, std::vector<NodeId>& indices) {
    if (buffer && kernel.buffers[buffer].batched) indices.insert(indices.begin(), batch);
  };
  const auto addBatch = [&] {
    const NodeId count =
        kernel.nodes.add({.form = ir::Form::Size, .kind = Kind::Int64, .number = ir::kBatchCount, .name = "batch"});
    batch = kernel.nodes.add({.form = ir::Form::Index, .kind = Kind::Int64, .operands = {count}, .name = "element"});
  };
  ir::rewrite(kernel, [&](NodeId, ir::Node node, std::span<const NodeId>) {
    if (!batch) addBatch();
    if (node.form == ir::Form::Position && !byRuns) return moved.emplace_back(batch);
    if (node.form == ir::Form::Position) node.operands = {batch};
    if (node.form == ir::Form::Index) ++node.number;
    addSubscript(node.buffer, node.operands);
    return moved.emplace_back(kernel.nodes.add(std::move(node)));
  });
  if (!batch) addBatch();
  kernel.batch = batch;
  if (kernel.stages.empty()) kernel.stages.emplace_back();  // so that there is a launch
  for (ir::Stage& stage : kernel.stages) {
    for (ir::Write& write : stage.writes) addSubscript(write.buffer, write.indices);
    if (!fillsTable(kernel, stage)) stage.loops.insert(stage.loops.begin(), batch);
  }
  takeSnapshots(kernel);
  return moved;
}

std::vector<std::span<const ir::Stage>> launchesOf(const ir::Kernel& kernel) {
  std::vector<std::span<const ir::Stage>> launches;
  for (auto first = kernel.stages.begin(); first != kernel.stages.end(); first += std::ssize(launches.back())) {
    const auto isLater = [&](const ir::Stage& stage) { return stage.launch != first->launch; };
    launches.emplace_back(first, std::find_if(first, kernel.stages.end(), isLater));
  }
  return launches;
}

}  // namespace opc::schedule

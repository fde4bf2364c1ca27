#include "schedule/cuda/tapes.h"

#include <map>
#include <optional>

#include "ir/builder.h"
#include "ir/tapes.h"
#include "ir/walk.h"

namespace opc::schedule::cuda {

using ir::BufferId;
using ir::NodeId;

std::set<BufferId> shareTapes(Signature& signature, ir::Kernel& kernel) {
  const auto loops = static_cast<uint32_t>(ir::measuredLoops(kernel, signature));
  if (loops == 0) return {};
  const auto firstSize = static_cast<uint32_t>(signature.sizeNames.size());
  const auto firstCount = static_cast<uint32_t>(signature.inputs.size() + signature.outputs.size());
  signature = ir::withMeasures(signature, kernel);
  for (uint32_t i = 0; i < loops; ++i) signature.sizeNames.push_back("all_tape_rows" + std::to_string(i));

  std::map<BufferId, uint32_t> loopOf;  // by tape
  for (BufferId id{0}; id.index < kernel.buffers.size(); ++id.index) {
    const ir::Buffer& buffer = kernel.buffers[id];
    if (buffer.isArgument() || buffer.shape.empty()) continue;
    const ir::Node& rows = kernel.nodes[buffer.shape[0]];
    if (rows.form == ir::Form::Size && rows.number - firstSize < loops) loopOf[id] = rows.number - firstSize;
  }

  std::optional<ir::Builder> build;
  const auto shift = [&](BufferId buffer, std::vector<NodeId>& indices) {
    if (!loopOf.contains(buffer) || !kernel.buffers[{firstCount}].batched) return;
    // The run that counts has no rows, and nothing to load.
    const NodeId rows = build->add({.form = ir::Form::Size, .kind = Kind::Int64, .number = firstSize + loopOf[buffer]});
    const NodeId place = build->select(build->applyWith(Operator::Gt, rows, 0), build->integer(1), build->integer(-1));
    const NodeId first = build->load({firstCount + loopOf[buffer]}, {place});
    indices[0] = build->apply(Operator::Add, {indices[0], first});
  };
  ir::rewrite(kernel, [&](NodeId, ir::Node node, std::span<const NodeId>) {
    if (!build) build.emplace(kernel);
    shift(node.buffer, node.operands);
    return build->add(std::move(node));
  });
  for (ir::Stage& stage : kernel.stages) {
    for (ir::Write& write : stage.writes) {
      shift(write.buffer, write.indices);
      if (write.buffer.index - firstCount < loops) write.indices = {build->integer(0)};
    }
  }
  for (uint32_t i = 0; i < loops; ++i) kernel.buffers[{firstCount + i}].shape = {build->integer(2)};
  std::set<BufferId> tapes;
  for (const auto [id, loop] : loopOf) {
    kernel.buffers[id].shape[0] =
        build->add({.form = ir::Form::Size, .kind = Kind::Int64, .number = firstSize + loops + loop});
    tapes.insert(id);
  }
  return tapes;
}

}  // namespace opc::schedule::cuda

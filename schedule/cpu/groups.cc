// A tile can reuse what the batch shares only if it sees many batch elements at once. So this pass makes a kernel whose
// batch element is a group of the old ones: each stage loops over the group, and each batched buffer has it as its
// first dimension.
#include <algorithm>

#include "ir/dependence.h"
#include "ir/walk.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

using ir::Form;
using ir::NodeId;

// Whether the elements can take each stage together.
bool staysInStep(const ir::Kernel& kernel) {
  ir::Dependence dependence(kernel);
  const auto isFixed = [&](NodeId step) { return dependence.isUniform(kernel.nodes[step].operands[0]); };
  return std::ranges::all_of(
      kernel.stages, [&](const ir::Stage& stage) { return !stage.stop && std::ranges::all_of(stage.steps, isFixed); });
}

}  // namespace

bool groupBatch(ir::Kernel& kernel) {
  if (!hasBatch(kernel) || !staysInStep(kernel)) return false;
  std::vector<bool> grouped;
  for (const ir::Buffer& buffer : kernel.buffers) grouped.push_back(buffer.batched);
  for (const ir::Stage& stage : kernel.stages) {
    for (const ir::Write& write : stage.writes) {
      if (write.spare) grouped[write.spare.index] = false;
    }
  }
  NodeId length;
  NodeId member;
  ir::rewrite(kernel, [&](NodeId, ir::Node node, std::span<const NodeId>) {
    if (!member) {
      length = kernel.nodes.add({.form = Form::Size, .kind = Kind::Int64, .number = kGroupLength, .name = "group"});
      member = kernel.nodes.add({.form = Form::Index, .kind = Kind::Int64, .operands = {length}, .name = "member"});
    }
    if (node.form == Form::Index) ++node.number;
    if (node.buffer && grouped[node.buffer.index]) node.operands.insert(node.operands.begin(), member);
    const NodeId id = kernel.nodes.add(std::move(node));
    if (kernel.nodes[id].form != Form::Position) return id;
    return kernel.nodes.add({.form = Form::Apply, .kind = Kind::Int64, .op = Operator::Add, .operands = {id, member}});
  });
  for (ir::BufferId id{0}; id.index < grouped.size(); ++id.index) {
    if (grouped[id.index]) kernel.buffers[id].shape.insert(kernel.buffers[id].shape.begin(), length);
  }
  for (ir::Stage& stage : kernel.stages) {
    for (ir::Write& write : stage.writes) {
      if (grouped[write.buffer.index]) write.indices.insert(write.indices.begin(), member);
    }
    if (!fillsTable(kernel, stage)) stage.loops.insert(stage.loops.begin(), member);
  }
  return true;
}

}  // namespace opc::schedule::cpu

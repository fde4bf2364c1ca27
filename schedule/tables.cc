#include <algorithm>

#include "ir/costs.h"
#include "ir/walk.h"
#include "schedule/passes.h"

namespace opc::schedule {
namespace {

using ir::NodeId;
using Role = ir::Buffer::Role;

// A Temporary is a table if one plain Write fills it from what all batch elements share.
void markBatchedTemporaries(ir::Kernel& kernel) {
  const Usage usage(kernel, kernel.stages);  // to which every Temporary is still a table
  for (ir::BufferId id{0}; id.index < kernel.buffers.size(); ++id.index) {
    if (kernel.buffers[id].role == Role::Temporary) kernel.buffers[id].batched = true;
  }
  std::vector<bool> shared(kernel.nodes.size());
  const auto isShared = [&](NodeId id) -> bool { return shared[id.index]; };
  const auto isTable = [&](ir::BufferId id) {
    if (!usage.of(id).written || usage.of(id).changes) return false;
    const ir::Stage& stage = kernel.stages[usage.of(id).ready - 1];
    const ir::Write& write = stage.writes.front();
    return stage.checks.empty() && stage.steps.empty() && stage.writes.size() == 1 && !write.guard &&
           isShared(write.value) && std::ranges::all_of(write.indices, isShared) &&
           std::ranges::all_of(stage.loops, [&](NodeId index) { return isShared(index) && usage.isSafeAhead(index); });
  };
  std::vector<bool> decided(kernel.buffers.size());
  for (NodeId id{0}; id.index < kernel.nodes.size(); ++id.index) {
    const ir::BufferId read = kernel.nodes[id].buffer;
    if (read && kernel.buffers[read].role == Role::Temporary && usage.of(id).uses > 0 && !decided[read.index]) {
      kernel.buffers[read].batched = !isTable(read);
      decided[read.index] = true;
    }
    shared[id.index] = !usage.of(id).perElement && !(read && kernel.buffers[read].batched) &&
                       std::ranges::all_of(kernel.nodes[id].operands, isShared);
  }
}

// The costly shared rows that a batch element reads. One that only other such rows use is computed along with those.
// By node, the Index of its row.
std::vector<NodeId> chooseRows(const Usage& usage) {
  const uint32_t count = usage.kernel().nodes.size();
  std::vector<int> costs(count);
  std::vector<NodeId> rows(count);
  for (NodeId id{0}; id.index < count; ++id.index) {
    const ir::Node& node = usage.node(id);
    const ir::IndexSet& free = usage.freeIndexes(id);
    if (usage.of(id).perElement) {
      for (const NodeId operand : node.operands) {
        const bool costly = costs[operand.index] == cost::kWorthATable && usage.node(operand).form != ir::Form::Index;
        if (usage.of(id).uses > 0 && costly) rows[operand.index] = usage.freeIndexes(operand).front();
      }
    } else if (free.size() == 1 && usage.isSafeAhead(free.front()) && usage.of(id).ready == 0) {
      // Integers count nothing, so that indices stay in sight of the loads that follow them.
      int cost = is(node.kind, kFloat | kComplex) ? cost::of(node) : 0;
      if (node.form == ir::Form::Reduce) cost = cost::kWorthATable;
      for (const NodeId operand : node.operands) cost += costs[operand.index];
      costs[id.index] = std::min(cost, cost::kWorthATable);
    }
  }
  return rows;
}

}  // namespace

void distrust(const ir::Kernel& kernel, ir::Node& node) {
  if (node.form != ir::Form::Load) return;
  const auto spans = [&](NodeId index, NodeId size) {
    return kernel.nodes[index].form == ir::Form::Index && kernel.nodes[index].operands[0] == size;
  };
  node.proven = node.proven && std::ranges::equal(node.operands, kernel.buffers[node.buffer].shape, spans);
}

bool fillsTable(const ir::Kernel& kernel, const ir::Stage& stage) {
  return std::ranges::any_of(stage.writes, [&](const ir::Write& write) {
    return kernel.buffers[write.buffer].role == Role::Temporary && !kernel.buffers[write.buffer].batched;
  });
}

void makeTables(ir::Kernel& kernel) {
  markBatchedTemporaries(kernel);
  if (!hasBatch(kernel)) return;
  const Usage usage(kernel, kernel.stages);
  const std::vector<NodeId> rows = chooseRows(usage);
  ir::Reach reach(kernel);
  for (NodeId row{0}; row.index < rows.size(); ++row.index) {
    if (!rows[row.index]) continue;
    reach.from(row, [&](NodeId id) {
      if (!usage.freeIndexes(id).empty()) distrust(kernel, kernel.nodes[id]);
    });
  }
  std::vector<ir::Stage> stages;
  std::vector<ir::Buffer> tables;
  ir::rewrite(kernel, [&](NodeId old, ir::Node node, std::span<const NodeId> moved) {
    const NodeId value = kernel.nodes.add(node);
    if (!rows[old.index]) return value;
    const NodeId index = moved[rows[old.index].index];
    const ir::BufferId table{kernel.buffers.size() + static_cast<uint32_t>(tables.size())};
    tables.push_back({Role::Temporary, node.name.empty() ? "table" : node.name, node.kind});
    tables.back().shape = kernel.nodes[index].operands;
    stages.push_back({.loops = {index}, .writes = {{table, {index}, value, {}, false, node.line}}});
    return kernel.nodes.add(
        {.form = ir::Form::Load, .kind = node.kind, .proven = true, .buffer = table, .operands = {index}});
  });
  for (ir::Buffer& table : tables) kernel.buffers.add(std::move(table));
  kernel.stages.insert(kernel.stages.begin(), stages.begin(), stages.end());
}

}  // namespace opc::schedule

#include "lower/workspace.h"

#include <algorithm>

#include "support/limits.h"

namespace opc::lower {

using ir::NodeId;

NodeId Workspace::loop(NodeId extent, uint32_t depth) {
  return build.index(bounds.isNotNegative(extent) ? extent : build.applyWith(Operator::Max, extent, 0), depth);
}

std::vector<NodeId> Workspace::nest(ir::IndexSet indexes) const {
  std::stable_sort(indexes.begin(), indexes.end(),
                   [&](NodeId a, NodeId b) { return build[a].number < build[b].number; });
  return indexes;
}

uint32_t Workspace::depthWithin(const std::vector<NodeId>& nodes) {
  uint32_t depth = 0;
  for (NodeId node : nodes) {
    for (NodeId index : dependence.freeIndexes(node)) depth = std::max(depth, build[index].number + 1);
  }
  return depth;
}

ir::BufferId Workspace::addTemporary(std::string name, Kind kind, const std::vector<NodeId>& loops, uint32_t step) {
  ir::Buffer buffer{.role = ir::Buffer::Role::Temporary, .name = std::move(name), .kind = kind, .step = step};
  for (NodeId index : loops) {
    const NodeId extent = build[index].operands[0];
    buffer.shape.push_back(limits.contains(extent) ? limits.at(extent) : extent);
  }
  return kernel.buffers.add(std::move(buffer));
}

std::vector<NodeId> Workspace::withinFilled(const std::vector<NodeId>& loops, std::vector<NodeId> indices) {
  ir::Copier renamer = copier();
  renamer.replace = [&](NodeId id, const ir::Renaming&) { return dependence.freeIndexes(id).empty() ? id : NodeId{}; };
  ir::Renaming outer;  // an extent may depend on the loops around it
  for (size_t d = 0; d < loops.size(); ++d) {
    NodeId extent = build[loops[d]].operands[0];
    const bool isCut = limits.contains(extent);
    if (isCut) extent = renamer.copy(extent, outer);
    outer.emplace_back(loops[d], indices[d]);
    if (!isCut || bounds.isInRange(indices[d], extent, indices[d])) continue;
    indices[d] = build.select(build.apply(Operator::Lt, {indices[d], extent}), indices[d], build.integer(-1));
  }
  return indices;
}

NodeId Workspace::inRange(ir::BufferId buffer, const std::vector<NodeId>& indices) {
  NodeId condition = build.boolean(true);
  for (size_t d = 0; d < indices.size(); ++d) {
    const NodeId size = kernel.buffers[buffer].shape[d];
    if (bounds.isInRange(indices[d], size, indices[d])) continue;
    condition = build.both(condition, build.applyWith(Operator::Ge, indices[d], 0));
    condition = build.both(condition, build.apply(Operator::Lt, {indices[d], size}));
  }
  return condition;
}

NodeId Workspace::serialLoop(NodeId extent, const std::vector<NodeId>& steps) {
  ir::Copier freezer = copier();
  freezer.replace = [&](NodeId id, const ir::Renaming&) {
    const ir::Node node = build[id];
    if (node.form == ir::Form::Step) return id;
    const bool changes = node.form == ir::Form::Reduce
                             ? dependence.readsVariable(id) || (!inPlace.empty() && dependence.readsMemory(id))
                             : node.form == ir::Form::Load && (node.version != 0 || inPlace.contains(node.buffer));
    if (!changes || !dependence.freeIndexes(id).empty()) return NodeId{};
    const ir::BufferId copy = addTemporary("extent", node.kind, {}, innermost(steps));
    kernel.stages.push_back({.writes = {{copy, {}, id, {}, false, node.line}}, .steps = steps});
    return build.load(copy, {});
  };
  extent = freezer.copy(extent, {});
  if (!bounds.isNotNegative(extent)) extent = build.applyWith(Operator::Max, extent, 0);
  return build.add({.form = ir::Form::Step, .kind = Kind::Int64, .number = ++serialLoops, .operands = {extent}});
}

NodeId Workspace::loadVariable(ir::BufferId buffer, std::vector<NodeId> indices, uint32_t version, uint32_t step) {
  return build.add({.form = ir::Form::Load,
                    .kind = kernel.buffers[buffer].kind,
                    .proven = indices.empty(),
                    .number = step,
                    .version = version,
                    .buffer = buffer,
                    .operands = std::move(indices)});
}

void Workspace::limitSize() const {
  // One operation takes several nodes with its checks, and a cheap one is copied to each place that reads it.
  constexpr size_t kNodesPerOperation = 8;
  if (kernel.nodes.size() > kNodesPerOperation * Limits::kOperations) throw TooManyOperations{};
}

}  // namespace opc::lower

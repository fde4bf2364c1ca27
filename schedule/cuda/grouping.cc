#include "schedule/cuda/passes.h"

namespace opc::schedule::cuda {

using ir::NodeId;

Grouping::Grouping(Draft& draft, Stages& stages, std::span<const NodeId> loops, std::vector<Digit> key, NodeId counts,
                   bool byElement, NodeId across)
    : draft_(draft), key_(std::move(key)), boxes_(1) {
  ir::Builder& build = draft.build;
  for (const NodeId loop : loops) {
    if (draft.isKnown(draft.extentOf(loop))) {
      boxes_.back().loops.push_back(loop);
      boxes_.back().extents.push_back(draft.extentOf(loop));
    } else {
      expand(stages, loop, static_cast<bool>(across));
    }
  }
  NodeId number = build.integer(0);
  NodeId limit = build.integer(1);
  for (const auto [subscript, size] : key_) {
    counts = build.both(counts, draft.inRange(subscript, size));
    number = build.apply(Operator::Add, {build.apply(Operator::Mul, {number, size}), subscript});
    limit = build.apply(Operator::Mul, {limit, size});
  }
  number = build.select(counts, number, limit);
  const ir::BufferId keys = fillBox(stages, "keys", number, across);
  const NodeId groupCount = build.apply(Operator::Min, {count(), limit});
  order_ = draft.addTemporary("order", Kind::Int64, {count()});
  groups_ = draft.addTemporary("groups", Kind::Int64, {groupCount, build.integer(3)});
  draft.sorts[keys] = {limit, order_, groups_, byElement};
  group_ = build.index(groupCount, 0);
  build.label(group_, "group", 0);
  build.label(length(), "length", 0);
}

// A buffer with the value for each iteration of the last box, which is now complete. Given `across`, of a strip of it.
ir::BufferId Grouping::fillBox(Stages& stages, std::string name, NodeId value, NodeId across) {
  Box& box = boxes_.back();
  box.count = draft_.build.integer(1);
  for (const NodeId extent : box.extents) box.count = draft_.build.apply(Operator::Mul, {box.count, extent});
  if (across) return fillStrip(stages, std::move(name), value, across);
  const ir::BufferId buffer = draft_.addTemporary(std::move(name), Kind::Int64, box.extents);
  const std::vector<NodeId> loops = draft_.loopsOver(box.extents);
  stages.push_back({.loops = loops, .writes = {{buffer, loops, draft_.copier().copy(value, valuesAt(loops))}}});
  return buffer;
}

ir::BufferId Grouping::fillStrip(Stages& stages, std::string name, NodeId value, NodeId across) {
  Box& box = boxes_.back();
  Strips& strips = draft_.sortStrips.emplace_back(
      Strips{.start = draft_.sizeCount, .length = draft_.sizeCount + 1, .total = box.count, .across = {across}});
  if (box.expansion.inStrips) strips.expansion = box.expansion;
  box.first = draft_.addSize("first_entry");
  box.count = draft_.addSize("entries_in_strip");
  first_ = first_ ? draft_.build.apply(Operator::Add, {first_, box.first}) : box.first;
  const ir::BufferId buffer = draft_.addTemporary(std::move(name), Kind::Int64, {box.count});
  const NodeId entry = draft_.build.index(box.count, 0);
  value = draft_.copier().copy(value, valuesAt(coordinatesOf(box, entry)));
  stages.push_back({.loops = {entry}, .writes = {{buffer, {entry}, value}}});
  return buffer;
}

// Only the GPU knows the loop's extents. They are added up, and the host waits for the total, which starts a new box.
void Grouping::expand(Stages& stages, NodeId loop, bool inStrips) {
  const ir::BufferId lengths =
      fillBox(stages, "lengths", draft_.extentOf(loop), inStrips ? draft_.build.integer(1) : NodeId{});
  Expansion expansion{.size = draft_.sizeCount, .inStrips = inStrips};
  const NodeId total = draft_.addSize("entries");
  expansion.starts = draft_.addTemporary("starts", Kind::Int64, {draft_.build.applyWith(Operator::Add, count(), 1)});
  expansion.owners = draft_.addTemporary("owners", Kind::Int64, {total});
  draft_.expansions[lengths] = expansion;
  boxes_.push_back({{loop}, {total}, expansion});
}

std::vector<NodeId> Grouping::coordinatesOf(const Box& box, NodeId iteration) const {
  return draft_.digitsOf(box.first ? draft_.build.apply(Operator::Add, {iteration, box.first}) : iteration,
                         box.extents);
}

// The loops' values at these coordinates of the last box.
ir::Renaming Grouping::valuesAt(std::vector<NodeId> coordinates) const {
  ir::Builder& build = draft_.build;
  ir::Renaming renaming;
  for (size_t at = boxes_.size(); at-- > 0;) {
    const Box& box = boxes_[at];
    NodeId owner;
    if (at > 0) {
      const NodeId first = box.first ? draft_.digitsOf(box.first, box.extents)[0] : build.integer(0);
      owner = build.load(box.expansion.owners, {build.apply(Operator::Sub, {coordinates[0], first})}, true);
      coordinates[0] = build.apply(Operator::Sub, {coordinates[0], build.load(box.expansion.starts, {owner}, true)});
    }
    for (size_t i = 0; i < box.loops.size(); ++i) renaming.emplace_back(box.loops[i], coordinates[i]);
    if (owner) coordinates = coordinatesOf(boxes_[at - 1], owner);
  }
  return renaming;
}

NodeId Grouping::field(GroupField number) const {
  return draft_.build.load(groups_, {group_, draft_.build.integer(number)}, true);
}

std::vector<NodeId> Grouping::subscripts() const {
  std::vector<NodeId> sizes;
  sizes.reserve(key_.size());
  for (const Digit& digit : key_) sizes.push_back(digit.size);
  return draft_.digitsOf(field(kKey), sizes);
}

ir::Renaming Grouping::iteration(NodeId position) const {
  return valuesAt(coordinatesOf(boxes_.back(), draft_.build.load(order_, {position})));
}

NodeId Grouping::haveOneKey(NodeId first, NodeId last) const {
  ir::Copier copier = draft_.copier();
  NodeId same = draft_.build.boolean(true);
  for (const Digit& digit : key_) {
    same = draft_.build.both(same, draft_.build.apply(Operator::Eq, {copier.copy(digit.subscript, iteration(first)),
                                                                     copier.copy(digit.subscript, iteration(last))}));
  }
  return same;
}

}  // namespace opc::schedule::cuda

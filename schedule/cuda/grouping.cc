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
      expand(stages, loop);
    }
  }
  NodeId number = build.integer(0);
  NodeId limit = build.integer(1);
  for (const auto [subscript, size] : key_) {
    counts = build.both(counts, draft.inRange(subscript, size));
    number = build.apply(Operator::Add, {build.apply(Operator::Mul, {number, size}), subscript});
    limit = build.apply(Operator::Mul, {limit, size});
  }
  count_ = sizeOf(boxes_.back());
  number = build.select(counts, number, limit);
  const ir::BufferId keys = across ? fillStrip(stages, number, across) : fillBox(stages, "keys", number);
  const NodeId groupCount = build.apply(Operator::Min, {count_, limit});
  order_ = draft.addTemporary("order", Kind::Int64, {count_});
  groups_ = draft.addTemporary("groups", Kind::Int64, {groupCount, build.integer(3)});
  draft.sorts[keys] = {limit, order_, groups_, byElement};
  group_ = build.index(groupCount, 0);
  build.label(group_, "group", 0);
  build.label(length(), "length", 0);
}

NodeId Grouping::sizeOf(const Box& box) const {
  NodeId size = draft_.build.integer(1);
  for (const NodeId extent : box.extents) size = draft_.build.apply(Operator::Mul, {size, extent});
  return size;
}

// A buffer with the value for each entry of the last box.
ir::BufferId Grouping::fillBox(Stages& stages, std::string name, NodeId value) {
  const ir::BufferId buffer = draft_.addTemporary(std::move(name), Kind::Int64, boxes_.back().extents);
  const std::vector<NodeId> loops = draft_.loopsOver(boxes_.back().extents);
  stages.push_back({.loops = loops, .writes = {{buffer, loops, draft_.copier().copy(value, valuesAt(loops))}}});
  return buffer;
}

// Likewise for the keys of a strip of the entries.
ir::BufferId Grouping::fillStrip(Stages& stages, NodeId key, NodeId across) {
  Strips& strips = draft_.sortStrips.emplace_back(
      Strips{.start = draft_.sizeCount, .length = draft_.sizeCount + 1, .total = count_, .across = {across}});
  first_ = draft_.addSize("first_entry");
  count_ = draft_.addSize("entries_in_strip");
  for (auto& [lengths, expansion] : draft_.expansions) {
    if (expansion.owners != boxes_.back().expansion.owners) continue;
    expansion.inStrips = true;
    strips.expansion = expansion;
  }
  const ir::BufferId keys = draft_.addTemporary("keys", Kind::Int64, {count_});
  const NodeId entry = draft_.build.index(count_, 0);
  const NodeId number = draft_.build.apply(Operator::Add, {entry, first_});
  key = draft_.copier().copy(key, valuesAt(draft_.digitsOf(number, boxes_.back().extents)));
  stages.push_back({.loops = {entry}, .writes = {{keys, {entry}, key}}});
  return keys;
}

// Only the GPU knows the loop's extents. They are added up, and the host waits for the total, which starts a new box.
void Grouping::expand(Stages& stages, NodeId loop) {
  const ir::BufferId lengths = fillBox(stages, "lengths", draft_.extentOf(loop));
  Expansion expansion{.size = draft_.sizeCount};
  const NodeId total = draft_.addSize("entries");
  expansion.starts =
      draft_.addTemporary("starts", Kind::Int64, {draft_.build.applyWith(Operator::Add, sizeOf(boxes_.back()), 1)});
  expansion.owners = draft_.addTemporary("owners", Kind::Int64, {total});
  draft_.expansions[lengths] = expansion;
  boxes_.push_back({{loop}, {total}, expansion});
}

// The loops' values at these coordinates of the last box.
ir::Renaming Grouping::valuesAt(std::vector<NodeId> coordinates) const {
  ir::Builder& build = draft_.build;
  ir::Renaming renaming;
  for (size_t at = boxes_.size(); at-- > 0;) {
    const Box& box = boxes_[at];
    NodeId owner;
    if (at > 0) {
      const bool isStrip = first_ && at + 1 == boxes_.size();
      const NodeId first = isStrip ? draft_.digitsOf(first_, box.extents)[0] : build.integer(0);
      owner = build.load(box.expansion.owners, {build.apply(Operator::Sub, {coordinates[0], first})}, true);
    }
    if (owner)
      coordinates[0] = build.apply(Operator::Sub, {coordinates[0], build.load(box.expansion.starts, {owner}, true)});
    for (size_t i = 0; i < box.loops.size(); ++i) renaming.emplace_back(box.loops[i], coordinates[i]);
    if (owner) coordinates = draft_.digitsOf(owner, boxes_[at - 1].extents);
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
  NodeId number = draft_.build.load(order_, {position});
  if (first_) number = draft_.build.apply(Operator::Add, {number, first_});
  return valuesAt(draft_.digitsOf(number, boxes_.back().extents));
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

#include "ir/dependence.h"

#include <algorithm>
#include <iterator>

namespace opc::ir {

IndexSet unite(const IndexSet& a, const IndexSet& b) {
  IndexSet both;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
  return both;
}

IndexSet subtract(const IndexSet& a, const IndexSet& b) {
  IndexSet rest;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(rest));
  return rest;
}

bool contains(const IndexSet& set, NodeId index) { return std::binary_search(set.begin(), set.end(), index); }

const Dependence::Entry& Dependence::of(NodeId node) {
  while (entries_.size() <= node.index) {
    const NodeId id{static_cast<uint32_t>(entries_.size())};
    const Node& next = kernel_.nodes[id];
    Entry entry;
    for (NodeId operand : next.operands) {
      const Entry& other = entries_[operand.index];
      if (!other.free.empty() && other.free != entry.free) entry.free = unite(entry.free, other.free);
      entry.uniform = entry.uniform && other.uniform;
      entry.readsMemory = entry.readsMemory || other.readsMemory;
      entry.readsVariable = entry.readsVariable || other.readsVariable;
      entry.step = std::max(entry.step, other.step);
    }
    if (next.form == Form::Index) {
      entry.free.push_back(id);
      entry.uniform = false;
    } else if (next.form == Form::Table || next.form == Form::Position) {
      entry.uniform = false;
    } else if (next.form == Form::Step) {
      entry.uniform = entry.readsVariable = false;
      entry.step = next.number;
    } else if (next.form == Form::Reduce) {
      for (size_t i = 2; i < next.operands.size(); ++i) std::erase(entry.free, next.operands[i]);
    } else if (next.form == Form::Load) {
      const Buffer& buffer = kernel_.buffers[next.buffer];
      const bool argument = buffer.role == Buffer::Role::Input || buffer.role == Buffer::Role::Snapshot;
      entry.uniform = argument && !buffer.batched && next.operands.empty();
      entry.readsMemory = true;
      entry.readsVariable = entry.readsVariable || next.version != 0;
      entry.step = std::max({entry.step, next.number, buffer.step});
    }
    entries_.push_back(std::move(entry));
  }
  return entries_[node.index];
}

}  // namespace opc::ir

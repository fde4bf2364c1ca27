// `counts[id] = counts[id] + 1` accumulates over the batch: where a part of a shared `ref` is set from that same part,
// the updates read it as the earlier ones have left it. Every other read sees the `ref` as it was at the call.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "lower/passes.h"
#include "lower/rewrite.h"

namespace opc::lower {
namespace {

using ir::NodeId;
using Role = ir::Buffer::Role;

// By term: whether an update uses it.
std::vector<bool> usedByUpdates(const Graph& graph) {
  std::vector<bool> used(graph.terms.size());
  const auto use = [&](TermId id) {
    if (id) used[id.index] = true;
  };
  for (const Graph::Update& update : graph.updates) forEachTermOfUpdate(update, use);
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    if (used[at]) std::ranges::for_each(graph.terms[{at}].operands, use);
  }
  return used;
}

// A buffer and the leading indices that pick a part of it.
using Part = std::pair<ir::BufferId, std::vector<NodeId>>;

class Accumulation {
 public:
  explicit Accumulation(const ir::Kernel& kernel) : kernel_(kernel) {
    for (const ir::Stage& stage : kernel_.stages) {
      for (const ir::Write& write : stage.writes) {
        if (kernel_.buffers[write.buffer].role == Role::Temporary) fillers_[write.buffer] = write.value;
      }
    }
  }

  RunningLoads run() && {
    for (NodeId id{0}; id.index < kernel_.nodes.size(); ++id.index) {
      const ir::Node& load = kernel_.nodes[id];
      for (auto end = load.operands.begin(); load.running && end != load.operands.end();) {
        loads_[{load.buffer, {load.operands.begin(), ++end}}].insert(id);
      }
    }
    if (loads_.empty()) return {};
    for (uint32_t position = 0; position < kernel_.stages.size(); ++position) visit(position);
    return std::move(running_);
  }

 private:
  // A part of a `ref` is written by a stage of its own.
  void visit(uint32_t position) {
    const ir::Stage& stage = kernel_.stages[position];
    if (stage.writes.size() != 1) return;
    const ir::Write& write = stage.writes.front();
    const uint32_t earlier = updates_[write.buffer]++;
    if (kernel_.buffers[write.buffer].role != Role::Input) return;
    const auto found =
        loads_.find({write.buffer, {write.indices.begin(), write.indices.end() - std::ssize(stage.loops)}});
    if (found == loads_.end() || !reads(write, found->second)) return;
    for (const NodeId id : found->second) {
      // In `degree[u] = degree[u] + 1; degree[v] = degree[v] + 1`, u may equal v. So the second read waits.
      uint32_t& waitsUntil = running_[id];
      if (earlier > 0 && kernel_.nodes[id].number == earlier) waitsUntil = position;
    }
  }

  // Whether the value or the guard depends on one of the Loads, also through Temporaries.
  bool reads(const ir::Write& write, const std::set<NodeId>& loads) const {
    std::vector<NodeId> pending = {write.value};
    if (write.guard) pending.push_back(write.guard);
    for (std::unordered_set<NodeId> seen; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (loads.contains(id)) return true;
      if (id < *loads.begin() || !seen.insert(id).second) continue;
      const ir::Node& node = kernel_.nodes[id];
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
      if (const auto filler = fillers_.find(node.buffer); filler != fillers_.end()) pending.push_back(filler->second);
    }
    return false;
  }

  const ir::Kernel& kernel_;
  std::unordered_map<ir::BufferId, NodeId> fillers_;    // the value of each Temporary
  std::map<Part, std::set<NodeId>> loads_;              // those that updates use, under each part that they lie in
  std::unordered_map<ir::BufferId, uint32_t> updates_;  // how many stages have written it so far
  RunningLoads running_;
};

}  // namespace

void markReadsOfUpdates(Graph& graph, const Signature& signature) {
  if (!hasBatch(graph, signature) || graph.updates.empty()) return;
  const std::vector<bool> used = usedByUpdates(graph);
  std::unordered_map<TermId, TermId> twins;
  rewrite(graph, signature, [&](Terms& terms, TermId id, Term term) {
    for (TermId& operand : term.operands) {
      if (used[id.index] && twins.contains(operand)) operand = twins[operand];
    }
    const TermId copy = terms.add(term);
    if (term.form == TermForm::Input && signature.inputs[term.number].ref &&
        !isBatched(signature.inputs[term.number])) {
      term.running = true;
      twins[copy] = terms.add(std::move(term));
    }
    return copy;
  });
}

RunningLoads findRunningLoads(const ir::Kernel& kernel) { return Accumulation(kernel).run(); }

}  // namespace opc::lower

// `counts[id] = counts[id] + 1` accumulates over the batch: where a part of a shared `ref` is set from that same part,
// the updates read it as the earlier ones have left it. Every other read sees the `ref` as it was at the call.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "ir/walk.h"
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
  explicit Accumulation(Workspace& work) : work_(work), kernel_(work.kernel) {
    for (const ir::Stage& stage : kernel_.stages) {
      for (const ir::Write& write : stage.writes) {
        if (kernel_.buffers[write.buffer].role == Role::Temporary) fillers_[write.buffer] = write.value;
      }
    }
  }

  std::unordered_set<NodeId> run() && {
    const auto count = kernel_.nodes.size();
    for (NodeId id{0}; id.index < count; ++id.index) {
      const ir::Node& load = kernel_.nodes[id];
      for (auto end = load.operands.begin(); load.running && end != load.operands.end();) {
        loads_[{load.buffer, {load.operands.begin(), ++end}}].insert(id);
      }
    }
    if (loads_.empty()) return {};
    ir::Reach earlier(kernel_);
    for (uint32_t position = 0; position < kernel_.stages.size(); ++position) visit(position, earlier);
    return std::move(running_);
  }

 private:
  // A part of a `ref` is written by a stage of its own.
  void visit(uint32_t position, ir::Reach& earlier) {
    ir::Stage& stage = kernel_.stages[position];
    const auto isRef = [&](const ir::Write& write) { return kernel_.buffers[write.buffer].role == Role::Input; };
    if (std::ranges::none_of(stage.writes, isRef)) return;
    std::vector<NodeId> fresh;  // the nodes that no earlier update uses
    ir::forEachNodeOfStage(stage, [&](NodeId root) { earlier.from(root, [&](NodeId id) { fresh.push_back(id); }); });
    const ir::Write& write = stage.writes.front();
    const Part part{write.buffer, {write.indices.begin(), write.indices.end() - std::ssize(stage.loops)}};
    const bool follows = !writtenBuffers_.insert(write.buffer).second && !writtenParts_.contains(part);
    writtenParts_.insert(part);
    const auto found = loads_.find(part);
    if (found != loads_.end() && reads(write, found->second)) {
      const std::set<NodeId>& loads = found->second;
      running_.insert(loads.begin(), loads.end());
      if (follows && std::ranges::none_of(loads, [&](NodeId id) { return readByUpdates_.contains(id); })) {
        readLate(position, loads, fresh);
      }
    }
    readByUpdates_.insert(fresh.begin(), fresh.end());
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

  // In `degree[u] = degree[u] + 1; degree[v] = degree[v] + 1`, u may equal v. So the second update gets Loads of its
  // own, which wait for the first.
  void readLate(uint32_t position, const std::set<NodeId>& loads, std::vector<NodeId> nodes) {
    std::ranges::sort(nodes);
    std::unordered_map<NodeId, NodeId> copies;
    const auto move = [&](NodeId& id) {
      if (const auto found = copies.find(id); found != copies.end()) id = found->second;
    };
    for (const NodeId id : nodes) {
      ir::Node node = kernel_.nodes[id];
      std::ranges::for_each(node.operands, move);
      if (loads.contains(id)) node.number = position;
      copies[id] = work_.build.add(std::move(node));
      if (running_.contains(id)) running_.insert(copies[id]);
    }
    ir::forEachNodeOfStage(kernel_.stages[position], move);
  }

  Workspace& work_;
  ir::Kernel& kernel_;
  std::unordered_map<ir::BufferId, NodeId> fillers_;  // the value of each Temporary
  std::map<Part, std::set<NodeId>> loads_;            // those that updates use, under each part that they lie in
  std::set<ir::BufferId> writtenBuffers_;
  std::set<Part> writtenParts_;
  std::unordered_set<NodeId> readByUpdates_;
  std::unordered_set<NodeId> running_;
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

std::unordered_set<NodeId> findRunningLoads(Workspace& work) { return Accumulation(work).run(); }

}  // namespace opc::lower

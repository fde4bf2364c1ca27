// `counts[id] = counts[id] + 1` accumulates over the batch: where a part of a shared `ref` is set from that same part,
// the updates read it as the earlier ones have left it. Every other read sees the `ref` as it was at the call.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "ir/walk.h"
#include "lower/fuse.h"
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

// Calls `visit` with each update that has `running` Loads in the part that it sets, its Write, and those Loads.
template <class Visit>
void forEachUpdate(const ir::Kernel& kernel, Visit visit) {
  std::map<Part, std::set<NodeId>> loads;
  for (NodeId id{0}; id.index < kernel.nodes.size(); ++id.index) {
    const ir::Node& load = kernel.nodes[id];
    for (auto end = load.operands.begin(); load.running && end != load.operands.end();) {
      loads[{load.buffer, {load.operands.begin(), ++end}}].insert(id);
    }
  }
  std::unordered_map<ir::BufferId, uint32_t> earlier;
  for (const ir::Stage& stage : kernel.stages) {
    // A part of a `ref` is written by a stage of its own.
    if (stage.writes.size() != 1 || stage.writes[0].version != 0 ||
        kernel.buffers[stage.writes[0].buffer].role != Role::Input)
      continue;
    const ir::Write& write = stage.writes.front();
    const UpdateId update(write.buffer.index, earlier[write.buffer]++);
    const auto found =
        loads.find({write.buffer, {write.indices.begin(), write.indices.end() - std::ssize(stage.loops)}});
    if (found != loads.end()) visit(update, write, found->second);
  }
}

}  // namespace

void markReadsOfUpdates(Graph& graph, const Signature& signature) {
  if (!hasBatch(graph, signature) || graph.updates.empty()) return;
  const std::vector<bool> used = usedByUpdates(graph);
  std::set<uint32_t> variables;
  for (const Graph::Update& update : graph.updates) {
    if (update.inPlace) variables.insert(update.input);
  }
  std::unordered_map<TermId, TermId> twins;
  rewrite(graph, signature, [&](Terms& terms, TermId id, Term term) {
    for (TermId& operand : term.operands) {
      if (used[id.index] && twins.contains(operand)) operand = twins[operand];
    }
    const TermId copy = terms.add(term);
    if (term.form == TermForm::Input && signature.inputs[term.number].ref && !variables.contains(term.number) &&
        !isBatched(signature.inputs[term.number])) {
      term.running = true;
      twins[copy] = terms.add(std::move(term));
    }
    return copy;
  });
}

std::set<UpdateId> findAccumulating(const Graph& graph, const Signature& signature, const Lines& lines) {
  if (std::ranges::none_of(graph.terms, &Term::running)) return {};
  Workspace draft(signature, lines);
  buildStages(graph, draft);
  const ir::Kernel& kernel = draft.kernel;
  std::unordered_map<ir::BufferId, std::vector<NodeId>> fillers;  // what decides the values of each Temporary
  std::unordered_map<NodeId, std::vector<NodeId>> stops;          // by Step
  for (const ir::Stage& stage : kernel.stages) {
    if (stage.stop) stops[stage.steps.back()].push_back(stage.stop);
  }
  for (const ir::Stage& stage : kernel.stages) {
    for (const ir::Write& write : stage.writes) {
      if (kernel.buffers[write.buffer].role != Role::Temporary) continue;
      std::vector<NodeId>& own = fillers[write.buffer];
      own.push_back(write.value);
      if (write.version != 0) ir::forEachNodeOfStage(stage, [&](NodeId id) { own.push_back(id); });
      for (const NodeId step : stage.steps) std::ranges::copy(stops[step], std::back_inserter(own));
    }
  }
  std::set<UpdateId> accumulating;
  forEachUpdate(kernel, [&](UpdateId update, const ir::Write& write, const std::set<NodeId>& loads) {
    std::vector<NodeId> pending = {write.value, write.guard ? write.guard : write.value};
    for (std::unordered_set<NodeId> seen; !pending.empty() && !loads.contains(pending.back());) {
      const NodeId id = pending.back();
      pending.pop_back();
      if ((id < *loads.begin() && draft.versions == 0) || !seen.insert(id).second) continue;
      const ir::Node& node = kernel.nodes[id];
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
      if (const auto filler = fillers.find(node.buffer); filler != fillers.end())
        std::ranges::copy(filler->second, std::back_inserter(pending));
    }
    if (!pending.empty()) accumulating.insert(update);
  });
  return accumulating;
}

std::set<NodeId> findRunningLoads(const Workspace& work) {
  std::set<NodeId> running;
  forEachUpdate(work.kernel, [&](UpdateId update, const ir::Write&, const std::set<NodeId>& loads) {
    if (work.accumulating.contains(update)) running.insert(loads.begin(), loads.end());
  });
  return running;
}

// In `t[u] = a; t[v] = t[v] + 1`, u may equal v. So the read is select(u == v, a, t[v]), where the Load comes before
// both writes. Outputs, checks and Temporaries then see the same value as the update does.
std::optional<Element> Fuser::readRunning(const Term& input, const Position& position) {
  NodeId value = build_.add({.form = ir::Form::Load,
                             .kind = input.kind,
                             .running = true,
                             .buffer = {input.number},
                             .operands = position.axes});
  if (input.updatesBefore == 0 || !work_.accumulating.contains({input.number, input.updatesBefore})) return {{value}};
  std::vector<const Graph::Update*> updates;
  for (const Graph::Update& update : graph_.updates) {
    if (update.input == input.number) updates.push_back(&update);
  }
  const TermIds& own = updates[input.updatesBefore]->indices;
  const bool known = std::ranges::all_of(own, [&](TermId index) { return demand_.knows({index.index, {}}); });
  if (!known && !askedFor_.insert(&own).second) return {{value}};  // it is inside those indices, as in t[t[v]]
  const std::optional<Elements> part = need(own, position);
  if (!part) return std::nullopt;
  if (!std::ranges::equal(*part, std::span(position.axes).first(own.size()), {}, &Element::value)) return {{value}};

  bool complete = true;
  for (const Graph::Update* update : std::span(updates).first(input.updatesBefore)) {
    const std::optional<Elements> indices = need(update->indices, position);
    const std::optional<Element> guard = update->guard ? need(update->guard, position) : Element{build_.boolean(true)};
    const std::optional<Element> written = need(update->value, position);
    complete = complete && indices && guard && written;
    if (!complete) continue;
    NodeId hit = guard->value;
    for (size_t d = 0; d < indices->size(); ++d)
      hit = build_.both(hit, build_.apply(Operator::Eq, {(*indices)[d].value, position.axes[d]}));
    value = build_.add({.form = ir::Form::Select,
                        .kind = input.kind,
                        .number = ir::kForwards,
                        .operands = {hit, written->value, value}});
  }
  return complete ? std::optional(Element{value}) : std::nullopt;
}

}  // namespace opc::lower

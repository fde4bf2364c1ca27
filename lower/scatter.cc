// The part of Fuser that turns a Scatter into stages, one for each Part.
#include "lower/fuse.h"
#include "lower/serial.h"

namespace opc::lower {

using ir::NodeId;

// `outer` are loops over the Scatter's free Indexes. The Writes still lack their buffer.
template <class Need>
std::optional<std::vector<ir::Stage>> Fuser::stagesOfParts(TermId id, const std::vector<NodeId>& outer, Need need) {
  std::vector<ir::Stage> stages;
  bool complete = true;
  for (TermId part : graph_.terms[id].operands) {
    const Term& term = graph_.terms[part];
    Position position({.free = domains_[id].free}, outer);
    ir::Stage& stage = stages.emplace_back(ir::Stage{.loops = outer});
    for (TermId index : boundIndexes(term)) {
      const std::optional<Element> extent = need(graph_.terms[index].operands[0], position);
      if (!extent) break;
      stage.loops.push_back(work_.loop(extent->value, static_cast<uint32_t>(stage.loops.size())));
      position.bind(index, stage.loops.back());
    }
    // An extent is not known yet. Go on, so that one retry serves all Parts and not one for each.
    if (stage.loops.size() < outer.size() + boundIndexes(term).size()) {
      complete = false;
      continue;
    }
    ir::Write write{.indices = outer, .accumulate = true, .line = work_.lineOf(term.span)};
    for (TermId operand : std::span(term.operands).first(1 + term.number)) {
      const std::optional<Element> element = need(operand, position);
      complete = complete && element;
      if (element) (operand == term.operands[0] ? write.value : write.indices.emplace_back()) = element->value;
    }
    stage.writes.push_back(std::move(write));
  }
  return complete ? std::optional(std::move(stages)) : std::nullopt;
}

void Fuser::aim(std::vector<ir::Stage>& stages, ir::BufferId buffer) {
  for (ir::Stage& stage : stages) {
    stage.writes[0].buffer = buffer;
    stage.writes[0].guard = work_.inRange(buffer, stage.writes[0].indices);
  }
}

std::optional<Fuser::Temporary> Fuser::fillScatter(TermId id, const std::vector<NodeId>& loops) {
  const Term& term = graph_.terms[id];
  const std::vector<NodeId> outer(loops.begin(), loops.begin() + std::ssize(domains_[id].free));
  auto stages =
      stagesOfParts(id, outer, [&](TermId needed, const Position& position) { return need(needed, position); });
  if (!stages) return std::nullopt;
  const std::vector<NodeId> steps = stepsAround(id);
  const ir::BufferId buffer = work_.addTemporary("scattered", term.kind, loops, work_.innermost(steps));
  aim(*stages, buffer);
  std::vector<ir::Stage>& all = work_.kernel.stages;
  all.push_back({.loops = loops,
                 .writes = {{buffer, loops, build_.constant(term.kind, {}), {}, false, work_.lineOf(term.span)}},
                 .steps = steps});
  for (ir::Stage& stage : *stages) {
    stage.steps = steps;
    steps.empty() ? all.push_back(std::move(stage)) : addInOrder(work_, std::move(stage));
  }
  return Temporary{buffer, loops, {}};
}

std::vector<ir::Stage> Fuser::addParts(TermId scatter, ir::BufferId buffer) {
  const auto compute = [&](TermId needed, const Position& position) {
    return std::optional(elementAt({needed.index, position.coordinatesOf(domains_[needed])}));
  };
  std::vector<ir::Stage> stages = stagesOfParts(scatter, {}, compute).value_or(std::vector<ir::Stage>{});
  aim(stages, buffer);
  return stages;
}

}  // namespace opc::lower

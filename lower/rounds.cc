// Chooses what is held between rounds, and which round computes what. A Join is held, unless an output is only
// arithmetic on it: then each tensor writes its own piece of that output. A gradient may also sum over its batch. Its
// rounds then serve as phases too: a Total is held, and what is set once has rounds without a batch. A sum to which
// each tensor adds is held as well, in an Accumulator.
#include <algorithm>
#include <set>

#include "autodiff/gradient.h"
#include "autodiff/lists.h"
#include "graph/batch.h"
#include "graph/tapes.h"
#include "lower/lists.h"
#include "lower/phases.h"
#include "lower/round_draft.h"
#include "signature/members.h"

namespace opc::lower {
namespace {

// The first Join that the array is made from element by element, if any.
TermId findJoin(const Graph& graph, TermId array) {
  std::set<TermId> seen;
  for (TermIds pending = {array}; array && !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    const Term& term = graph.terms[id];
    if (term.form == TermForm::Join) return id;
    if (autodiff::isElementWise(term) && !term.shape.empty() && seen.insert(id).second)
      pending.insert(pending.end(), term.operands.rbegin(), term.operands.rend());
  }
  return {};
}

bool isCostly(const Term& term) {
  return term.form == TermForm::Reduce || term.form == TermForm::Scatter || takesRow(term) || isResident(term);
}

class RoundPlanner {
 public:
  RoundPlanner(Graph& graph, const Signature& signature, const Lower& lower)
      : graph_(graph), signature_(signature), lower_(lower), source_{graph, signature} {}

  ir::Kernel run() && {
    autodiff::markSums(graph_, signature_);
    cutPieces();
    lists_ = findLists(graph_, signature_);
    ir::Kernel kernel = outline();
    if (!signature_.hasBody) return kernel;
    findSizes();
    findAccumulators();
    findHeld();
    findLengths();
    findCounting();

    // From last to first, so that nothing is stored that no round reads.
    addAccumulatedResults();
    addResults(kNoList);
    std::set<uint32_t> lists;
    for (const Argument* argument : argumentsOf(signature_)) lists.insert(listOf(signature_, *argument));
    lists.erase(kNoList);
    for (const uint32_t list : lists) addResults(list);
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group)
      group->first.adds ? addAdding(group->first, group->second) : addHeld(group->first, group->second);
    kernel.rounds.assign(std::make_move_iterator(rounds_.rbegin()), std::make_move_iterator(rounds_.rend()));
    return kernel;
  }

 private:
  // The held terms that one round computes.
  struct Group {
    size_t depth;  // how many rounds must come first
    bool adds;     // to Accumulators, which an earlier round of the same depth has cleared
    uint32_t list;
    bool batched;
    std::optional<uint32_t> batchOf;

    auto operator<=>(const Group&) const = default;
  };

  // Leaves only Cuts of what is no arithmetic, and makes the result of an output that is written in pieces a piece.
  void cutPieces() {
    rewrite(graph_, signature_, [&](Terms& terms, TermId, Term term) {
      if (term.form != TermForm::Cut || !isParting(term)) return terms.add(std::move(term));
      const TermId array = term.operands[0];
      return autodiff::pieceOf(terms, array, partingOf(term, term.shape, terms[array].shape.size()));
    });
    Terms terms(graph_, signature_);
    partings_.resize(graph_.results.size());
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      const TermId join = findJoin(graph_, graph_.results[i]);
      if (!join || listOf(signature_, signature_.outputs[i]) != kNoList) continue;
      graph_.results[i] = autodiff::pieceOf(terms, graph_.results[i], partings_[i].emplace(partingOf(graph_, join)));
    }
  }

  // The op's own kernel has the sizes and requirements that no tensor of a list has for itself.
  ir::Kernel outline() const {
    Graph graph = graph_;
    graph.results.clear();
    graph.updates.clear();
    graph.forwardResults.clear();
    const auto belongs = [&](TermId id) { return id && lists_[id.index] != kNoList; };
    std::erase_if(graph.requirements, [&](const Graph::Requirement& each) { return belongs(each.condition); });
    for (auto* tensors : {&graph.inputs, &graph.outputs}) {
      for (Graph::Tensor& tensor : *tensors) std::ranges::replace_if(tensor.shape, belongs, TermId{});
    }
    const std::vector<bool> used = findUsed(graph);
    rewrite(graph, signature_, [&](Terms& terms, TermId id, Term term) {
      return used[id.index] ? terms.add(std::move(term)) : terms.truth();
    });
    return lower_(std::move(graph), signature_);
  }

  // A size that is only read from a list of sizes is found in the tensor that has it.
  void findSizes() {
    const Terms terms(graph_, signature_);
    for (uint32_t tensor = 0; tensor < graph_.inputs.size() + graph_.outputs.size(); ++tensor) {
      const TermIds& shape =
          (tensor < graph_.inputs.size() ? graph_.inputs[tensor] : graph_.outputs[tensor - graph_.inputs.size()]).shape;
      for (uint32_t d = 0; d < shape.size(); ++d) {
        if (!shape[d] || lists_[shape[d].index] == kNoList || terms[shape[d]].form == TermForm::Apply) continue;
        for (TermId id{0}; id.index < lists_.size(); ++id.index) {
          if (terms.same(id, shape[d])) source_.sizes.try_emplace(id, ir::EachSize{tensor, d});
        }
      }
    }
  }

  // A gradient may join tensors whose total length the host has not computed. The held tensor then tells it.
  void findLengths() {
    for (const auto [id, number] : source_.held) {
      const Term& term = graph_.terms[id];
      if (term.form == TermForm::Join && graph_.terms[term.shape[term.number]].form == TermForm::Reduce)
        source_.sizes[term.shape[term.number]] = {number, term.number};
    }
  }

  void findAccumulators() {
    const auto accumulated = [&](TermId id) { return id && accumulates(graph_, graph_.terms[id]); };
    for (TermId id{0}; id.index < graph_.terms.size(); ++id.index) {
      const Term& term = graph_.terms[id];
      if (accumulated(id)) source_.accumulators[id] = {id, false};
      if (term.form != TermForm::Total || term.operands.empty() || !accumulated(term.operands[0])) continue;
      source_.accumulators.erase(term.operands[0]);
      source_.accumulators[id] = {term.operands[0], true};
    }
    for (uint32_t i = 0; i < graph_.results.size(); ++i) {
      if (!accumulated(graph_.results[i])) continue;
      Accumulator& accumulator = source_.accumulators[graph_.results[i]];
      accumulator.overBatch = !graph_.outputs[i].once && hasBatch(graph_, signature_);
      if (isBatched(signature_.outputs[i])) accumulator.batchOf = graph_.inputs.size() + i;
    }
  }

  // Beside what is always held and what is cut, that is what the tensors of a list share and would each take long to
  // compute.
  void findHeld() {
    const Domains domains(graph_, signature_);
    const std::vector<bool> used = findUsed(graph_);
    std::vector<bool> costly;
    for (TermId id{0}; id.index < graph_.terms.size(); ++id.index) {
      const Term& term = graph_.terms[id];
      const auto any = [&](const std::vector<bool>& marks) {
        return std::ranges::any_of(term.operands, [&](TermId operand) { return marks[operand.index]; });
      };
      costly.push_back(!isAlwaysHeld(graph_, term) && (isCostly(term) || any(costly)));
      source_.differs.push_back((isOfElement(term, signature_) && hasBatch(graph_, signature_)) ||
                                (term.form != TermForm::Total && any(source_.differs)));
      const auto accumulator = source_.accumulators.find(id);
      if (accumulator != source_.accumulators.end() && accumulator->second.overBatch)
        source_.differs.back() = accumulator->second.batchOf.has_value();
    }

    std::set<TermId> held;
    std::vector<bool> repeated(used.size());  // it is computed for each tensor
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      if (graph_.results[i] && listOfOutput(i) != kNoList) repeated[graph_.results[i].index] = true;
    }
    for (const Graph::Update& update : graph_.updates) {
      if (listOf(signature_, signature_.inputs[update.input]) == kNoList) continue;
      forEachTermOfUpdate(update, [&](TermId id) {
        if (id) repeated[id.index] = true;
      });
    }
    for (auto at = static_cast<uint32_t>(used.size()); at-- > 0;) {
      const Term& term = graph_.terms[{at}];
      if (!used[at]) continue;
      const Domain& domain = domains[{at}];
      const bool isShared = lists_[at] == kNoList && domain.free.empty() && domain.steps.empty();
      const bool canBeStored = term.form != TermForm::Loop && term.form != TermForm::Require &&
                               term.form != TermForm::Part && !term.bounded && !isMeasured(graph_, term) &&
                               std::ranges::all_of(term.shape, [&](TermId size) { return domains[size].uniform; });
      if (accumulates(graph_, term) && !source_.accumulators.contains({at})) continue;  // its Total is held instead
      if (isAlwaysHeld(graph_, term) || (repeated[at] && isShared && costly[at] && !domain.uniform && canBeStored))
        held.insert({at});
      if (term.form == TermForm::Cut && isParting(term)) {
        if (graph_.terms[term.operands[0]].form != TermForm::Input) held.insert(term.operands[0]);
      } else if (term.form == TermForm::Join || lists_[at] != kNoList || (repeated[at] && !held.contains({at}))) {
        for (const TermId operand : term.operands) repeated[operand.index] = true;
      }
    }
    groupHeld(held);
  }

  void groupHeld(const std::set<TermId>& held) {
    std::vector<size_t> depths;  // by term: how many rounds must come before one that reads it
    auto number = static_cast<uint32_t>(graph_.inputs.size() + graph_.outputs.size());
    for (TermId id{0}; id.index < lists_.size(); ++id.index) {
      const Term& term = graph_.terms[id];
      size_t& depth = depths.emplace_back();
      for (const TermId operand : term.operands) depth = std::max(depth, depths[operand.index]);
      if (!held.contains(id)) continue;
      source_.held[id] = number++;
      const bool differs = source_.differs[id.index];
      const auto found = source_.accumulators.find(id);
      if (found == source_.accumulators.end()) {
        groups_[{depth++, false, listOfRound(id), differs || term.form == TermForm::Total}].push_back(id);
        continue;
      }
      number += differs ? 1 : 0;
      groups_[{depth, false, kNoList, differs, found->second.batchOf}].push_back(id);
      for (const auto& [list, parts] : partsByList(id))
        groups_[{depth, true, list, differs || found->second.overBatch}].push_back(id);
      ++depth;
    }
  }

  uint32_t listOfRound(TermId id) const {
    const Term& term = graph_.terms[id];
    return term.form == TermForm::Join ? graph_.terms[term.operands[1]].number : lists_[id.index];
  }

  std::map<uint32_t, TermIds> partsByList(TermId accumulator) const {
    std::map<uint32_t, TermIds> parts;
    for (const TermId id : graph_.terms[source_.accumulators.at(accumulator).scatter].operands) {
      const Term& part = graph_.terms[id];
      parts[listOfRound(id)].push_back(part.form == TermForm::Join ? part.operands[0] : id);
    }
    return parts;
  }

  // The faults of a Join, and of what is cut, count in the round that computes it, if any result depends on it.
  void findCounting() {
    TermIds roots = graph_.forwardResults.empty() ? graph_.results : TermIds{};
    for (const Graph::Array& result : graph_.forwardResults) roots.push_back(result.value);
    for (const Graph::Update& update : graph_.updates)
      forEachTermOfUpdate(update, [&](TermId id) { roots.push_back(id); });
    const std::vector<bool> reached = findReached(graph_, roots, true);
    for (TermId id{0}; id.index < reached.size(); ++id.index) {
      const Term& term = graph_.terms[id];
      if (reached[id.index] && isParting(term)) counting_.insert(term.form == TermForm::Join ? id : term.operands[0]);
    }
  }

  uint32_t listOfOutput(size_t output) const {
    const std::optional<Parting>& parting = partings_[output];
    return parting ? graph_.terms[parting->item].number : listOf(signature_, signature_.outputs[output]);
  }

  // The op's own kernel has checked the shared requirements. They are repeated for what they prove, and because a GPU
  // checks those that read data; but no tensor of a list adds up the sizes of all.
  void addRequirements(RoundDraft& round, uint32_t list) const {
    for (const Graph::Requirement& each : graph_.requirements) {
      const uint32_t own = lists_[each.condition.index];
      if (own == list || (own == kNoList && !reduces(each.condition))) round.require(each.condition);
    }
  }

  bool reduces(TermId condition) const {
    const std::vector<bool> reached = findReached(graph_, {condition}, true);
    for (TermId id{0}; id.index < reached.size(); ++id.index) {
      if (reached[id.index] && graph_.terms[id].form == TermForm::Reduce) return true;
    }
    return false;
  }

  bool isAccumulated(size_t output) const { return source_.accumulators.contains(graph_.results[output]); }

  // Each is copied out of its Accumulator, and rounded.
  void addAccumulatedResults() {
    for (uint32_t i = 0; i < graph_.results.size(); ++i) {
      if (!isAccumulated(i)) continue;
      const TermId held = graph_.results[i];
      RoundDraft round(source_, kNoList, source_.differs[held.index], source_.accumulators.at(held).batchOf);
      round.countFaults({}, {});
      round.setOutput(i, {});
      keep(std::move(round).finish(lower_));
    }
  }

  void addResults(uint32_t list) {
    addResultsSetOnce(list);
    RoundDraft round(source_, list, hasBatch(graph_, signature_));
    addRequirements(round, list);
    for (uint32_t i = 0; i < graph_.results.size(); ++i) {
      if (listOfOutput(i) == list && !graph_.outputs[i].once && !isAccumulated(i)) round.setOutput(i, partings_[i]);
    }
    for (const Graph::Update& update : graph_.updates) {
      if (listOf(signature_, signature_.inputs[update.input]) == list) round.addUpdate(update);
    }
    for (const Graph::Array& result : graph_.forwardResults) {
      uint32_t own = lists_[result.value.index];
      for (const TermId size : result.shape) own = std::min(own, lists_[size.index]);
      own == list ? round.countFaults(result.value, result.shape) : round.countFaults({}, {});
    }
    keep(std::move(round).finish(
        [&](Graph graph, const Signature& own) { return lowerForBroadcasts(std::move(graph), own, lower_); }));
  }

  void addResultsSetOnce(uint32_t list) {
    RoundDraft round(source_, list, false);
    addRequirements(round, list);
    round.countFaults({}, {});
    bool any = false;
    for (uint32_t i = 0; i < graph_.results.size(); ++i) {
      if (listOfOutput(i) != list || !graph_.outputs[i].once || isAccumulated(i)) continue;
      round.setOutput(i, partings_[i]);
      any = true;
    }
    if (any) keep(std::move(round).finish(lower_));
  }

  void addHeld(const Group& group, const TermIds& terms) {
    RoundDraft round(source_, group.list, group.batched, group.batchOf);
    addRequirements(round, group.list);
    bool any = false;
    for (const TermId id : terms) {
      const bool stored = read_.contains(source_.held.at(id));
      if (!stored && !counting_.contains(id)) continue;
      source_.accumulators.contains(id) ? round.clear(id) : round.produce(id, stored, counting_.contains(id));
      any = true;
    }
    if (any) keep(std::move(round).finish(lower_));
  }

  void addAdding(const Group& group, TermIds terms) {
    std::erase_if(terms, [&](TermId id) { return !read_.contains(source_.held.at(id)); });
    if (terms.empty()) return;
    RoundDraft round(source_, group.list, group.batched);
    addRequirements(round, group.list);
    round.countFaults({}, {});
    for (const TermId id : terms) round.addTo(id, partsByList(id)[group.list]);
    keep(std::move(round).finish(lower_));
  }

  void keep(ir::Round round) {
    const bool checksTensors = round.list || std::ranges::any_of(round.kernel.nodes, [](const ir::Node& node) {
                                 return static_cast<bool>(node.buffer);
                               });
    if (round.kernel.stages.empty() && round.signature.outputs.empty() &&
        (round.kernel.preconditions.empty() || !checksTensors)) {
      return;
    }
    for (size_t i = 0; i < round.signature.inputs.size(); ++i) read_.insert(round.operands[i].tensor);
    for (const ir::EachSize& size : round.sizes) read_.insert(size.argument);
    rounds_.push_back(std::move(round));
  }

  Graph& graph_;
  const Signature& signature_;
  const Lower& lower_;
  RoundSource source_;
  std::vector<uint32_t> lists_;                   // by term
  std::vector<std::optional<Parting>> partings_;  // by output: how it is written in pieces
  std::map<Group, TermIds> groups_;
  std::set<TermId> counting_;
  std::set<uint32_t> read_;  // the tensors that the rounds so far read
  std::vector<ir::Round> rounds_;
};

}  // namespace

ir::Kernel lowerInRounds(Graph graph, const Signature& signature, const Lower& lower) {
  return RoundPlanner(graph, signature, lower).run();
}

}  // namespace opc::lower

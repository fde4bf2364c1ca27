// Each pass over the batch gives all the Totals that need only earlier ones. A sum is an output that the batch sums.
// For any other reduction each element stores its value, and a phase without a batch reduces those.
#include "lower/phases.h"

#include "graph/batch.h"
#include "lower/phase_draft.h"

namespace opc::lower {
namespace {

class Splitter {
 public:
  Splitter(const Graph& graph, const Signature& signature, const Lower& lower)
      : graph_(graph), signature_(signature), lower_(lower) {}

  ir::Kernel run() && {
    const std::vector<TermIds> passes = findPasses();
    const bool inLastPass = !passes.empty() && elementsNeedFewer(passes.size());
    for (size_t i = 0; i < passes.size(); ++i) {
      addShared(i);
      addPass(passes[i], inLastPass && i + 1 == passes.size());
    }
    addShared(passes.size());
    // What runs once reads `ref`s as they were at the call, and writes its own when no element needs them any more.
    const bool elementsUpdate = !std::ranges::all_of(graph_.updates, &Graph::Update::once);
    if (elementsUpdate) addResults({.once = true, .outputs = true, .updates = false});
    if (!inLastPass) addResults({.once = false, .outputs = true, .updates = true});
    addResults({.once = true, .outputs = !elementsUpdate, .updates = true});
    return assemble(graph_, signature_, holdings_, std::move(phases_), lower_);
  }

 private:
  struct Assignments {
    bool once;
    bool outputs;
    bool updates;

    bool has(const Graph::Update& update) const { return updates && update.once == once; }
    bool has(const auto& result) const { return outputs && result.once == once; }
  };

  std::vector<TermIds> findPasses() {
    const std::vector<bool> used = findUsed(graph_);
    std::vector<TermIds> passes;
    for (TermId id{0}; id.index < used.size(); ++id.index) {
      const Term& term = graph_.terms[id];
      size_t& own = needs_.emplace_back();
      bool differs = isOfElement(term, signature_);
      for (const TermId operand : term.operands) {
        own = std::max(own, needs_[operand.index]);
        differs = differs || differs_[operand.index];
      }
      differs_.push_back(differs && term.form != TermForm::Total);
      if (used[id.index] && isComputedAndSpread(term)) shared_[own].push_back(id);
      if (!used[id.index] || term.form != TermForm::Total || term.operands.empty()) continue;
      passes.resize(std::max(passes.size(), ++own));
      passes[own - 1].push_back(id);
    }
    return passes;
  }

  bool isComputedAndSpread(const Term& term) const {
    if (term.form != TermForm::Provided || term.number != kSpreads) return false;
    const TermForm form = graph_.terms[term.operands[0]].form;
    return form != TermForm::Input && form != TermForm::Total;
  }

  // Whether this is a derivative whose elements can give their results without the last pass's Totals.
  bool elementsNeedFewer(size_t passes) const {
    const auto waits = [&](TermId value, bool once) { return !once && needs_[value.index] >= passes; };
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      if (graph_.outputs[i].kept || waits(graph_.results[i], graph_.outputs[i].once)) return false;
    }
    return !graph_.forwardResults.empty() && graph_.updates.empty() &&
           std::ranges::none_of(graph_.forwardResults, [&](const auto& each) { return waits(each.value, each.once); });
  }

  // A pass runs its kernel for one part of the batch after another, and each run would compute these again.
  void addShared(size_t passes) {
    if (!shared_.contains(passes)) return;
    PhaseDraft phase(graph_, signature_, holdings_, true);
    std::map<TermId, uint32_t> held;
    for (const TermId id : shared_[passes]) {
      const Term& term = graph_.terms[id];
      phase.write(held[id] = hold("shared", term.kind, term.shape, false), phase.copy(id), false);
    }
    phases_.push_back(std::move(phase).finish(lower_));
    holdings_.byTerm.merge(held);
  }

  uint32_t hold(std::string_view name, Kind kind, const TermIds& shape, bool batched) {
    holdings_.tensors.push_back({std::string(name) + std::to_string(holdings_.tensors.size()), kind, shape, batched});
    return static_cast<uint32_t>(holdings_.tensors.size() - 1);
  }

  bool isFiltered(const Term& total) const {
    const Term& filter = graph_.terms[total.operands[1]];
    return filter.form != TermForm::Constant || filter.bits.real == 0;
  }

  static bool isSummed(const Term& total) { return total.reduction == Reduction::Sum && !is(total.kind, kComplex); }

  void addPass(const TermIds& totals, bool withResults) {
    PhaseDraft pass(graph_, signature_, holdings_, false);
    const Assignments own{.once = false, .outputs = withResults, .updates = false};
    TermIds operands = rootsOf(own);
    for (const TermId id : totals) std::ranges::copy(graph_.terms[id].operands, std::back_inserter(operands));
    pass.copyInOrder(operands);
    assign(pass, own);
    std::map<TermId, uint32_t> results;
    std::map<TermId, uint32_t> stored;
    const auto store = [&](TermId value) {
      const Term& term = graph_.terms[value];
      if (stored.contains(value)) return;
      stored[value] = hold("each", term.kind, term.shape, true);
      pass.write(stored[value], pass.copy(value), false);
    };
    for (const TermId id : totals) {
      const Term& total = graph_.terms[id];
      results[id] = hold(info(total.reduction).spelling, total.kind, total.shape, false);
      for (const TermId operand : total.operands) {
        const Term& term = graph_.terms[operand];
        if (!total.quiet && term.form != TermForm::Scatter) pass.countFaults(operand, term.shape);
      }
      if (isSummed(total)) {
        const TermId value = pass.copy(total.operands[0]);
        pass.write(results[id], isFiltered(total) ? pass.terms().orZero(pass.copy(total.operands[1]), value) : value,
                   true);
        continue;
      }
      store(total.operands[0]);
      if (isFiltered(total)) store(total.operands[1]);
    }
    phases_.push_back(std::move(pass).finish(lower_));
    if (!stored.empty()) addFold(totals, stored, results);
    holdings_.byTerm.merge(results);
    // Later phases read what was stored, so `x == max(x for ...)` holds for the very bits that were compared.
    for (const auto [value, number] : stored) {
      const Term& term = graph_.terms[value];
      if (differs_[value.index] && graph_.updates.empty() && !isResident(term) && !term.bounded)
        holdings_.byTerm.emplace(value, number);
    }
  }

  void addFold(const TermIds& totals, const std::map<TermId, uint32_t>& stored,
               const std::map<TermId, uint32_t>& results) {
    PhaseDraft fold(graph_, signature_, holdings_, true);
    Terms& terms = fold.terms();
    for (const TermId id : totals) {
      const Term& total = graph_.terms[id];
      if (isSummed(total)) continue;
      TermIds axes;
      for (const TermId size : total.shape) axes.push_back(terms.indexesOver({fold.copy(size)})[0]);
      const TermIds element = terms.indexesOver({fold.batchCount()});
      terms.cite(total.span);
      const auto at = [&](TermId value) {
        TermIds place = element;
        place.insert(place.end(), axes.end() - std::ssize(graph_.terms[value].shape), axes.end());
        return terms.at(fold.read(stored.at(value), true), place);
      };
      const TermId filter = isFiltered(total) ? at(total.operands[1]) : TermId{};
      fold.write(results.at(id),
                 terms.build(terms.reduce(total.reduction, at(total.operands[0]), filter, element), axes), false);
    }
    phases_.push_back(std::move(fold).finish(lower_));
  }

  TermIds rootsOf(Assignments which) const {
    TermIds roots;
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      if (which.has(graph_.outputs[i])) roots.insert(roots.end(), {graph_.results[i], graph_.outputs[i].kept});
    }
    for (const Graph::Update& update : graph_.updates) {
      if (which.has(update)) forEachTermOfUpdate(update, [&](TermId id) { roots.push_back(id); });
    }
    for (const Graph::Array& result : graph_.forwardResults) {
      if (which.has(result)) roots.push_back(result.value);
    }
    return roots;
  }

  // Returns for each output with `?` the tensor of its rows; the next has their number.
  std::map<uint32_t, uint32_t> assign(PhaseDraft& phase, Assignments which) {
    std::map<uint32_t, uint32_t> open;
    for (uint32_t i = 0; i < graph_.results.size(); ++i) {
      const Graph::Tensor& output = graph_.outputs[i];
      if (which.has(output) && output.kept) {
        phase.write(open[i] = hold("rows", output.kind, output.shape, false), phase.copy(graph_.results[i]), false);
        phase.write(hold("count", Kind::Int64, {}, false), phase.copy(output.kept), false);
      } else if (which.has(output)) {
        phase.setOutput(i, signature_.outputs[i], phase.copy(graph_.results[i]));
      }
    }
    for (const Graph::Update& update : graph_.updates) {
      if (which.has(update)) phase.addUpdate(update);
    }
    for (const Graph::Array& result : graph_.forwardResults) {
      if (which.has(result)) phase.countFaults(result.value, result.shape);
    }
    return open;
  }

  void addResults(Assignments which) {
    const TermIds roots = rootsOf(which);
    if (roots.empty()) return;
    PhaseDraft phase(graph_, signature_, holdings_, which.once);
    phase.copyInOrder(roots);
    if (graph_.forwardResults.empty()) phase.countAllFaults();
    const std::map<uint32_t, uint32_t> open = assign(phase, which);
    phases_.push_back(std::move(phase).finish(lower_));
    for (const auto [output, rows] : open) {
      PhaseDraft fill(graph_, signature_, holdings_, true);
      fill.fill(output, signature_.outputs[output], rows, rows + 1);
      phases_.push_back(std::move(fill).finish(lower_));
    }
  }

  const Graph& graph_;
  const Signature& signature_;
  const Lower& lower_;
  std::vector<size_t> needs_;         // by term: how many passes come first
  std::map<size_t, TermIds> shared_;  // by that number, the costly values that all elements read
  std::vector<bool> differs_;         // by term: whether it does between batch elements
  Holdings holdings_;
  std::vector<ir::Phase> phases_;
};

}  // namespace

ir::Kernel lowerInPhases(const Graph& graph, const Signature& signature, const Lower& lower) {
  return Splitter(graph, signature, lower).run();
}

}  // namespace opc::lower

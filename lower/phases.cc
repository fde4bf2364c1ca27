// Each pass over the batch gives all the Totals that need only earlier ones. A sum is an output that the batch sums.
// For any other reduction each element stores its value, and a phase without a batch reduces those.
#include "lower/phases.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "graph/batch.h"
#include "ir/copier.h"
#include "ir/walk.h"
#include "lower/rewrite.h"

namespace opc::lower {
namespace {

using Lower = std::function<ir::Kernel(Graph, const Signature&)>;

// A tensor that passes from one phase to later ones.
struct Held {
  std::string name;
  Kind kind;
  TermIds shape;
  bool batched;
};

// What the phases so far have left.
struct Holdings {
  std::vector<Held> tensors;
  std::map<TermId, uint32_t> byTerm;  // the tensor that has a term's value
};

Argument argumentFor(const Held& held, size_t rank, bool batched) {
  return {.name = held.name, .kind = held.kind, .shape = Shape{batched, std::vector<Dimension>(rank)}};
}

// The graph of one phase. Its inputs are the op's, and then the held tensors that it reads.
class PhaseDraft {
 public:
  PhaseDraft(const Graph& whole, const Signature& signature, const Holdings& holdings, bool once)
      : whole_(whole),
        holdings_(holdings),
        phase_{.signature = signature, .once = once},
        firstHeld_(static_cast<uint32_t>(whole.inputs.size() + whole.outputs.size())),
        graph_{.name = whole.name, .types = whole.types, .messages = whole.messages},
        terms_(graph_, phase_.signature),
        copies_(whole.terms.size()) {
    phase_.signature.outputs.clear();
    phase_.signature.sizeNames.emplace_back("batch_count");
    for (const Graph::Requirement& each : whole.requirements) graph_.requirements.push_back({copy(each.condition)});
    for (uint32_t i = 0; i < whole.inputs.size(); ++i) {
      Graph::Tensor tensor = copy(whole.inputs[i]);
      tensor.present = tensor.present && !(once && isBatched(signature.inputs[i]));
      graph_.inputs.push_back(std::move(tensor));
      phase_.operands.push_back({i});
    }
    // With one such result, only the faults of these count.
    graph_.forwardResults.push_back({terms_.truth()});
  }

  Terms& terms() { return terms_; }
  TermId batchCount() {
    const auto number = static_cast<uint32_t>(phase_.signature.sizeNames.size() - 1);
    return count_ = count_ ? count_ : terms_.add({.form = TermForm::Size, .kind = Kind::Int64, .number = number});
  }

  TermId copy(TermId root) {
    for (TermIds pending = {root}; root && !copies_[root.index];) {
      const TermId id = pending.back();
      const size_t height = pending.size();
      const auto isOpen = [&](TermId part) { return !copies_[part.index]; };
      Term term = whole_.terms[id];
      if (holdings_.byTerm.contains(id)) term.operands.clear();
      // From left to right, so that a Loop's Step comes before those within it.
      std::copy_if(term.shape.rbegin(), term.shape.rend(), std::back_inserter(pending), isOpen);
      std::copy_if(term.operands.rbegin(), term.operands.rend(), std::back_inserter(pending), isOpen);
      if (pending.size() > height) continue;
      pending.pop_back();
      if (isOpen(id)) copies_[id.index] = remake(id, std::move(term));
    }
    return root ? copies_[root.index] : root;
  }

  // Keeps the order in which the terms were written, which is that of their statements and their faults.
  void copyInOrder(TermIds roots) {
    std::set<TermId> reached;
    while (!roots.empty()) {
      const TermId id = roots.back();
      roots.pop_back();
      if (!id || !reached.insert(id).second || holdings_.byTerm.contains(id)) continue;
      std::ranges::copy(whole_.terms[id].operands, std::back_inserter(roots));
    }
    for (const TermId id : reached) copy(id);
  }

  // With `stacked`, all batch elements' values in one array; for a shared tensor, its one value in an array of one.
  TermId read(uint32_t number, bool stacked) {
    const Held& held = holdings_.tensors[number];
    TermIds shape = copy(held.shape);
    if (stacked) shape.insert(shape.begin(), held.batched ? batchCount() : terms_.integer(1));
    const auto input = static_cast<uint32_t>(graph_.inputs.size());
    graph_.inputs.push_back({held.kind, true, shape});
    phase_.signature.inputs.push_back(argumentFor(held, shape.size(), held.batched && !stacked));
    phase_.operands.push_back({firstHeld_ + number});
    return terms_.add({.form = TermForm::Input, .kind = held.kind, .number = input, .shape = shape});
  }

  void countFaults(TermId value, const TermIds& shape) { graph_.forwardResults.push_back({copy(value), copy(shape)}); }
  void countAllFaults() { graph_.forwardResults.clear(); }

  void write(uint32_t number, TermId value, bool summed) {
    const Held& held = holdings_.tensors[number];
    addOutput({firstHeld_ + number}, argumentFor(held, held.shape.size(), held.batched),
              {.kind = held.kind, .shape = copy(held.shape), .summed = summed}, value);
  }

  void setOutput(uint32_t number, const Argument& declared, TermId value) {
    addOutput({static_cast<uint32_t>(whole_.inputs.size()) + number}, declared, copy(whole_.outputs[number]), value);
  }

  TermId zero(Kind kind) { return terms_.add({.form = TermForm::Constant, .kind = kind}); }

  void addUpdate(Graph::Update update) {
    forEachTermOfUpdate(update, [&](TermId& id) { id = copy(id); });
    graph_.updates.push_back(std::move(update));
  }

  ir::Phase finish(const Lower& lower) && {
    phase_.operands.insert(phase_.operands.end(), outputs_.begin(), outputs_.end());
    phase_.kernel = lower(std::move(graph_), phase_.signature);
    return std::move(phase_);
  }

 private:
  TermIds copy(TermIds ids) {
    for (TermId& id : ids) id = copy(id);
    return ids;
  }

  Graph::Tensor copy(Graph::Tensor tensor) {
    tensor.shape = copy(tensor.shape);
    tensor.once = false;
    return tensor;
  }

  TermId remake(TermId id, Term term) {
    terms_.cite(term.span);
    const auto held = holdings_.byTerm.find(id);
    if (held == holdings_.byTerm.end()) {
      if (term.form == TermForm::Total) return batchCount();
      term.operands = copy(term.operands);
      term.shape = copy(term.shape);
      return terms_.add(std::move(term));
    }
    // A shared input of rank 0 could be a size, which the host must know before the first phase.
    if (!term.shape.empty() || holdings_.tensors[held->second].batched) return read(held->second, false);
    const TermId first = terms_.integer(0);
    return terms_.at(read(held->second, true), {&first, 1});
  }

  void addOutput(ir::BufferId buffer, Argument declared, Graph::Tensor tensor, TermId value) {
    outputs_.push_back(buffer);
    phase_.signature.outputs.push_back(std::move(declared));
    graph_.outputs.push_back(std::move(tensor));
    graph_.results.push_back(value);
  }

  const Graph& whole_;
  const Holdings& holdings_;
  ir::Phase phase_;
  uint32_t firstHeld_;  // the number of that buffer in the op's kernel
  Graph graph_;
  Terms terms_;
  TermIds copies_;  // by term of the whole graph
  TermId count_;
  std::vector<ir::BufferId> outputs_;
};

class Splitter {
 public:
  Splitter(const Graph& graph, const Signature& signature, const Lower& lower)
      : graph_(graph), signature_(signature), lower_(lower) {}

  ir::Kernel run() && {
    for (const TermIds& totals : findPasses()) addPass(totals);
    // What runs once reads `ref`s as they were at the call, and writes its own when no element needs them any more.
    const bool elementsUpdate = !std::ranges::all_of(graph_.updates, &Graph::Update::once);
    if (elementsUpdate) addResults({.once = true, .outputs = true, .updates = false});
    addResults({.once = false, .outputs = true, .updates = true});
    addResults({.once = true, .outputs = !elementsUpdate, .updates = true});
    return assemble();
  }

 private:
  struct Assignments {
    bool once;
    bool outputs;
    bool updates;
  };

  std::vector<TermIds> findPasses() {
    const std::vector<bool> used = findUsed(graph_);
    std::vector<TermIds> passes;
    std::vector<size_t> needs;  // by term: how many passes come first
    for (TermId id{0}; id.index < used.size(); ++id.index) {
      const Term& term = graph_.terms[id];
      size_t& own = needs.emplace_back();
      bool differs = isOfElement(term, signature_);
      for (const TermId operand : term.operands) {
        own = std::max(own, needs[operand.index]);
        differs = differs || differs_[operand.index];
      }
      differs_.push_back(differs && term.form != TermForm::Total);
      if (!used[id.index] || term.form != TermForm::Total || term.operands.empty()) continue;
      passes.resize(std::max(passes.size(), ++own));
      passes[own - 1].push_back(id);
    }
    return passes;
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

  void addPass(const TermIds& totals) {
    PhaseDraft pass(graph_, signature_, holdings_, false);
    TermIds operands;
    for (const TermId id : totals) std::ranges::copy(graph_.terms[id].operands, std::back_inserter(operands));
    pass.copyInOrder(operands);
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

  void addResults(Assignments which) {
    const auto takesUpdate = [&](const Graph::Update& update) { return which.updates && update.once == which.once; };
    const auto takes = [&](const auto& result) { return which.outputs && result.once == which.once; };
    TermIds roots;
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      if (takes(graph_.outputs[i])) roots.push_back(graph_.results[i]);
    }
    for (const Graph::Update& update : graph_.updates) {
      if (takesUpdate(update)) forEachTermOfUpdate(update, [&](TermId id) { roots.push_back(id); });
    }
    for (const Graph::Array& result : graph_.forwardResults) {
      if (takes(result)) roots.push_back(result.value);
    }
    if (roots.empty()) return;

    PhaseDraft phase(graph_, signature_, holdings_, which.once);
    phase.copyInOrder(roots);
    if (graph_.forwardResults.empty()) phase.countAllFaults();
    for (uint32_t i = 0; i < graph_.results.size(); ++i) {
      if (takes(graph_.outputs[i])) phase.setOutput(i, signature_.outputs[i], phase.copy(graph_.results[i]));
    }
    for (const Graph::Update& update : graph_.updates) {
      if (takesUpdate(update)) phase.addUpdate(update);
    }
    for (const Graph::Array& result : graph_.forwardResults) {
      if (takes(result)) phase.countFaults(result.value, result.shape);
    }
    phases_.push_back(std::move(phase).finish(lower_));
  }

  // The op's own kernel has no stages. It has the held tensors, and the preconditions of all phases.
  ir::Kernel assemble() {
    PhaseDraft outline(graph_, signature_, holdings_, false);
    for (uint32_t i = 0; i < graph_.outputs.size(); ++i)
      outline.setOutput(i, signature_.outputs[i], outline.zero(graph_.outputs[i].kind));
    for (uint32_t i = 0; i < holdings_.tensors.size(); ++i)
      outline.write(i, outline.zero(holdings_.tensors[i].kind), false);
    ir::Kernel kernel = std::move(outline).finish(lower_).kernel;
    kernel.stages.clear();
    for (auto i = static_cast<uint32_t>(graph_.inputs.size() + graph_.outputs.size()); i < kernel.buffers.size(); ++i)
      kernel.buffers[{i}].role = ir::Buffer::Role::Temporary;

    ir::Builder build(kernel);
    ir::Dependence dependence(kernel);
    for (ir::Phase& phase : phases_) {
      ir::Dependence own(phase.kernel);
      ir::Copier copier(phase.kernel, own, build, dependence);
      copier.adjust = [&](ir::Node& node) {
        if (node.buffer) node.buffer = {phase.kernel.buffers[node.buffer].argument};  // a Snapshot is not filled yet
      };
      for (ir::Check check : phase.kernel.preconditions) {
        ir::forEachNodeOfCheck(check, [&](ir::NodeId& id) { id = copier.copy(id, {}); });
        if (std::ranges::count(kernel.preconditions, check.failed, &ir::Check::failed) == 0)
          kernel.preconditions.push_back(std::move(check));
      }
    }
    std::erase_if(phases_, [](const ir::Phase& phase) {
      return phase.kernel.stages.empty() && phase.kernel.preconditions.empty() && phase.signature.outputs.empty();
    });
    kernel.phases = std::move(phases_);
    return kernel;
  }

  const Graph& graph_;
  const Signature& signature_;
  const Lower& lower_;
  std::vector<bool> differs_;  // by term: whether it does between batch elements
  Holdings holdings_;
  std::vector<ir::Phase> phases_;
};

}  // namespace

void separateShared(Graph& graph, const Signature& signature) {
  TermIds roots;
  for (size_t i = 0; i < graph.results.size(); ++i) {
    if (graph.outputs[i].once) roots.push_back(graph.results[i]);
  }
  const std::vector<bool> runsOnce = findReached(graph, roots, false);
  std::unordered_map<TermId, TermId> twins;  // by the elements' term, the one that runs once
  rewrite(graph, signature, [&](Terms& terms, TermId id, Term term) {
    const TermId own = terms.add(term);
    const bool isSource = term.form == TermForm::Total || term.form == TermForm::Input;
    if (isSource && is(term.kind, kFloat) && !isOfElement(term, signature)) {
      const TermId spread = terms.add({.form = TermForm::Provided,
                                       .kind = term.kind,
                                       .number = kSpreads,
                                       .operands = {own},
                                       .shape = term.shape,
                                       .name = term.name});
      twins[spread] = own;
      return spread;
    }
    const bool mayBeSize = terms.isUniform(own) && !is(term.kind, kFloat);
    if (isSource || mayBeSize || !runsOnce[id.index]) return own;
    for (TermIds* parts : {&term.operands, &term.shape}) {
      for (TermId& part : *parts) part = twins.contains(part) ? twins[part] : part;
    }
    twins[own] = terms.add(std::move(term));
    return own;
  });
  for (size_t i = 0; i < graph.results.size(); ++i) {
    if (graph.outputs[i].once && twins.contains(graph.results[i])) graph.results[i] = twins[graph.results[i]];
  }
}

ir::Kernel lowerInPhases(const Graph& graph, const Signature& signature, const Lower& lower) {
  return Splitter(graph, signature, lower).run();
}

}  // namespace opc::lower

// Makes the phases of a kernel from parts of one graph.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "lower/phases.h"
#include "lower/rewrite.h"

namespace opc::lower {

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

inline Argument argumentFor(const Held& held, size_t rank, bool batched) {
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
    return addInput(number, shape, held.batched && !stacked);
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

  // Copies the first rows of a held tensor to an output with `?`. The phase's last size is their number.
  void fill(uint32_t number, Argument declared, uint32_t rows, uint32_t count) {
    const Held& held = holdings_.tensors[rows];
    TermIds shape = copy(held.shape);
    shape[0] = batchCount();
    phase_.count = {firstHeld_ + count};
    addOutput({static_cast<uint32_t>(whole_.inputs.size()) + number}, std::move(declared),
              {.kind = held.kind, .shape = shape}, addInput(rows, shape, false));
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
  TermId addInput(uint32_t number, const TermIds& shape, bool batched) {
    const Held& held = holdings_.tensors[number];
    const auto input = static_cast<uint32_t>(graph_.inputs.size());
    graph_.inputs.push_back({held.kind, true, shape});
    phase_.signature.inputs.push_back(argumentFor(held, shape.size(), batched));
    phase_.operands.push_back({firstHeld_ + number});
    return terms_.add({.form = TermForm::Input, .kind = held.kind, .number = input, .shape = shape});
  }

  TermIds copy(TermIds ids) {
    for (TermId& id : ids) id = copy(id);
    return ids;
  }

  Graph::Tensor copy(Graph::Tensor tensor) {
    tensor.shape = copy(tensor.shape);
    tensor.once = false;
    tensor.kept = {};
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

// The op's own kernel, which has no stages. It has the held tensors, and the preconditions of all phases.
ir::Kernel assemble(const Graph& graph, const Signature& signature, const Holdings& holdings,
                    std::vector<ir::Phase> phases, const Lower& lower);

}  // namespace opc::lower

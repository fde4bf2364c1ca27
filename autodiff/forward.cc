#include "autodiff/forward.h"

#include <algorithm>
#include <map>

#include "autodiff/activity.h"
#include "autodiff/derivatives.h"
#include "autodiff/scans.h"

namespace opc::autodiff {
namespace {

using enum Operator;

// A term's tangent has the term's wide kind, and may lack its leading dimensions. It is absent where it is zero.
class Forward {
 public:
  Forward(Graph& graph, const Signature& derived, std::span<const uint32_t> varied)
      : graph_(graph),
        derived_(derived),
        terms_(graph, derived),
        active_(findActive(graph, varied)),
        derivatives_(terms_, active_),
        tangents_(active_.size()) {
    for (const uint32_t input : varied) {
      inputs_[input] = static_cast<uint32_t>(graph.inputs.size());
      graph.inputs.push_back(Graph::Tensor(graph.inputs[input]));
    }
  }

  void run() {
    for (TermId id{0}; id.index < active_.size(); ++id.index) {
      terms_.cite(terms_[id].span);
      if (terms_[id].form == TermForm::Loop) carryTangents(id);
      if (active_[id.index]) tangents_[id.index] = tangentOf(id);
    }
    keepFaults(graph_);
    const TermIds results = std::exchange(graph_.results, {});
    for (size_t i = 0; Graph::Tensor& output : std::exchange(graph_.outputs, {})) {
      const TermId result = results[i++];
      if (!is(output.kind, kDifferentiable)) continue;
      terms_.cite(terms_[result].span);
      graph_.results.push_back(terms_.convert(output.kind, whole(result)));
      graph_.outputs.push_back(std::move(output));
    }
  }

 private:
  TermId zeroOr(TermId id) {
    return tangents_[id.index] ? tangents_[id.index] : terms_.number(wide(terms_[id].kind), 0);
  }

  // The tangent with all of the term's dimensions.
  TermId whole(TermId id) {
    Term term = terms_[id];
    if (term.form == TermForm::Blank) {
      term.kind = wide(term.kind);
      return terms_.add(std::move(term));
    }
    const TermId tangent = zeroOr(id);
    const TermIds missing(term.shape.begin(), term.shape.end() - std::ssize(terms_[tangent].shape));
    if (missing.empty()) return tangent;
    Term spread{.form = TermForm::Build, .kind = terms_[tangent].kind, .operands = {tangent}, .shape = term.shape};
    std::ranges::copy(terms_.indexesOver(missing), std::back_inserter(spread.operands));
    return terms_.add(std::move(spread));
  }

  // The same form, for a term that is linear in these operands.
  TermId linear(Term term, std::initializer_list<size_t> operands) {
    for (const size_t i : operands) term.operands[i] = whole(term.operands[i]);
    term.kind = wide(term.kind);
    term.kept = false;
    term.name = {};
    return terms_.add(std::move(term));
  }

  TermId tangentOf(TermId id) {
    Term term = terms_[id];
    switch (term.form) {
      case TermForm::Input:
        term.number = inputs_.at(term.number);
        term.name = derived_.inputs[term.number].name;
        return terms_.convert(wide(term.kind), terms_.add(term));
      case TermForm::Convert:
      case TermForm::Fit:
      case TermForm::Provided:
        return terms_.convert(wide(term.kind), zeroOr(term.operands[0]));
      case TermForm::Apply:
        return throughApply(id);
      case TermForm::Select:
        return term.joins ? linear(term, {1, 2})
                          : terms_.select(term.operands[0], zeroOr(term.operands[1]), zeroOr(term.operands[2]));
      case TermForm::Reduce:
      case TermForm::Total:
        return throughReduction(id);
      case TermForm::Scan:
        return throughScan(id);
      case TermForm::Store:
        return linear(term, {0, 2});
      case TermForm::Carried:
        return linear(term, {1});
      case TermForm::Final:
        term.number = terms_[zeroOr(carriedOf(terms_[term.operands[0]], term.number))].number;
        return linear(term, {});
      case TermForm::Scatter:
        std::erase_if(term.operands, [&](TermId part) { return !active_[part.index]; });
        for (TermId& part : term.operands) part = tangents_[part.index];
        return linear(term, {});
      default:  // a Subscript, Build, Part, Join or Cut
        return linear(term, {0});
    }
  }

  TermId throughApply(TermId id) {
    const Term term = terms_[id];
    TermId sum;
    for (size_t i = 0; i < term.operands.size(); ++i) {
      const TermId tangent = tangents_[term.operands[i].index];
      if (!tangent || !passesGradient(term.op, i)) continue;
      const TermId share = derivatives_.alongOperand(id, i, tangent);
      sum = sum ? terms_.apply(Add, {sum, share}) : share;
    }
    return sum;
  }

  TermId throughReduction(TermId id) {
    Term term = terms_[id];
    const TermId element = term.operands[0];
    if (term.form == TermForm::Total) {
      term.operands.resize(2);
      term.quiet = true;
    }
    if (term.reduction == Reduction::Sum || term.reduction == Reduction::Mean) return linear(term, {0});
    const auto all = [&](Reduction reduction, TermId each) {
      return terms_.reduce(reduction, each, term.operands[1], boundIndexes(term));
    };
    if (term.reduction == Reduction::Prod) return alongFactors(terms_, element, whole(element), all);
    return all(Reduction::Sum, terms_.settle(derivatives_.ofElement(id, {whole(element)})));
  }

  TermId throughScan(TermId id) {
    const Term term = terms_[id];
    if (term.reduction == Reduction::Sum) return linear(term, {0});
    const TermId tangent = whole(term.operands[0]);
    if (term.reduction != Reduction::Prod) {
      const Piece picked = throughRunningExtreme(terms_, id, {tangent});
      return terms_.build(terms_.at(tangent, picked.indices), picked.loops);
    }
    return alongFactors(terms_, term.operands[0], tangent, [&](Reduction reduction, TermId row) {
      return terms_.add({.form = TermForm::Scan,
                         .kind = terms_[row].kind,
                         .reduction = reduction,
                         .operands = {row},
                         .shape = term.shape});
    });
  }

  // The tangents of a loop's variables are further variables of it.
  void carryTangents(TermId loop) {
    for (uint32_t i = 0, count = variableCount(terms_[loop]); i < count; ++i) {
      const TermId carried = tangents_[carriedOf(terms_[loop], i).index];
      if (!carried) continue;
      const TermId next = whole(nextOf(terms_[loop], i));
      terms_.edit(carried).number = variableCount(terms_[loop]);
      terms_.edit(loop).operands.insert(terms_[loop].operands.end(), {carried, next});
    }
  }

  Graph& graph_;
  const Signature& derived_;
  Terms terms_;
  std::vector<bool> active_;
  Derivatives derivatives_;
  TermIds tangents_;                     // by term
  std::map<uint32_t, uint32_t> inputs_;  // the position of each varied input's tangent
};

}  // namespace

void keepFaults(Graph& graph) {
  if (!graph.forwardResults.empty()) return;
  for (size_t i = 0; i < graph.results.size(); ++i)
    graph.forwardResults.push_back({graph.results[i], graph.outputs[i].shape, graph.outputs[i].once});
}

void pushForward(Graph& graph, const Signature& derived, std::span<const uint32_t> varied) {
  Forward(graph, derived, varied).run();
}

}  // namespace opc::autodiff

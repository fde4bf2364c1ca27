#include "lower/lists.h"

#include <map>
#include <set>

#include "autodiff/lists.h"
#include "graph/batch.h"
#include "lower/rewrite.h"

namespace opc::lower {
namespace {

bool isLength(const Terms& terms, TermId size, uint32_t list) {
  while (terms[size].form == TermForm::Convert || terms[size].form == TermForm::Fit) size = terms[size].operands[0];
  return terms[size].form == TermForm::Attribute && terms[size].number == list;
}

class SharedCutter {
 public:
  SharedCutter(Graph& graph, const Signature& signature, bool repeatsFormulas)
      : graph_(graph),
        signature_(signature),
        repeatsFormulas_(repeatsFormulas),
        contexts_(findContexts(graph, signature)) {}

  void run() {
    rewrite(graph_, signature_, [&](Terms& terms, TermId id, Term term) { return remake(terms, id, std::move(term)); });
    Terms terms(graph_, signature_);
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      const uint32_t list = listOf(signature_, signature_.outputs[i]);
      if (list != kNoList) graph_.results[i] = whole(terms, graph_.results[i], list);
    }
  }

 private:
  TermId remake(Terms& terms, TermId id, Term term) {
    const uint32_t list = term.form == TermForm::Join ? terms[term.operands[1]].number : contexts_[id.index];
    if (takesRowOfShared(terms, term)) {  // the gradient of x[i] is then one row for each i, and not all of x
      const TermIds shape = terms[term.operands[0]].shape;
      term.operands[0] = terms.add({.form = TermForm::Cut,
                                    .kind = term.kind,
                                    .operands = {term.operands[0], term.operands[1]},
                                    .shape = {shape.begin() + 1, shape.end()}});
      term.operands.erase(term.operands.begin() + 1);
      if (term.operands.size() == 1) return term.operands[0];
    }
    if (list != kNoList && term.form != TermForm::Cut) {
      for (TermId& operand : term.operands) operand = whole(terms, operand, list);
    }
    const TermId made = terms.add(std::move(term));
    if (contexts_[id.index] == kNoList && is(terms[made].kind, kFloat) && mayHaveGradient(terms[made]))
      shared_.insert(made);
    if (repeatsFormulas_) noteFormula(terms, made);
    return made;
  }

  // A formula is an array that lies nowhere in memory. Nor does any array that it is computed from, but for inputs,
  // Joins and what the batch shares.
  void noteFormula(const Terms& terms, TermId id) {
    const Term& term = terms[id];
    const auto differs = [&](TermId part) { return differs_.contains(part); };
    if (term.form != TermForm::Total && (isOfElement(term, signature_) || std::ranges::any_of(term.operands, differs)))
      differs_.insert(id);
    const auto isAtHand = [&](TermId part) {
      const Term& own = terms[part];
      const bool isInMemory = own.form == TermForm::Input || own.form == TermForm::Join;
      return !shared_.contains(part) || formulas_.contains(part) ||
             (terms.freeOf(part).empty() && (isInMemory || own.shape.empty() || !differs(part)));
    };
    const bool isArray = !terms.freeOf(id).empty() || (!term.shape.empty() && differs(id));
    const bool isArithmetic = term.form == TermForm::Build || term.form == TermForm::Subscript ||
                              (autodiff::isElementWise(term) && !autodiff::spreads(term));
    if (shared_.contains(id) && isArray && isArithmetic && std::ranges::all_of(term.operands, isAtHand))
      formulas_.insert(id);
  }

  // The formula as each tensor computes it for itself.
  TermId repeat(Terms& terms, TermId formula, uint32_t list) {
    std::set<TermId> parts;
    for (TermIds pending = {formula}; !pending.empty();) {
      const TermId id = pending.back();
      pending.pop_back();
      if (formulas_.contains(id) && !cuts_.contains({id, list}) && parts.insert(id).second)
        std::ranges::copy(terms[id].operands, std::back_inserter(pending));
    }
    for (const TermId id : parts) {
      Term term = terms[id];
      for (TermId& operand : term.operands) operand = whole(terms, operand, list);
      cuts_[{id, list}] = terms.add(std::move(term));
    }
    return cuts_[{formula, list}];
  }

  static bool mayHaveGradient(const Term& term) { return term.form == TermForm::Input || !term.operands.empty(); }

  bool takesRowOfShared(const Terms& terms, const Term& term) const {
    return term.form == TermForm::Subscript && shared_.contains(term.operands[0]) &&
           terms[term.operands[1]].form == TermForm::Item &&
           isLength(terms, terms[term.operands[0]].shape[0], terms[term.operands[1]].number);
  }

  TermId whole(Terms& terms, TermId id, uint32_t list) {
    if (!shared_.contains(id)) return id;
    if (formulas_.contains(id) && !cuts_.contains({id, list})) return repeat(terms, id, list);
    TermId& cut = cuts_[{id, list}];
    if (cut) return cut;
    const TermId item = terms.add({.form = TermForm::Item, .kind = Kind::Int64, .number = list});
    return cut = terms.add({.form = TermForm::Cut,
                            .kind = terms[id].kind,
                            .number = kUncut,
                            .operands = {id, item},
                            .shape = terms[id].shape,
                            .name = terms[id].name});
  }

  Graph& graph_;
  const Signature& signature_;
  bool repeatsFormulas_;
  std::vector<uint32_t> contexts_;  // by old term
  std::set<TermId> shared_;         // the new terms that may have a gradient, and are computed once
  std::set<TermId> differs_;        // between batch elements
  std::set<TermId> formulas_;
  std::map<std::pair<TermId, uint32_t>, TermId> cuts_;
};

}  // namespace

std::vector<uint32_t> findContexts(const Graph& graph, const Signature& signature) {
  std::vector<uint32_t> contexts = findLists(graph, signature);
  const Domains domains(graph, signature);
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    if (contexts[at] == kNoList) continue;
    for (const TermId operand : graph.terms[{at}].operands) {
      if (!domains[operand].free.empty() || !domains[operand].steps.empty()) contexts[operand.index] = contexts[at];
    }
  }
  return contexts;
}

void cutShared(Graph& graph, const Signature& signature, bool repeatsFormulas) {
  SharedCutter(graph, signature, repeatsFormulas).run();
}

bool accumulatesForEachElement(const Graph& graph, const Signature& signature) {
  const auto isSum = [&](TermId id) { return accumulates(graph, graph.terms[id]); };
  return hasBatch(graph, signature) && std::ranges::any_of(graph.terms, [&](const Term& term) {
           return term.form != TermForm::Total && std::ranges::any_of(term.operands, isSum);
         });
}

}  // namespace opc::lower

#include "lower/lists.h"

#include <map>
#include <set>

#include "graph/lists.h"
#include "lower/rewrite.h"

namespace opc::lower {
namespace {

bool isLength(const Terms& terms, TermId size, uint32_t list) {
  while (terms[size].form == TermForm::Convert || terms[size].form == TermForm::Fit) size = terms[size].operands[0];
  return terms[size].form == TermForm::Attribute && terms[size].number == list;
}

class SharedCutter {
 public:
  SharedCutter(Graph& graph, const Signature& signature)
      : graph_(graph), signature_(signature), contexts_(findContexts(graph, signature)) {}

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
    return made;
  }

  static bool mayHaveGradient(const Term& term) { return term.form == TermForm::Input || !term.operands.empty(); }

  bool takesRowOfShared(const Terms& terms, const Term& term) const {
    return term.form == TermForm::Subscript && shared_.contains(term.operands[0]) &&
           terms[term.operands[1]].form == TermForm::Item &&
           isLength(terms, terms[term.operands[0]].shape[0], terms[term.operands[1]].number);
  }

  TermId whole(Terms& terms, TermId id, uint32_t list) {
    if (!shared_.contains(id)) return id;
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
  std::vector<uint32_t> contexts_;  // by old term
  std::set<TermId> shared_;         // the new terms that may have a gradient, and are computed once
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

void cutShared(Graph& graph, const Signature& signature) { SharedCutter(graph, signature).run(); }

}  // namespace opc::lower

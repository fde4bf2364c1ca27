// What batch elements share gets the sum of their gradients, and passes that on once.
#include <unordered_map>

#include "autodiff/pieces.h"
#include "graph/batch.h"
#include "lower/phases.h"
#include "lower/rewrite.h"
#include "lower/storage.h"

namespace opc::lower {
namespace {

// The shared values that the op computes once, and whose gradients would cost each element more than all else it does.
// The last comes first.
TermIds findCostly(Graph& graph, const Signature& signature) {
  if (!hasBatch(graph, signature)) return {};
  const Domains domains(graph, signature);
  const Terms terms(graph, signature);
  std::vector<bool> kept = findKept(graph, domains);
  for (uint32_t at = 0; at < kept.size(); ++at) kept[at] = kept[at] || graph.terms[{at}].form == TermForm::Join;
  const Room room(graph, domains, signature, kept);
  const auto isUniform = [&](TermId size) { return domains[size].uniform; };
  const auto isSized = [&](TermId index) { return isUniform(graph.terms[index].operands[0]); };

  std::vector<bool> isLong;  // by term: whether it is shared, and such a cost
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    const Term& term = graph.terms[id];
    Growth work = room.sizeOf(id);
    if (term.form == TermForm::Reduce) work.merge(growthOf(graph, boundIndexes(term)));
    const bool inherits = std::ranges::any_of(term.operands, [&](TermId each) { return isLong[each.index]; });
    isLong.push_back(!room.differs(id) && term.form != TermForm::Total && is(term.kind, kFloat) &&
                     (inherits || ((term.form == TermForm::Reduce || kept[id.index]) && !room.elementsHave(work))));
  }

  TermIds costly;
  std::vector<bool> read(graph.terms.size());    // by a batch element
  std::vector<bool> picked(graph.terms.size());  // from, by a subscript that reads little of it
  for (size_t i = 0; i < graph.results.size(); ++i) {
    if (!graph.outputs[i].once) read[graph.results[i].index] = true;
  }
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    const Term& term = graph.terms[{at}];
    const Domain& domain = domains[{at}];
    const bool isComputed = !term.operands.empty() && term.form != TermForm::Total && is(term.kind, kFloat);
    const bool isOnce = kept[at] || (term.form == TermForm::Reduce && domain.free.size() <= 1);
    if (read[at] && isComputed && !room.differs({at}) && ((isOnce && isLong[at]) || picked[at]) &&
        std::ranges::all_of(term.shape, isUniform) && std::ranges::all_of(domain.free, isSized)) {
      costly.push_back({at});
    } else if (read[at] || term.form == TermForm::Total) {
      const size_t values = term.form == TermForm::Provided ? 1 : term.operands.size();
      for (const TermId operand : std::span(term.operands).first(values)) read[operand.index] = true;
      if (term.form == TermForm::Subscript && autodiff::readsFew(graph, terms, term) &&
          !room.elementsHave(room.sizeOf(term.operands[0]))) {
        picked[term.operands[0].index] = true;
      }
    }
  }
  return costly;
}

TermId spread(Terms& terms, TermId shared) {
  const Term& term = terms[shared];
  return terms.add({.form = TermForm::Provided,
                    .kind = term.kind,
                    .number = kSpreads,
                    .operands = {shared},
                    .shape = term.shape,
                    .name = term.name});
}

// What elements read in place of `own`, whose `twin` runs once. The faults stay with the elements.
TermId readThroughSpread(Terms& terms, TermId own, TermId twin) {
  Term value{.form = TermForm::Provided, .kind = terms[own].kind, .shape = terms[own].shape, .name = terms[own].name};
  Term array{.form = TermForm::Build, .kind = value.kind, .operands = {twin}};
  for (const TermId index : terms.freeOf(twin)) {
    array.operands.push_back(index);
    array.shape.push_back(terms[index].operands[0]);
  }
  std::ranges::copy(value.shape, std::back_inserter(array.shape));
  const TermId whole = spread(terms, array.operands.size() > 1 ? terms.add(std::move(array)) : twin);
  value.operands = {terms.at(whole, TermIds(terms.freeOf(own)), value.shape.size()), own};
  return terms.add(std::move(value));
}

}  // namespace

void separateShared(Graph& graph, const Signature& signature) {
  const TermIds costly = findCostly(graph, signature);
  if (costly.empty() && !hasPhases(graph)) return;
  TermIds roots = costly;
  for (size_t i = 0; i < graph.results.size(); ++i) {
    if (graph.outputs[i].once) roots.push_back(graph.results[i]);
  }
  const std::vector<bool> runsOnce = findReached(graph, roots, false);
  std::unordered_map<TermId, TermId> twins;  // by the elements' term, the one that runs once
  rewrite(graph, signature, [&](Terms& terms, TermId id, Term term) {
    TermId own = terms.add(term);
    const bool isSource = term.form == TermForm::Total || term.form == TermForm::Input;
    if (isSource && is(term.kind, kFloat) && !isOfElement(term, signature)) {
      const TermId read = spread(terms, own);
      twins[read] = own;
      return read;
    }
    const bool mayBeSize = terms.isUniform(own) && !is(term.kind, kFloat);
    if (isSource || mayBeSize || !runsOnce[id.index]) return own;
    for (TermIds* parts : {&term.operands, &term.shape}) {
      for (TermId& part : *parts) part = twins.contains(part) ? twins[part] : part;
    }
    const TermId twin = terms.add(std::move(term));
    if (std::ranges::binary_search(costly, id, std::greater<>())) own = readThroughSpread(terms, own, twin);
    twins[own] = twin;
    return own;
  });
  for (size_t i = 0; i < graph.results.size(); ++i) {
    if (graph.outputs[i].once && twins.contains(graph.results[i])) graph.results[i] = twins[graph.results[i]];
  }
}

}  // namespace opc::lower

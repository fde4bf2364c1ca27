#include "testing/reference/refs.h"

#include <map>
#include <set>

#include "graph/domains.h"

namespace opc::testing::reference {
namespace {

// By term: a number that equal expressions share. An Index is equal to any other of its extent.
std::vector<uint64_t> numberExpressions(const Graph& graph) {
  std::vector<uint64_t> numbers;
  std::map<std::tuple<TermForm, Kind, Operator, Reduction, std::vector<uint64_t>>, uint64_t> known;
  for (const Term& term : graph.terms) {
    std::vector<uint64_t> parts = {term.number, term.bits.real, term.updatesBefore};
    if (term.form == TermForm::Call) parts[0] = reinterpret_cast<uintptr_t>(graph.calls[term.number].callee);
    for (const TermId operand : term.operands) parts.push_back(operand ? numbers[operand.index] : 0);
    numbers.push_back(
        known.try_emplace({term.form, term.kind, term.op, term.reduction, parts}, known.size()).first->second);
  }
  return numbers;
}

std::set<TermId> usedBy(const Graph& graph, TermIds pending) {
  std::set<TermId> used;
  while (!pending.empty()) {
    const TermId id = pending.back();
    pending.pop_back();
    if (id && used.insert(id).second && graph.terms[id].form != TermForm::Total)
      std::ranges::copy(graph.terms[id].operands, std::back_inserter(pending));
  }
  return used;
}

}  // namespace

std::vector<Sight> findSights(const Graph& graph, const Signature& signature) {
  std::vector<Sight> sights(graph.terms.size());
  if (graph.updates.empty() || !hasBatch(graph, signature)) return sights;
  const std::vector<uint64_t> expressions = numberExpressions(graph);
  const auto same = [&](TermId a, TermId b) { return expressions[a.index] == expressions[b.index]; };
  TermIds roots;
  for (const Graph::Update& update : graph.updates)
    forEachTermOfUpdate(update, [&](TermId id) { roots.push_back(id); });
  const std::set<TermId> usedByAny = usedBy(graph, roots);
  std::vector<uint32_t> earlier(graph.inputs.size());
  for (const Graph::Update& update : graph.updates) {
    const uint32_t ordinal = earlier[update.input]++;
    if (isBatched(signature.inputs[update.input]) || update.inPlace || update.once) continue;
    // What the term sees if this update accumulates.
    const auto sightOf = [&](TermId id) {
      const Term& read = graph.terms[id];
      const Term& array = read.form == TermForm::Subscript ? graph.terms[read.operands[0]] : read;
      if (array.form != TermForm::Input || array.number != update.input) return Sight::AtCall;
      if (read.operands.size() <= update.indices.size() ||
          !std::equal(update.indices.begin(), update.indices.end(), read.operands.begin() + 1, same))
        return Sight::Unclear;
      return ordinal > 0 && array.updatesBefore == ordinal ? Sight::EarlierStatements : Sight::EarlierElements;
    };
    bool accumulates = false;
    for (const TermId id : usedBy(graph, {update.value, update.guard})) {
      sights[id.index] = std::max(sights[id.index], sightOf(id));
      accumulates = accumulates || sightOf(id) > Sight::Unclear;
    }
    for (const TermId id : usedByAny) {
      if (accumulates && sightOf(id) > Sight::Unclear) sights[id.index] = std::max(sights[id.index], sightOf(id));
    }
  }
  return sights;
}

}  // namespace opc::testing::reference

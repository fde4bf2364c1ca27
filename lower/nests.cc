// A gradient has no room for an array over a whole loop nest, so it computes the elements again. This makes that cost
// no more than the nest, and give the same bits where they are compared.
#include <map>
#include <optional>

#include "graph/batch.h"
#include "ir/in_order.h"
#include "lower/passes.h"
#include "lower/rewrite.h"
#include "lower/storage.h"
#include "support/mapped.h"

namespace opc::lower {
namespace {

// A value that is compared with its maximum is kept if there is room. Otherwise so are the sums in it, or those are
// taken in order.
void fixOrderOfSums(Graph& graph, const Domains& domains, const Room& room) {
  std::vector<bool> recomputed(graph.terms.size());
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    Term& term = graph.terms[{at}];
    const bool storable = canStore(graph, domains, {at});
    const bool compared = (std::exchange(term.kept, false) && storable) || recomputed[at];
    if (!compared || domains[{at}].repeatable) continue;
    term.kept = storable && room.holds({at});
    if (term.kept) continue;
    if (term.form == TermForm::Reduce && term.reduction != Reduction::Max && term.reduction != Reduction::Min &&
        is(term.kind, kFloat)) {
      term.number = ir::kInOrder;
    }
    for (const TermId operand : term.operands) recomputed[operand.index] = true;
  }
}

// The loops for a sum such as `sum(g[i, j] * x[j, d] for j)`, whose g takes a loop of its own and has no room. As a
// reduction for each i and d, it would compute g for each d again. In the order i, j, d it does not.
std::optional<TermIds> betterLoops(const Graph& graph, const Domains& domains, const std::vector<bool>& tooLong,
                                   TermId id) {
  const Term& sum = graph.terms[id];
  const TermIds& outer = domains[id].free;
  const std::span<const TermId> bound = boundIndexes(sum);
  TermIds first;
  std::set<TermId> seen;
  for (TermIds pending = {sum.operands[0], sum.operands[1]}; !pending.empty();) {
    const TermId part = pending.back();
    pending.pop_back();
    if (!tooLong[part.index] || !seen.insert(part).second || domains[part].rank > 0) continue;
    const TermIds& free = domains[part].free;
    if (std::ranges::includes(free, outer)) {
      if (graph.terms[part].form != TermForm::Reduce)
        std::ranges::copy(graph.terms[part].operands, std::back_inserter(pending));
    } else if (std::ranges::find_first_of(free, bound) != free.end() && free.size() > first.size()) {
      first = free;
    }
  }
  if (first.empty()) return std::nullopt;
  TermIds rest = outer;
  rest.insert(rest.end(), bound.begin(), bound.end());
  std::ranges::sort(rest);
  std::ranges::copy_if(rest, std::back_inserter(first), [&](TermId i) { return std::ranges::count(first, i) == 0; });
  return first;
}

}  // namespace

void fitNests(Graph& graph, const Signature& signature) {
  if (!isLimitedToRoom(graph, signature)) return;
  const Domains domains(graph, signature);
  const Room room = roomOf(graph, domains, signature);
  fixOrderOfSums(graph, domains, room);

  TermIds results;
  for (const Graph::Array& result : graph.forwardResults) results.push_back(result.value);
  const std::vector<bool> hasFaults = findReached(graph, results, true);
  const std::vector<bool> tooLong = findLoopsWithoutRoom(graph, domains, room);
  const auto isSized = [&](TermId index) { return domains[graph.terms[index].operands[0]].uniform; };
  std::map<TermId, TermIds> nests;
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    const Term& term = graph.terms[id];
    if (term.form != TermForm::Reduce || term.reduction != Reduction::Sum || !is(term.kind, kFloat) || term.kept ||
        term.number == ir::kInOrder || hasFaults[id.index] || !room.holds(room.sizeOf(id), /*forEachElement=*/false) ||
        !std::ranges::all_of(domains[id].free, isSized)) {
      continue;
    }
    if (std::optional<TermIds> loops = betterLoops(graph, domains, tooLong, id)) nests[id] = std::move(*loops);
  }
  if (nests.empty()) return;

  TermIds moved(graph.terms.size());
  rewrite(graph, signature, [&](Terms& terms, TermId id, Term term) {
    if (!nests.contains(id)) return moved[id.index] = terms.add(std::move(term));
    const TermIds place = mapped<TermId>(domains[id].free, [&](TermId index) { return moved[index.index]; });
    Term part{.form = TermForm::Part,
              .kind = term.kind,
              .number = static_cast<uint32_t>(place.size()),
              .operands = {terms.orZero(term.operands[1], term.operands[0])}};
    std::ranges::copy(place, std::back_inserter(part.operands));
    for (const TermId index : nests[id]) part.operands.push_back(moved[index.index]);
    const TermIds shape = mapped<TermId>(place, [&](TermId index) { return terms[index].operands[0]; });
    const TermId parts = terms.add(std::move(part));
    return terms.at(terms.add({.form = TermForm::Scatter, .kind = term.kind, .operands = {parts}, .shape = shape}),
                    place);
  });
}

}  // namespace opc::lower

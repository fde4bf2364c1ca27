#include "lower/room.h"

#include "graph/batch.h"
#include "graph/lists.h"

namespace opc::lower {
namespace {

bool anyCovers(const std::set<Growth>& arrays, const Growth& size) {
  return std::ranges::any_of(arrays, [&](const Growth& each) { return covers(each, size); });
}

// For all the tensors of the list, if there is one.
Growth forAll(uint32_t list, Growth each) {
  if (list != kNoList) each.merge(growthOfAttribute(list));
  return each;
}

}  // namespace

Room::Room(const Graph& graph, const Domains& domains, const Signature& signature, const std::vector<bool>& stored)
    : graph_(graph), domains_(domains), lists_(findLists(graph, signature)) {
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    const Term& term = graph.terms[id];
    const auto differs = [&](TermId part) -> bool { return differs_[part.index]; };
    // Each batch element runs every loop.
    const bool isOwn = isOfElement(term, signature) || isResident(term) || term.form == TermForm::Step;
    differs_.push_back(term.form != TermForm::Total && (isOwn || std::ranges::any_of(term.operands, differs) ||
                                                        std::ranges::any_of(term.shape, differs)));
    if (stored[id.index]) (differs_.back() ? ofElement_ : shared_).insert(sizeOf(id));
  }
  const bool batched = hasBatch(graph, signature);
  const auto add = [&](const std::vector<Graph::Tensor>& tensors, const std::vector<Argument>& declared) {
    for (size_t i = 0; i < std::min(tensors.size(), declared.size()); ++i)
      (!batched || isBatched(declared[i]) ? ofElement_ : shared_)
          .insert(forAll(listOf(signature, declared[i]), growthOf(graph, tensors[i].shape)));
  };
  add(graph.inputs, signature.inputs);
  add(graph.outputs, signature.outputs);
}

bool Room::holds(const Growth& size, bool forEachElement) const {
  return size.size() < 2 || elementsHave(size) || (!forEachElement && anyCovers(shared_, size));
}

bool Room::elementsHave(const Growth& size) const { return size.empty() || anyCovers(ofElement_, size); }

Growth Room::sizeOf(TermId id) const {
  TermIds sizes = graph_.terms[id].shape;
  for (const TermId index : domains_[id].free) sizes.push_back(graph_.terms[index].operands[0]);
  for (TermId& size : sizes) size = domains_[size].limit ? domains_[size].limit : size;
  return forAll(lists_[id.index], growthOf(graph_, sizes));
}

}  // namespace opc::lower

#include "graph/domains.h"

#include <algorithm>

namespace opc {
namespace {

// A sum may be reordered, or fused with a product, differently in each loop that computes it.
bool isExact(const Term& term) {
  if (!is(term.kind, kFloat | kComplex)) return true;
  if (term.form == TermForm::Reduce) return term.reduction == Reduction::Max || term.reduction == Reduction::Min;
  return term.form != TermForm::Apply || is(term.kind, kFloat);
}

}  // namespace

bool hasBatch(const Graph& graph, const Signature& signature) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (graph.inputs[i].present && isBatched(signature.inputs[i])) return true;
  }
  return false;
}

std::vector<bool> findUsed(const Graph& graph) {
  std::vector<bool> used(graph.terms.size());
  const auto use = [&](TermId id) {
    if (id) used[id.index] = true;
  };
  forEachRootTerm(graph, use);
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    if (!used[at]) continue;
    std::ranges::for_each(graph.terms[{at}].operands, use);
    std::ranges::for_each(graph.terms[{at}].shape, use);
  }
  return used;
}

Domains::Domains(const Graph& graph, const Signature& signature) {
  domains_.reserve(graph.terms.size());
  extend(graph, signature);
  findSizing(graph);
}

void Domains::extend(const Graph& graph, const Signature& signature) {
  while (domains_.size() < graph.terms.size()) {
    const Term& term = graph.terms[{static_cast<uint32_t>(domains_.size())}];
    Domain domain{.rank = term.shape.size(), .uniform = term.shape.empty(), .repeatable = isExact(term)};
    for (const auto* parts : {&term.operands, &term.shape}) {
      for (TermId part : *parts) {
        const Domain& other = (*this)[part];
        domain.free.insert(domain.free.end(), other.free.begin(), other.free.end());
        domain.steps.insert(domain.steps.end(), other.steps.begin(), other.steps.end());
        domain.uniform = domain.uniform && other.uniform;
        domain.repeatable = domain.repeatable && other.repeatable;
        domain.ragged = domain.ragged || (other.ragged && other.size() > 0);
      }
    }
    for (TermIds* ids : {&domain.free, &domain.steps}) {
      std::ranges::sort(*ids);
      ids->erase(std::unique(ids->begin(), ids->end()), ids->end());
    }
    for (TermId index : boundIndexes(term)) std::erase(domain.free, index);
    if (term.form == TermForm::Index) {
      domain.ragged = !domain.free.empty();
      domain.free.push_back({static_cast<uint32_t>(domains_.size())});
      domain.uniform = false;
    } else if (term.form == TermForm::Step) {
      domain.steps.push_back({static_cast<uint32_t>(domains_.size())});
      domain.uniform = false;
    } else if (term.form == TermForm::Loop) {
      std::erase(domain.steps, term.operands[0]);
    } else if (term.form == TermForm::Position || term.form == TermForm::Total) {
      domain = {.rank = term.shape.size()};
    } else if (term.form == TermForm::Join || term.form == TermForm::Cut) {
      domain = {.rank = term.shape.size(), .repeatable = domain.repeatable};
    } else if (term.form == TermForm::Input) {
      const Argument& declared = signature.inputs[term.number];
      domain.uniform = domain.uniform && !isBatched(declared) && declared.lengthAttr.empty();
    }
    if (term.form == TermForm::Extent && domain.free.empty()) domain.limit = (*this)[term.operands[0]].limit;
    if (term.bounded && term.op == Operator::Clamp && domain.free.empty() && (*this)[term.operands[2]].uniform) {
      domain.limit = term.operands[2];
    }
    if (isResident(term) || takesRow(term)) {
      domain.ragged = false;
      domain.repeatable = true;
    }
    domains_.push_back(std::move(domain));
  }
}

void Domains::findSizing(const Graph& graph) {
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    const Term& term = graph.terms[{at}];
    if (!domains_[at].sizing && !takesSizes(term)) continue;
    for (TermId operand : std::span(term.operands).first(term.form == TermForm::Extent ? 1 : term.operands.size()))
      domains_[operand.index].sizing = domains_[operand.index].uniform;
  }
}

}  // namespace opc

#include "graph/domains.h"

#include <algorithm>

namespace opc {
namespace {

// A sum may be reordered, or fused with a product, differently in each loop that computes it.
bool isExact(const Term& term) {
  using enum Operator;
  if (!is(term.kind, kFloat | kComplex)) return true;
  if (term.form == TermForm::Reduce) return term.reduction == Reduction::Max || term.reduction == Reduction::Min;
  constexpr Operator kExact[] = {Mul, Plus, Neg, Abs, Min, Max, Clamp, Floor, Ceil, Trunc, Round};
  return term.form != TermForm::Apply || (is(term.kind, kFloat) && std::ranges::count(kExact, term.op) != 0);
}

}  // namespace

bool hasBatch(const Graph& graph, const Signature& signature) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (graph.inputs[i].present && isBatched(signature.inputs[i])) return true;
  }
  return false;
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
        domain.uniform = domain.uniform && other.uniform;
        domain.repeatable = domain.repeatable && other.repeatable;
        domain.ragged = domain.ragged || (other.ragged && other.size() > 0);
      }
    }
    std::sort(domain.free.begin(), domain.free.end());
    domain.free.erase(std::unique(domain.free.begin(), domain.free.end()), domain.free.end());
    for (TermId index : boundIndexes(term)) std::erase(domain.free, index);
    if (term.form == TermForm::Index) {
      domain.ragged = !domain.free.empty();
      domain.free.push_back({static_cast<uint32_t>(domains_.size())});
      domain.uniform = false;
    } else if (term.form == TermForm::Input) {
      const std::optional<Shape>& declared = signature.inputs[term.number].shape;
      domain.uniform = domain.uniform && !(declared && declared->batched);
    }
    if (term.form == TermForm::Extent && domain.free.empty()) domain.limit = (*this)[term.operands[0]].limit;
    if (term.bounded && term.op == Operator::Clamp && domain.free.empty() && (*this)[term.operands[2]].uniform) {
      domain.limit = term.operands[2];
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

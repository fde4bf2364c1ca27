// Adds terms to a graph, and the adjoints that reverse mode makes of them.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "graph/domains.h"

namespace opc::autodiff {

// The gradient by a term, in its wide kind. It has no Index or dimension that the term lacks, and may have fewer.
// Where the mask is false the term was discarded: the gradient is then exactly zero, whatever it is multiplied by.
struct Adjoint {
  TermId value;
  TermId mask;          // none is true
  bool zeroed = false;  // `value` is already zero where the mask is false
  // What `value` has yet to be divided by, or none. In 1 / exp(x), the adjoint of exp(x) underflows long before that
  // of x does. So the division waits until it can be applied to the large slope that follows.
  TermId divisor;

  // A copy with another value, and the same mask and pending division.
  Adjoint with(TermId other) const { return {.value = other, .mask = mask, .divisor = divisor}; }
  // A copy that is yet to be divided by `pending`. This one must have no division pending.
  Adjoint over(TermId pending) const { return {.value = value, .mask = mask, .divisor = pending}; }
};

// Any call may invalidate references to terms and domains.
class Terms {
 public:
  Terms(Graph& graph, const Signature& signature) : graph_(graph), signature_(signature), domains_(graph, signature) {}

  const Term& operator[](TermId id) const { return graph_.terms[id]; }
  const TermIds& freeOf(TermId id) const { return domains_[id].free; }
  const TermIds& stepsOf(TermId id) const { return domains_[id].steps; }
  bool variesWith(TermId id, TermId step) const { return std::ranges::binary_search(stepsOf(id), step); }
  bool uses(TermId id, TermId index) const { return std::ranges::binary_search(freeOf(id), index); }
  // Whether a Temporary can have an element for each value of the term's free Indexes.
  bool canStore(TermId id) const;
  bool isUniform(TermId id) const { return domains_[id].uniform; }
  bool isRepeatable(TermId id) const { return domains_[id].repeatable; }
  bool isTrue(TermId id) const { return (*this)[id].form == TermForm::Constant && (*this)[id].bits.real != 0; }
  bool applies(TermId id, Operator op) const { return (*this)[id].form == TermForm::Apply && (*this)[id].op == op; }
  // The value of a Constant of float32 or float64, and NaN for any other term.
  double numberOf(TermId id) const;
  bool isNumber(TermId id, double value) const { return numberOf(id) == value; }
  // Whether two terms are the same expression. False if they are deeper than `depth`.
  bool same(TermId a, TermId b, int depth = 6) const;
  // The term without the Builds that an inlined call on scalars leaves around it.
  TermId unwrapped(TermId id) const;
  Term& edit(TermId id) { return graph_.terms[id]; }
  // Sets the span of the terms that are added from now on.
  void cite(Span span) { span_ = span; }

  TermId add(Term term);
  // Gives `better`, with the term's name; or adds the term if that is none.
  TermId inPlaceOf(Term term, TermId better);
  TermId integer(int64_t value);
  TermId truth();
  // `kind` is float32 or float64.
  TermId number(Kind kind, double value);
  TermId apply(Operator op, TermIds operands);
  // The second operand is a float constant of the first one's kind.
  TermId applyWith(Operator op, TermId a, double b) { return apply(op, {a, number((*this)[a].kind, b)}); }
  TermId select(TermId condition, TermId then, TermId otherwise);
  TermId orZero(TermId condition, TermId value) { return select(condition, value, number((*this)[value].kind, 0)); }
  TermId convert(Kind kind, TermId value);
  // a && b, where an absent operand is true.
  TermId both(TermId a, TermId b);
  // With no Indexes it is a Total, over the batch.
  TermId reduce(Reduction reduction, TermId element, TermId filter, std::span<const TermId> indexes);

  TermIds indexesOver(TermIds sizes);
  // array[indices], once the array is broadcast to indices.size() + rank dimensions. So a scalar is returned as it is.
  TermId at(TermId array, std::span<const TermId> indices, size_t rank = 0);
  TermId build(TermId element, std::span<const TermId> indexes);
  // The scalar `value`, with `index` replaced.
  TermId substitute(TermId value, TermId index, TermId replacement);

  // Applies `change`, which may give none, to the element inside any Builds, and puts the result in the same Builds.
  template <class Change>
  TermId inBuilds(TermId id, Change change) {
    TermIds builds;
    for (id = unwrapped(id); (*this)[id].form == TermForm::Build; id = unwrapped((*this)[id].operands[0]))
      builds.push_back(id);
    for (id = change(id); id && !builds.empty(); builds.pop_back()) {
      Term build = (*this)[builds.back()];
      build.operands[0] = id;
      build.name = {};
      id = add(std::move(build));
    }
    return id;
  }

  // The adjoint with no division left to do.
  Adjoint divided(const Adjoint& adjoint);
  // The adjoint's value, zero where it is masked.
  TermId settle(const Adjoint& adjoint);
  Adjoint restrict(const Adjoint& adjoint, TermId condition);
  // An adjoint that is masked where it is zero, for a sum to which perhaps nothing was added.
  Adjoint sparse(TermId value) { return {value, applyWith(Operator::Ne, value, 0), true}; }
  // a + b, where `a` may be empty.
  Adjoint plus(const Adjoint& a, const Adjoint& b);
  // The sum of a scalar adjoint over the Indexes.
  Adjoint sum(const Adjoint& adjoint, std::span<const TermId> indexes);

  // Applies `change` to each of the adjoint's terms.
  template <class Change>
  static Adjoint map(Adjoint adjoint, Change change) {
    adjoint.value = change(adjoint.value);
    if (adjoint.mask) adjoint.mask = change(adjoint.mask);
    if (adjoint.divisor) adjoint.divisor = change(adjoint.divisor);
    return adjoint;
  }

 private:
  using Pairs = std::vector<std::pair<TermId, TermId>>;

  bool same(TermId a, TermId b, int depth, Pairs& bound) const;
  TermId elementWise(Term term);
  TermId longerOf(TermId size, TermId other) const;

  Graph& graph_;
  const Signature& signature_;
  Domains domains_;
  Span span_;
};

}  // namespace opc::autodiff

// A func with a loop may be applied to an array, and its Loop is then a function of that array's Indexes. Such a
// statement moves into a Loop over all their values, which keeps each result in a row of an array.
#include <map>

#include "autodiff/copier.h"
#include "autodiff/loops.h"
#include "lower/passes.h"
#include "lower/rewrite.h"

namespace opc::lower {
namespace {

using enum Operator;

// By term: whether it is a statement with free Indexes, and no Loop around it has any.
std::vector<bool> findOpen(const Graph& graph, const Signature& signature) {
  const Domains domains(graph, signature);
  std::vector<bool> open = findUsed(graph);
  std::set<TermId> inOpen;  // Steps
  for (uint32_t at = graph.terms.size(); at-- > 0;) {
    const Term& term = graph.terms[{at}];
    const auto isUniform = [&](TermId size) { return domains[size].uniform; };
    if (open[at] && isResident(term) && !std::ranges::all_of(term.shape, isUniform)) {
      throw autodiff::LoopLimit{term.span, "a call gives this variable a size that is data",
                                "pass the whole array, and its length as another input"};
    }
    const bool isInside = inOpen.contains(domains[{at}].step());
    const bool isFree = !domains[{at}].free.empty();
    if (open[at] && term.form == TermForm::Loop && (isInside || isFree)) inOpen.insert(term.operands[0]);
    open[at] = open[at] && isFree && !isInside && (term.form == TermForm::Loop || term.form == TermForm::Store);
  }
  return open;
}

// A uniform size that this one never exceeds, or none.
TermId limitOf(const Terms& terms, TermId size) {
  while (!terms.isUniform(size) && terms[size].form == TermForm::Extent) size = terms[size].operands[0];
  if (terms.isUniform(size)) return size;
  return terms[size].bounded && terms.applies(size, Clamp) && terms.isUniform(terms[size].operands[2])
             ? terms[size].operands[2]
             : TermId{};
}

// What stands for each of the values, which have the same free Indexes.
TermIds close(Terms& terms, const TermIds& values) {
  const TermIds free = terms.freeOf(values[0]);
  const Span span = terms[values[0]].span;
  const auto times = [&](TermId product, TermId factor) {
    return product ? terms.apply(Mul, {product, factor}) : factor;
  };
  TermIds sizes;
  TermId count;
  TermId needed;  // less than the count, if the outermost extent is data
  TermId position;
  for (const TermId index : free) {
    const TermId extent = terms[index].operands[0];
    const TermId limit = limitOf(terms, extent);
    if (!limit) {
      throw autodiff::LoopLimit{terms[index].span,
                                "this extent is data with no bound, so what it repeats cannot have a loop",
                                "write a `for` statement, or give it a size and a filter: `for k in K if k < n`"};
    }
    sizes.push_back(terms.apply(Max, {limit, terms.integer(0)}));
    if (needed || (!count && limit != extent)) needed = times(needed, needed ? sizes.back() : extent);
    count = times(count, sizes.back());
    position = position ? terms.apply(Add, {times(position, sizes.back()), index}) : index;
  }
  autodiff::LoopDraft loop(terms, count);
  std::map<TermId, TermId> digits;
  TermId rest = loop.step();
  for (size_t i = free.size(); i-- > 0;) {
    digits[free[i]] = i == 0 ? rest : terms.apply(Rem, {rest, sizes[i]});
    rest = terms.apply(Div, {rest, sizes[i]});
  }
  autodiff::TermCopier copier(terms, digits);
  copier.replace = [&](TermId id) {
    if (std::ranges::none_of(boundIndexes(terms[id]), [&](TermId index) { return digits.contains(index); }))
      return TermId{};
    for (const auto& [index, digit] : digits)
      id = terms.uses(id, index) ? autodiff::substituted(terms, id, index, digit) : id;
    return id;
  };
  TermIds next;
  for (const TermId value : values) {
    const TermId each = copier.copy(value);
    terms.cite(span);
    Term rows{
        .form = TermForm::Blank, .kind = terms[value].kind, .shape = terms[value].shape, .name = terms[value].name};
    rows.shape.insert(rows.shape.begin(), count);
    next.push_back(autodiff::storeRow(terms, loop.carry(terms.add(rows), rows), {loop.step()}, each, {}, false));
  }
  const TermId done = needed ? terms.apply(Ge, {terms.apply(Add, {loop.step(), terms.integer(1)}), needed}) : needed;
  TermIds results = loop.finish(next, {.form = TermForm::Loop, .number = kStepsApart}, done);
  for (TermId& rows : results) rows = terms.at(rows, {&position, 1}, terms[rows].shape.size() - 1);
  return results;
}

}  // namespace

// The checker knows a bound only once it has seen the element, so it writes [e for i in n][:bounded n].
void boundIndexesOfStatements(Graph& graph, const Signature& signature) {
  const auto isStored = [](const Term& term) { return isResident(term) || takesRow(term); };
  if (std::ranges::none_of(graph.terms, isStored)) return;
  const Domains domains(graph, signature);
  std::set<TermId> repeating;
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    if (isStored(graph.terms[id])) repeating.insert(domains[id].free.begin(), domains[id].free.end());
  }
  const auto sizeIn = [&](TermId bounded) {
    const TermId size = graph.terms[bounded].operands[0];
    return graph.terms[size].form == TermForm::Provided ? graph.terms[size].operands[0] : size;
  };
  bool changed = false;
  for (const Term& cut : graph.terms) {
    if (cut.form != TermForm::Subscript || !cut.covered) continue;
    Term& build = graph.terms[cut.operands[0]];
    for (size_t d = 1; build.form == TermForm::Build && d < std::min(build.operands.size(), cut.operands.size()); ++d) {
      const Term& outer = graph.terms[cut.operands[d]];
      if (outer.form != TermForm::Index || !repeating.contains(build.operands[d])) continue;
      TermId& extent = graph.terms[build.operands[d]].operands[0];
      if (!graph.terms[outer.operands[0]].bounded || sizeIn(outer.operands[0]) != extent) continue;
      extent = build.shape[d - 1] = outer.operands[0];
      changed = true;
    }
  }
  if (changed) reorder(graph, signature);
}

void closeStatements(Graph& graph, const Signature& signature) {
  for (std::vector<bool> open; std::ranges::count(open = findOpen(graph, signature), true) > 0;) {
    std::map<TermId, TermIds> results;  // by Loop
    rewrite(graph, signature, [&](Terms& terms, TermId id, Term term) {
      if (term.form == TermForm::Final && results.contains(term.operands[0]))
        return results[term.operands[0]][term.number];
      const TermId copy = terms.add(term);
      if (!open[id.index]) return copy;
      if (term.form == TermForm::Store) return close(terms, {copy})[0];
      TermIds finals;
      for (uint32_t i = 0; i < variableCount(term); ++i)
        finals.push_back(autodiff::finalOf(terms, copy, carriedOf(term, i)));
      results[copy] = close(terms, finals);
      return copy;
    });
  }
}

}  // namespace opc::lower

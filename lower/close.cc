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

// value[index := other], for a term in which the Index is also bound.
TermId substituted(Terms& terms, TermId value, TermId index, TermId other) {
  Term array{
      .form = TermForm::Build, .kind = terms[value].kind, .operands = {value, index}, .shape = terms[value].shape};
  array.shape.insert(array.shape.begin(), terms[index].operands[0]);
  const size_t rank = array.shape.size() - 1;
  return terms.at(terms.add(std::move(array)), {&other, 1}, rank);
}

// What stands for each of the values, which have the same free Indexes.
TermIds close(Terms& terms, const TermIds& values) {
  const TermIds free = terms.freeOf(values[0]);
  const Span span = terms[values[0]].span;
  TermIds sizes;
  TermId count;
  TermId position;
  for (const TermId index : free) {
    const TermId extent = terms[index].operands[0];
    if (!terms.isUniform(extent)) {
      throw autodiff::LoopLimit{terms[index].span, "this extent is data, so what it repeats cannot have a loop",
                                "write a `for` statement, or give it a size and a filter: `for k in K if k < n`"};
    }
    sizes.push_back(terms.apply(Max, {extent, terms.integer(0)}));
    count = count ? terms.apply(Mul, {count, sizes.back()}) : sizes.back();
    position = position ? terms.apply(Add, {terms.apply(Mul, {position, sizes.back()}), index}) : index;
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
    for (const auto& [index, digit] : digits) id = terms.uses(id, index) ? substituted(terms, id, index, digit) : id;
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
  TermIds results = loop.finish(next, {.form = TermForm::Loop, .number = kStepsApart});
  for (TermId& rows : results) rows = terms.at(rows, {&position, 1}, terms[rows].shape.size() - 1);
  return results;
}

}  // namespace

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

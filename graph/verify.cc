#include "graph/verify.h"

#include <fmt/format.h>

#include <stdexcept>

namespace opc {
namespace {

void expect(bool holds, TermId id, std::string_view otherwise) {
  if (!holds) throw std::logic_error(fmt::format("malformed graph: ${} {}", id.index, otherwise));
}

void verifyLoop(const Graph& graph, TermId id) {
  const Term& loop = graph.terms[id];
  expect(loop.operands.size() >= 2 && loop.operands.size() % 2 == 0, id, "has the wrong number of operands");
  expect(graph.terms[loop.operands[0]].form == TermForm::Step && graph.terms[loop.operands[1]].kind == Kind::Bool, id,
         "lacks a Step or a condition");
  for (uint32_t i = 0; i < variableCount(loop); ++i) {
    const Term& carried = graph.terms[carriedOf(loop, i)];
    expect(carried.form == TermForm::Carried && carried.number == i && carried.operands[0] == loop.operands[0], id,
           "carries what is not its own");
    for (const TermId value : {carried.operands[1], nextOf(loop, i)}) {
      expect(graph.terms[value].kind == carried.kind && graph.terms[value].shape.size() <= carried.shape.size(), id,
             "changes the kind or the rank of a variable");
    }
  }
}

void verifyTerm(const Graph& graph, TermId id) {
  const Term& term = graph.terms[id];
  for (const TermId operand : term.operands) {
    expect(operand ? operand < id : term.form == TermForm::Call, id, "comes before an operand");
  }
  for (const TermId size : term.shape) {
    expect(size < id && graph.terms[size].kind == Kind::Int64, id, "has a size that is no earlier int64");
  }
  for (const TermId index : boundIndexes(term))
    expect(graph.terms[index].form == TermForm::Index, id, "binds no Index");
  const auto kindOf = [&](size_t i) { return graph.terms[term.operands.at(i)].kind; };
  if (term.form == TermForm::Apply) {
    expect(std::ssize(term.operands) == info(term.op).arity, id, "has the wrong number of operands");
    for (size_t i = 1; i < term.operands.size() && !isShift(term.op); ++i)
      expect(kindOf(i) == kindOf(0), id, "mixes kinds");
  } else if (term.form == TermForm::Select) {
    expect(kindOf(0) == Kind::Bool && kindOf(1) == term.kind && kindOf(2) == term.kind, id, "is ill-typed");
  } else if (term.form == TermForm::Subscript || term.form == TermForm::Build) {
    expect(kindOf(0) == term.kind, id, "has not its elements' kind");
  } else if (takesRow(term)) {
    expect(term.shape.size() == 1 && graph.terms[term.operands.at(0)].shape.size() == 1, id, "takes no vector");
    expect(term.kind == (term.form == TermForm::Scan ? kindOf(0) : Kind::Int64), id, "is ill-typed");
  } else if (term.form == TermForm::Join || term.form == TermForm::Cut) {
    expect(kindOf(0) == term.kind && graph.terms[term.operands.at(1)].form == TermForm::Item, id, "is ill-typed");
  } else if (term.form == TermForm::Loop) {
    verifyLoop(graph, id);
  } else if (term.form == TermForm::Final) {
    const Term& loop = graph.terms[term.operands.at(0)];
    expect(loop.form == TermForm::Loop && term.number < variableCount(loop), id, "is no variable of a Loop");
  } else if (term.form == TermForm::Store) {
    expect(kindOf(0) == term.kind && kindOf(1) == Kind::Bool && kindOf(2) == term.kind, id, "is ill-typed");
    expect(term.number == term.shape.size() && graph.terms[term.operands[2]].shape.empty(), id, "sets no element");
  }
}

}  // namespace

void verify(const Graph& graph) {
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) verifyTerm(graph, id);
  forEachRootTerm(graph, [&](TermId id) { expect(!id || id.index < graph.terms.size(), id, "does not exist"); });
}

}  // namespace opc

// `batch_index` and the reductions `for ...`, and what the statements that use them need to know of a term.
#pragma once

#include "check/expr_checker.h"

namespace opc::check {

inline constexpr std::string_view kBatchIndex = "batch_index";

// What some terms are computed from. The operands of a Total do not count, since its result is shared.
struct Origins {
  TermId ofElement;  // an input or a position that differs between batch elements, if there is one
  bool hasTotal = false;
  std::set<uint32_t> inputs;
  std::set<TermId> free;  // Indexes and Steps

  bool isResultOfBatch() const { return hasTotal && !ofElement; }
};
// Roots may be absent.
Origins originsOf(const GraphBuilder& graph, const TermIds& roots);

// Whether the op declares an input with `...`.
bool declaresBatch(const Signature& signature);

Operand batchIndex(ExprChecker& c, Span span);

// False after reporting why `for ...` cannot stand here.
bool mayReduceBatch(ExprChecker& c, Reduction reduction, Span span);
// Takes the reduction of one batch element, which may bind no Index, and makes it one over the whole batch.
Operand overBatch(ExprChecker& c, Operand reduced);

// The Total of a value whose shape is uniform, and which uses no Index or Step.
TermId addTotal(GraphBuilder& graph, Reduction reduction, TermId value, TermId filter, Span span);
// The value where the condition holds or is absent, and otherwise zero.
TermId orZero(GraphBuilder& graph, TermId condition, TermId value, Span span);

}  // namespace opc::check

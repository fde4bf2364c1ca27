// Arithmetic on the sizes that the checker derives, such as the length of a slice.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "check/graph_builder.h"

namespace opc::check {

class ExprChecker;

// a + b or a - b of int64 scalars, with like terms collected: (at + K) - at is K, and so is (i + 1) * K - i * K.
TermId collected(GraphBuilder& graph, Operator op, TermId a, TermId b, Span span);
TermId productOf(GraphBuilder& graph, std::span<const TermId> factors, Span span);
// Whether two int64 scalars are equal whatever the values of their names, as D * 2 and D + D are.
bool alwaysEqual(GraphBuilder& graph, TermId a, TermId b);

// As elementAt, with what is known folded.
TermId plainElement(GraphBuilder& graph, TermId vector, TermId position);
// sizes[position], which must be in range. It is uniform if the position is and the host can compute the vector.
TermId elementOfSizes(GraphBuilder& graph, TermId sizes, TermId position, Span span);

std::optional<int64_t> certainInteger(const GraphBuilder& graph, TermId id);
// Whether one of the terms varies with one of the Indexes.
bool dependsOn(const GraphBuilder& graph, std::span<const TermId> terms, std::span<const TermId> indexes);

// A size as the author would write it, if that is short: 3, D or D - D / 2.
std::optional<std::string> spelledSize(const ExprChecker& checker, TermId size);

// A uniform size that the extent of `index` cannot exceed unless `element` has a fault. That of t in
// `sum(q * k[t])` is the first size of k.
TermId limitFromSubscripts(GraphBuilder& graph, TermId element, TermId index);

}  // namespace opc::check

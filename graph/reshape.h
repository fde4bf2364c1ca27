// The index arithmetic of a reshape. The checker uses it one way, and the gradient the other.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace opc {

struct IndexArithmetic {
  TermId zero;
  std::function<TermId(Term)> add;
  std::function<bool(TermId, TermId)> sameSize;  // false if it is not known
};

// The indices in the shape `to` of the element that has `indices` in the shape `from`, in row-major order. Dimensions
// that both shapes start or end with keep their index: from [H, P, 2] to [H, D], (h, p, c) becomes (h, p * 2 + c).
TermIds reshapedIndices(const TermIds& indices, const TermIds& from, const TermIds& to, const IndexArithmetic& terms);

}  // namespace opc

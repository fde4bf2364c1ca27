// The gradients of the scans. An Order has none: what is sorted is a gather by it.
#pragma once

#include <functional>

#include "autodiff/pieces.h"

namespace opc::autodiff {

// What a running sum or product with the adjoint `d` adds to its operand's adjoint.
Adjoint throughRunningTotal(Terms& terms, TermId scan, const Adjoint& d);
// Likewise for a running extreme. Each element's adjoint goes to the latest operand that equals it.
Piece throughRunningExtreme(Terms& terms, TermId scan, const Adjoint& d);

// The tangent of a product, or of a running one. `all` reduces or scans as that does.
TermId alongFactors(Terms& terms, TermId factors, TermId tangent, const std::function<TermId(Reduction, TermId)>& all);

}  // namespace opc::autodiff

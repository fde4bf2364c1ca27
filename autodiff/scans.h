// The gradients of the scans. An Order has none: what is sorted is a gather by it.
#pragma once

#include "autodiff/pieces.h"

namespace opc::autodiff {

// What a running sum or product with the adjoint `d` adds to its operand's adjoint.
Adjoint throughRunningTotal(Terms& terms, TermId scan, const Adjoint& d);
// Likewise for a running extreme. Each element's adjoint goes to the latest operand that equals it.
Piece throughRunningExtreme(Terms& terms, TermId scan, const Adjoint& d);

}  // namespace opc::autodiff

// The element-wise nodes, on estimates.
#pragma once

#include <span>

#include "ir/reference/estimate.h"
#include "types/operator.h"

namespace opc::ir::reference {

// `kind` is that of the first operand.
Estimate apply(Operator op, Kind kind, std::span<const Estimate> operands);
Estimate convert(Kind to, Kind from, const Estimate& x);
Estimate bitcast(Kind to, Kind from, const Estimate& value);

}  // namespace opc::ir::reference

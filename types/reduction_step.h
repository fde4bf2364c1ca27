// How a reduction or a scan takes in one more element.
#pragma once

#include "types/operator.h"

namespace opc {

// That of `argmax` and `argmin` gives the extreme, and not its position.
inline Operator stepOf(Reduction reduction) {
  switch (reduction) {
    case Reduction::Prod:
      return Operator::Mul;
    case Reduction::Max:
    case Reduction::ArgMax:
      return Operator::Max;
    case Reduction::Min:
    case Reduction::ArgMin:
      return Operator::Min;
    case Reduction::Any:
      return Operator::LogicalOr;
    case Reduction::All:
      return Operator::LogicalAnd;
    default:
      return Operator::Add;
  }
}

}  // namespace opc

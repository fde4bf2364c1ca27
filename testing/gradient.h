// Compares a derivative with finite differences of the op that it is one of. The reference evaluator runs both in
// float64, whatever their declared kinds.
#pragma once

#include <string>

#include "check/checker.h"
#include "testing/trial.h"

namespace opc::testing {

struct SlopeVerdict {
  std::string difference;  // empty if they agree
  Trial trial;             // where they do not
  int64_t compared = 0;    // derivatives
  bool isExempt = false;   // the op uses `stop_gradient`, so they are meant to differ
};

// `trials` are the gradient's. A few small ones lend their sizes, attributes and integers.
SlopeVerdict compareSlopes(const Subject& gradient, const check::Op& forward, const std::vector<Trial>& trials,
                           Random& random);

}  // namespace opc::testing

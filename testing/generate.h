#pragma once

#include "testing/trial.h"

namespace opc::testing {

// The most elements of one tensor, and of steps of the evaluator, in any trial.
inline constexpr int64_t kMostElements = 1 << 18;
inline constexpr int64_t kMostSteps = 1 << 23;

enum class Effort : uint8_t {
  Quick,  // each length once
  Usual,  // twice
  Large,  // and two calls that are big enough for threads and for long sums
};

// Trials that the evaluator can decide: most are valid calls, and some must fail. There are none if no valid call was
// found.
std::vector<Trial> generateTrials(const Subject& subject, Random& random, Effort effort);

}  // namespace opc::testing

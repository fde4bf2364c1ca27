#pragma once

#include "driver/test_trial.h"

namespace opc::driver {

// The most elements of one tensor, and of steps of the evaluator, in any trial.
inline constexpr int64_t kMostElements = 1 << 18;
inline constexpr int64_t kMostSteps = 1 << 23;

// Trials that the evaluator can decide: most are valid calls, and some must fail. With `large`, two are big enough for
// threads and for long sums. There are none if no valid call was found.
std::vector<Trial> generateTrials(const Subject& subject, Random& random, bool large);

}  // namespace opc::driver

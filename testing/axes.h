// Where the dimensions of a trial's tensors stand for the caller, who sees each size of a run as a dimension.
#pragma once

#include "testing/trial.h"

namespace opc::testing {

// As sizesOf, but with the sizes of each run in its place.
Sizes dimensionsOf(const Subject& subject, const Trial& trial, size_t tensor);
// For each dimension as the caller sees it, which of those it is. None if an axis is out of range, or is named twice.
std::optional<std::vector<size_t>> callerOrder(const Subject& subject, const Trial& trial, size_t tensor);

// Gives the runs with `@` as many sizes as they have axes, and draws those: distinct ones, in range.
void drawAxes(const Subject& subject, Random& random, Trial& trial);

}  // namespace opc::testing

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "testing/reference/estimate.h"
#include "types/operator.h"

namespace opc::testing::reference {

// An element that the filter may let through.
struct Contribution {
  Estimate value;
  int64_t position;  // among all elements
  bool certain;      // the filter surely lets it through
};

// What a reduction of elements of `kind` may give, in whatever order a kernel takes them.
Estimate reduce(Reduction reduction, Kind kind, std::span<const Contribution> elements);
// Likewise for each element together with all before it. The reduction is a Sum, a Prod, a Max or a Min.
std::vector<Estimate> scan(Reduction reduction, Kind kind, std::span<const Contribution> elements);

}  // namespace opc::testing::reference

// Both sides of a `select` are computed, so a loop whose extent is data could run for ever on the very values that the
// author has ruled out. This finds the conditions under which such a loop counts; elsewhere it is given no steps.
#pragma once

#include <unordered_map>
#include <vector>

#include "lower/domains.h"

namespace opc::lower {

struct Guard {
  TermId condition;  // a scalar, and a function of no Index that the guarded term is not
  bool truth;

  bool operator==(const Guard&) const = default;
};

// For each Reduce with an extent that reads an input, some guards that hold wherever its value is used.
std::unordered_map<TermId, std::vector<Guard>> findLoopGuards(const Graph& graph, const Domains& domains);

}  // namespace opc::lower

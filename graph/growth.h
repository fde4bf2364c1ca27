// How sizes and loop nests grow with the sizes of a call, but for a constant factor.
#pragma once

#include <algorithm>
#include <set>
#include <span>
#include <string>

#include "graph/graph.h"

namespace opc {

// A product of quantities, each named by a text. `N`, `N / 2` and `N - window + 1` all grow alike, and 3 not at all.
using Growth = std::multiset<std::string>;

// That of the product of the sizes. An Index or a Step stands for its extent.
Growth growthOf(const Graph& graph, std::span<const TermId> sizes);
Growth growthOfAttribute(uint32_t number);

inline bool covers(const Growth& large, const Growth& small) { return std::ranges::includes(large, small); }

}  // namespace opc

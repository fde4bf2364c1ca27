// Sums whose bits must not depend on where they are computed.
#pragma once

#include <cstdint>

namespace opc::ir {

// The `number` of a Reduce, in a graph or a kernel, that takes its terms one after another and rounds each. No lanes or
// threads share it. A gradient needs this where it computes an element again to compare it with the maximum.
inline constexpr uint32_t kInOrder = 2;

}  // namespace opc::ir

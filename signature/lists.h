// The lists of tensors that have a shape, as in `values [N]T[each D]`.
#pragma once

#include <algorithm>

#include "signature/signature.h"

namespace opc {

inline constexpr uint32_t kNoList = UINT32_MAX;

inline bool isShapedList(const Argument& argument) { return !argument.lengthAttr.empty() && argument.shape; }

inline bool hasLists(const Signature& signature) {
  return std::ranges::any_of(signature.inputs, isShapedList) || std::ranges::any_of(signature.outputs, isShapedList);
}

// The number of the attribute that is the length of such a list, or kNoList for any other argument.
inline uint32_t listOf(const Signature& signature, const Argument& argument) {
  if (!isShapedList(argument)) return kNoList;
  return static_cast<uint32_t>(signature.findAttribute(argument.lengthAttr) - signature.attributes.data());
}

}  // namespace opc

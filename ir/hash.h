#pragma once

#include <cstddef>
#include <functional>

namespace opc::ir {

// For tables whose keys have several small fields.
template <class... Fields>
size_t hashAll(const Fields&... fields) {
  size_t hash = 0;
  ((hash = (hash + std::hash<Fields>{}(fields)) * 1'000'003), ...);
  return hash;
}

}  // namespace opc::ir

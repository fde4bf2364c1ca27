#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/kind.h"

namespace opc {

// Keeps the order and the repetitions that its author wrote, because TensorFlow's sets do.
using TypeSet = std::vector<Kind>;

struct NamedTypeSet {
  std::string_view name;
  TypeSet kinds;
};

// any, Signed, Unsigned, Integer, Float, Complex and Quantized.
std::span<const NamedTypeSet> predeclaredSets();

// The set `any`: every kind of tensor that TensorFlow has too, so that it means the same in an OpDef.
const TypeSet& anyTypeSet();

bool contains(const TypeSet& set, Kind kind);
TypeSet withoutRepetitions(const TypeSet& set);

// "int8 | uint8"
std::string describe(const TypeSet& set);

}  // namespace opc

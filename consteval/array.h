// Arrays of exact values.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "consteval/value.h"

namespace opc::constant {

// It has at least one dimension and one element, and its elements are booleans or numbers.
struct Array {
  struct Size {
    int64_t count;
    bool stretches = false;  // the dimension was made by `nil`, so its one element repeats to any size that it meets
  };

  std::vector<Size> shape;
  std::vector<Value> elements;  // in row-major order

  // The element at the last few coordinates of `place`, which are in range or in a dimension that stretches.
  const Value& at(std::span<const int64_t> place) const;
};

Value makeArray(Array array);
// Null for a scalar. Copies of a value share one array.
const Array* asArray(const Value& value);

// Steps to the next place in row-major order. After the last, it returns false.
bool nextPlace(std::span<int64_t> place, std::span<const Array::Size> shape);

}  // namespace opc::constant

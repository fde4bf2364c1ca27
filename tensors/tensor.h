// A tensor in memory, and how its elements are read and written.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "consteval/fit.h"
#include "types/kind.h"

namespace opc::tensors {

// A view of storage of its own. The bytes are in this machine's order, whatever the target's.
struct NativeTensor {
  Kind kind = Kind::Invalid;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // in elements, of any sign or zero; empty for row-major
  int64_t offset = 0;            // of the first element in the storage, in elements
  std::string storage;
  std::vector<std::string> strings;  // the storage of a tensor of strings
};

// Of a boolean, numeric or quantized kind.
inline size_t elementBytes(Kind kind) { return static_cast<size_t>(bytesOf(kind)); }

size_t elementCount(const NativeTensor& tensor);

// Gives the position in the storage of every element, in row-major order.
void forEachPosition(const NativeTensor& tensor, const std::function<void(size_t)>& visit);

// Changes the byte order of elements of this kind.
void swapBytes(std::string& storage, Kind kind);

constant::Bits bitsAt(const NativeTensor& tensor, size_t position);
void appendBits(NativeTensor& tensor, constant::Bits bits);

}  // namespace opc::tensors

#include "tensors/tensor.h"

#include <algorithm>

#include "types/target.h"

namespace opc::tensors {
namespace {

size_t partBytes(Kind kind) { return elementBytes(is(kind, kComplex) ? partOf(kind) : kind); }

// How far up in a number the byte at this place in memory lies.
size_t shiftOf(size_t byte, size_t bytes) { return 8 * (hostTarget().bigEndian ? bytes - 1 - byte : byte); }

}  // namespace

size_t elementCount(const NativeTensor& tensor) {
  size_t count = 1;
  for (const int64_t size : tensor.shape) count *= static_cast<size_t>(size);
  return count;
}

void forEachPosition(const NativeTensor& tensor, const std::function<void(size_t)>& visit) {
  std::vector<int64_t> index(tensor.shape.size());
  int64_t position = tensor.offset;
  for (size_t left = elementCount(tensor); left > 0; --left) {
    visit(static_cast<size_t>(position));
    if (tensor.strides.empty()) ++position;
    for (size_t d = tensor.strides.size(); d-- > 0;) {
      if (++index[d] < tensor.shape[d]) {
        position += tensor.strides[d];
        break;
      }
      position -= tensor.strides[d] * (index[d] - 1);
      index[d] = 0;
    }
  }
}

void swapBytes(std::string& storage, Kind kind) {
  const size_t bytes = partBytes(kind);
  for (size_t at = 0; bytes > 1 && at + bytes <= storage.size(); at += bytes)
    std::reverse(&storage[at], &storage[at + bytes]);
}

constant::Bits bitsAt(const NativeTensor& tensor, size_t position) {
  const size_t bytes = partBytes(tensor.kind);
  const char* element = &tensor.storage[position * elementBytes(tensor.kind)];
  const auto part = [&](const char* first) {
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes; ++i) bits |= uint64_t{static_cast<unsigned char>(first[i])} << shiftOf(i, bytes);
    return bits;
  };
  return {part(element), is(tensor.kind, kComplex) ? part(element + bytes) : 0};
}

void appendBits(NativeTensor& tensor, constant::Bits bits) {
  const size_t bytes = partBytes(tensor.kind);
  for (size_t i = 0; i < elementBytes(tensor.kind); ++i) {
    tensor.storage += static_cast<char>((i < bytes ? bits.real : bits.imag) >> shiftOf(i % bytes, bytes));
  }
}

}  // namespace opc::tensors

// Reading the elements of a NativeTensor.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "consteval/fit.h"
#include "driver/native.h"

namespace opc::driver {

// Of a boolean, numeric or quantized kind.
inline size_t elementBytes(Kind kind) { return static_cast<size_t>(info(kind).bits / 8); }

size_t elementCount(const NativeTensor& tensor);

// Gives the position in the storage of every element, in row-major order.
void forEachPosition(const NativeTensor& tensor, const std::function<void(size_t)>& visit);

// Changes the byte order of elements of this kind.
void swapBytes(std::string& storage, Kind kind);

constant::Bits bitsAt(const NativeTensor& tensor, size_t position);
void appendBits(NativeTensor& tensor, constant::Bits bits);

}  // namespace opc::driver

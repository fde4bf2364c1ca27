// String values. They share their pieces, so joining two takes constant time and memory.
#pragma once

#include <string>

#include "consteval/value.h"

namespace opc::constant::rope {

Value make(std::string bytes);
Value join(const Value& left, const Value& right);

size_t size(const Value& string);
// At most the first `count` bytes.
std::string prefix(const Value& string, size_t count);
// Byte by byte: -1, 0 or 1.
int compare(const Value& left, const Value& right);

}  // namespace opc::constant::rope

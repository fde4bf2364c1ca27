// Whether two sizes that are written differently always have the same value.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "interop/compat/expressions.h"

namespace opc::interop {

// What is known of a name in a size.
enum class Named : uint8_t {
  Other,
  Input,    // of any kind, unless the size computes with it directly
  Integer,  // it computes as int64 wherever it stands
  Size,     // so does this, and it is never negative
};
using Meaning = std::function<Named(const std::string&)>;

// True for `2 * D` and `D + D`. False is also the answer if it cannot tell, or if one can fail where the other cannot,
// overflow aside.
bool sameSize(const Words& a, const Words& b, const Meaning& meaning);

}  // namespace opc::interop

#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "interop/cpp/tokens.h"

namespace opc::interop::torch {

// A call such as `x.add_(1)`.
struct Write {
  std::string method;
  Span span;
};

// For each variable on which the body calls such a method, the first call. One that the body assigns or declares anew
// is left out, since it may then be another tensor.
std::map<std::string, Write, std::less<>> findWrites(CppTokens body);

// False only if the text has no such call.
bool mayWrite(std::string_view text);

}  // namespace opc::interop::torch

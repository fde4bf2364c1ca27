// The C++ types of a kernel, and what PyTorch makes of them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "interop/cpp/definitions.h"
#include "interop/torch/types.h"

namespace opc::interop::torch {

struct CppType {
  std::string spelling;        // the same for all names of one type: `const ArrayRef<int64_t>&`
  std::optional<Type> schema;  // if PyTorch takes the type, and opc knows it. `void` is an empty tuple
  std::string remedy;          // if PyTorch refuses it in an unboxed kernel: what to write instead
  bool isAlone = false;        // it is surely one parameter, and no macro that may stand for several
  std::string name;            // of the parameter, if it has one
  Span span;
};

// A parameter's declaration, or the tokens before a function's name.
CppType readParameterType(CppTokens declaration, const CppDefinitions& definitions, std::string_view scope);
CppType readResultType(CppTokens head, const CppDefinitions& definitions, std::string_view scope);

}  // namespace opc::interop::torch

#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "diagnostics/diagnostic.h"
#include "signature/signature.h"

namespace opc::interop {

// The values of a file's constants, as text.
using ConstantTexts = std::map<std::string, std::string, std::less<>>;
// The parameters, result and body of each `func` of a file, as written.
using FunctionTexts = ConstantTexts;

struct DeclaredOp {
  Signature signature;
  std::string package;  // empty for an op from TensorFlow's formats
  std::shared_ptr<const ConstantTexts> constants;
  std::shared_ptr<const FunctionTexts> functions;
};

// Reports what in `newer` breaks the callers or saved graphs of `older`, and what keeps newer graphs from loading
// there.
void compareVersions(std::span<const DeclaredOp> older, std::span<const DeclaredOp> newer, Diagnostics& diagnostics);

}  // namespace opc::interop

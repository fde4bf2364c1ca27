#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "diagnostics/diagnostic.h"
#include "signature/signature.h"

namespace opc::interop {

// The names that a file can use, those of its imports as `pkg.Name`.
struct Definitions {
  std::map<std::string, std::string, std::less<>> values;  // of constants and types, as text
  std::map<std::string, size_t, std::less<>> functions;    // a digest of each, and of all that it depends on

  // The word with a constant or a type replaced by its value: `Index.max` gives `int32.max`.
  std::string spelledOut(std::string_view word) const;
};

struct DeclaredOp {
  Signature signature;
  std::string package;  // empty for an op from TensorFlow's formats
  std::shared_ptr<const Definitions> definitions;
};

// Reports what in `newer` breaks the callers or saved graphs of `older`, and what keeps newer graphs from loading
// there.
void compareVersions(std::span<const DeclaredOp> older, std::span<const DeclaredOp> newer, Diagnostics& diagnostics);

}  // namespace opc::interop

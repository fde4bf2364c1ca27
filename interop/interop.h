// TensorFlow's formats, to and from signatures.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "signature/signature.h"

namespace opc::interop {

// Reads and validates OpList text. Ops with errors are left out.
std::vector<Signature> readOpList(const Sources& sources, FileId file, Diagnostics& diagnostics);

// Validates what an op of a `.op` file holds in TensorFlow's terms: @tf(...) and defaults in protobuf text.
void checkTensorFlowParts(const Signature& signature, Diagnostics& diagnostics);

}  // namespace opc::interop

// From the op language's terms to TensorFlow's. Both functions leave alone a signature that came from TensorFlow.
#pragma once

#include <optional>

#include "diagnostics/diagnostic.h"
#include "signature/signature.h"

namespace opc::interop {

// The signature with what it leaves implied spelled out, and with its protobuf text in one form. Its TensorFlow parts
// must have been checked.
Signature spelledOut(Signature signature);

// The signature as reading its OpDef would give it, or nothing, after a report, if no OpDef can hold it.
std::optional<Signature> inTensorFlowTerms(const Signature& original, Diagnostics& diagnostics);

}  // namespace opc::interop

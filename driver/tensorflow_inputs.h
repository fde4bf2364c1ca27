// What `opc check` does with TensorFlow's formats.
#pragma once

#include <span>

#include "driver/inputs.h"
#include "driver/session.h"
#include "signature/signature.h"

namespace opc::driver {

// Checks all the OpList and C++ files of a run together.
void checkTensorFlowInputs(Session& session, std::span<const Input> inputs);

// Checks what an op of a `.op` file holds in TensorFlow's terms.
void checkTensorFlowParts(Session& session, const Signature& signature);

}  // namespace opc::driver

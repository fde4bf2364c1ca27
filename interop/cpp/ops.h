#pragma once

#include "diagnostics/diagnostic.h"
#include "interop/cpp/registrations.h"
#include "signature/signature.h"

namespace opc::interop {

// Gives TensorFlow's verdict on what is known of a registration. What is unknown causes no error.
Signature readRegistration(const OpRegistration& registration, Diagnostics& diagnostics);

}  // namespace opc::interop

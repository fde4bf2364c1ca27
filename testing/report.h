#pragma once

#include <string>

#include "diagnostics/diagnostic.h"
#include "testing/tester.h"
#include "testing/trial.h"

namespace opc::testing {

// It stands where an instruction set does, for a kernel on the GPU.
inline constexpr std::string_view kCuda = "cuda";

// Such as `T = float32, without bias`; empty if the op has only one instantiation.
std::string describeInstantiation(const Subject& subject);

// Adds notes that show the call: an `opc run` command if it is small and needs no strides, or else its shapes.
// `isa` is the one that it ran with; empty if the target has only one.
void showCall(Diagnostic& diagnostic, const Subject& subject, const Trial& trial, const Conditions& conditions,
              const std::string& isa);

}  // namespace opc::testing

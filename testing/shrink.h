#pragma once

#include <string>

#include "testing/trial.h"
#include "toolchain/native.h"

namespace opc::testing {

// A trial that a kernel gets wrong.
struct Failure {
  Trial trial;
  std::string difference;
};

// A smaller and plainer failure of the same kernel, if it finds one.
Failure shrink(const Subject& subject, Failure failure, const toolchain::NativeModule& native,
               const toolchain::CallOptions& options);

}  // namespace opc::testing

#pragma once

#include <string>

#include "driver/native.h"
#include "driver/test_trial.h"

namespace opc::driver {

// A trial that a kernel gets wrong.
struct Failure {
  Trial trial;
  std::string difference;
};

// A smaller and plainer failure of the same kernel, if it finds one.
Failure shrink(const Subject& subject, Failure failure, const NativeModule& native, const CallOptions& options);

}  // namespace opc::driver

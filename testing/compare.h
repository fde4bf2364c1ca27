// Between a trial and a call of the native kernel.
#pragma once

#include <optional>
#include <string>

#include "testing/trial.h"
#include "toolchain/native.h"

namespace opc::testing {

toolchain::NativeCall callOf(const Subject& subject, const Trial& trial);

struct Verdict {
  std::string difference;  // empty if the kernel did what it may
  int64_t compared = 0;    // results that the evaluator pinned down
};

Verdict judge(const Subject& subject, const Trial& trial, const toolchain::NativeResult& result);

// Such as y[0, 3], for the element number `position` in the order of reference::Array.
std::string nameElement(const Subject& subject, const Trial& trial, size_t tensor, int64_t position);

}  // namespace opc::testing

// What `opc bench` can say of why a call is slow.
#pragma once

#include <set>

#include "driver/prepared_call.h"
#include "schedule/cpu/remarks.h"

namespace opc::driver {

// `result` is that of the call, on a CPU.
std::set<schedule::cpu::Remark> remarksOn(const PreparedCall& prepared, const toolchain::NativeResult& result);

}  // namespace opc::driver

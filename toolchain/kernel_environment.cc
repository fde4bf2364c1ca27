#include "toolchain/kernel_environment.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "support/files.h"
#include "toolchain/process.h"

namespace opc::toolchain {

void checkIsaVariable() {
  constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512", "portable512"};
  const std::string value = environmentVariable("OPC_ISA");
  if (value.empty() || std::ranges::find(kNames, value) != std::end(kNames)) return;
  throw EnvironmentError(fmt::format("$OPC_ISA is `{}`, but must be one of {}", value, fmt::join(kNames, ", ")));
}

void checkThreadsVariable() {
  const std::string value = environmentVariable("OPC_NUM_THREADS");
  if (value.find_first_not_of("0123456789") == std::string::npos) return;
  throw EnvironmentError(fmt::format("$OPC_NUM_THREADS is `{}`, but must be a number of threads", value));
}

}  // namespace opc::toolchain

// A kernel has no way to refuse a bad setting and ignores it, so the commands refuse it first, by EnvironmentError.
#pragma once

namespace opc::toolchain {

void checkIsaVariable();
void checkThreadsVariable();

}  // namespace opc::toolchain

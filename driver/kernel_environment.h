// A kernel has no way to refuse a bad setting and ignores it, so the commands refuse it first, by EnvironmentError.
#pragma once

namespace opc::driver {

void checkIsaVariable();
void checkThreadsVariable();

}  // namespace opc::driver

#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void runCommand(Session&, const RunOptions&) { throw EnvironmentError("`opc run` is not implemented yet"); }

}  // namespace opc::driver

#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void testCommand(Session&, const TestOptions&) { throw EnvironmentError("`opc test` is not implemented yet"); }

}  // namespace opc::driver

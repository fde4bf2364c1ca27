#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void compatCommand(Session&, const CompatOptions&) { throw EnvironmentError("`opc compat` is not implemented yet"); }

}  // namespace opc::driver

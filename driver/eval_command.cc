#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void evalCommand(Session&, const EvalOptions&) { throw EnvironmentError("`opc eval` is not implemented yet"); }

}  // namespace opc::driver

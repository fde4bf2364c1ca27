#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void buildCommand(Session&, const GenerateOptions&) { throw EnvironmentError("`opc build` is not implemented yet"); }

}  // namespace opc::driver

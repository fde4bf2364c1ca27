#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void importCommand(Session&, const ConvertOptions&) { throw EnvironmentError("`opc import` is not implemented yet"); }

}  // namespace opc::driver

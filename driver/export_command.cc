#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void exportCommand(Session&, const ConvertOptions&) { throw EnvironmentError("`opc export` is not implemented yet"); }

}  // namespace opc::driver

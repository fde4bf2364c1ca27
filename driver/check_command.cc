#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void checkCommand(Session&, const CheckOptions&) { throw EnvironmentError("`opc check` is not implemented yet"); }

}  // namespace opc::driver

#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void genCommand(Session&, const GenerateOptions&) { throw EnvironmentError("`opc gen` is not implemented yet"); }

}  // namespace opc::driver

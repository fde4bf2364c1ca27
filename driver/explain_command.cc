#include "driver/commands.h"
#include "support/files.h"

namespace opc::driver {

void explainCommand(Session&, const ExplainOptions&) { throw EnvironmentError("`opc explain` is not implemented yet"); }

}  // namespace opc::driver

#include "check/checker.h"
#include "driver/commands.h"
#include "driver/declarations.h"

namespace opc::driver {

void checkCommand(Session& session, const CheckOptions& options) {
  session.checker().discardBodies();
  readDeclarations(session, findInputs(options.paths, session.options.excluded), interop::Purpose::Check);
}

}  // namespace opc::driver

#include "driver/commands.h"
#include "driver/product.h"

namespace opc::driver {

void genCommand(Session& session, const GenerateOptions& options) {
  if (const auto product = writeSources(session, options)) writeDepfile(session, options, product->library.name + ".h");
}

}  // namespace opc::driver

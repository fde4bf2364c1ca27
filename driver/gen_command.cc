#include "driver/commands.h"
#include "driver/product.h"
#include "driver/python.h"

namespace opc::driver {

void genCommand(Session& session, const GenerateOptions& options) {
  const auto product = writeSources(session, options);
  if (!product) return;
  if (!product->modules.empty()) writePackage(*product, options.folder);
  writeDepfile(session, options, product->library.name + ".h");
}

}  // namespace opc::driver

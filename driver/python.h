// Where a Python binding joins `opc gen` and `opc build`.
#pragma once

#include "driver/product.h"

namespace opc::driver {

// The library inside the package of `options.binding`. Reports what the framework cannot express.
Product pythonProduct(Session& session, const ir::Module& module, codegen::Library library,
                      const GenerateOptions& options);

// Asks the interpreter for the flags that the product needs. Throws EnvironmentError if it lacks the framework.
void addPythonFlags(Product& product, const std::string& python);

}  // namespace opc::driver

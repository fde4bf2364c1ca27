// Where a Python binding joins `opc gen` and `opc build`.
#pragma once

#include "bindings/python/package.h"
#include "driver/product.h"

namespace opc::driver {

// Reports what the framework cannot express.
bindings::python::Package packageFor(Binding binding, const bindings::Interface& interface, Diagnostics& diagnostics);

// The library inside the package of `options.binding`. Reports what the framework cannot express.
Product pythonProduct(Session& session, const ir::Module& module, bindings::Library library,
                      const GenerateOptions& options);

// Asks the interpreter for the product's flags and requirements. Throws EnvironmentError if it lacks the framework.
void addPythonFlags(Product& product, const std::string& python);

// Replaces the package's folder with the modules and, unless it is empty, the binary. The user's files in it stay.
void writePackage(const Product& product, const std::filesystem::path& folder, std::string_view binary = {});

}  // namespace opc::driver

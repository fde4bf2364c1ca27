#include "driver/python.h"

#include <fmt/format.h>

#include <sstream>

#include "codegen/python/package.h"
#include "support/files.h"

namespace opc::driver {
namespace {

using codegen::python::Package;

// Runs before a binding's probe, with the package's name as its argument.
constexpr std::string_view kPrelude = R"(import sys
sys.path[:] = filter(None, sys.path)  # with -c, a file in the current folder could stand in for a module
if sys.argv[1] in {*getattr(sys, "stdlib_module_names", ()), "jax", "jaxlib", "ml_dtypes", "numpy", "tensorflow", "torch"}:
    sys.exit(f"a package called {sys.argv[1]} would hide that module: give it another name with `package`")
)";

Package packageFor(Binding binding, const codegen::Interface& interface, Diagnostics& diagnostics) {
  switch (binding) {
    case Binding::Torch:
      return codegen::python::torchPackage(interface, diagnostics);
    case Binding::Jax:
      return codegen::python::jaxPackage(interface, diagnostics);
    case Binding::TensorFlow:
      return codegen::python::tensorFlowPackage(interface, diagnostics);
    default:
      return codegen::python::numpyPackage(interface, diagnostics);
  }
}

}  // namespace

Product pythonProduct(Session& session, const ir::Module& module, codegen::Library library,
                      const GenerateOptions& options) {
  if (&session.target() != &hostTarget()) {
    throw EnvironmentError("a Python package is built for this machine: leave out --target, or use `--for c`");
  }
  Package package = packageFor(options.binding, codegen::Interface(module, session.target()), session.diagnostics);
  for (codegen::SourceText& file : package.files) {
    if (file.path.ends_with(".cc")) library.units.push_back({file.path, codegen::Unit::Role::Binding});
    library.files.push_back(std::move(file));
  }
  return {.library = std::move(library),
          .binary = std::filesystem::path(package.name) / package.binary,
          .exports = package.exports,
          .packaging = wheelFiles(package),
          .probe = package.probe};
}

void addPythonFlags(Product& product, const std::string& python) {
  if (!findProgram(python))
    throw EnvironmentError(fmt::format("cannot find {}: name an interpreter with --python", python));
  const Finished probe =
      runProcess({python, "-c", std::string(kPrelude) + product.probe, product.binary.parent_path()});
  if (!probe.succeeded()) {
    const std::string reason = probe.errors.substr(0, probe.errors.find_last_not_of('\n') + 1);
    throw EnvironmentError(
        fmt::format("cannot build for {}: {}", python, reason.empty() ? "it " + probe.how() : reason));
  }
  std::istringstream lines(probe.output);
  for (std::string line; std::getline(lines, line);) {
    const std::string flag = line.substr(line.find(' ') + 1);
    if (line.starts_with("compile ")) product.compileFlags.push_back(flag);
    if (line.starts_with("link ")) product.linkFlags.push_back(flag);
  }
}

}  // namespace opc::driver

// --for jax. runtime/python/_jax.py describes each call to XLA, and runtime/python/jax/ runs it.
#include <algorithm>

#include "backend/quote.h"
#include "bindings/python/forwarding.h"

namespace opc::bindings::python {
namespace {

bool hasKind(Kind kind) { return !info(kind).numpy.empty(); }

std::vector<Parameter> keywords(const Signature& signature) {
  if (std::ranges::none_of(signature.outputs, kernelChoosesShape)) return {};
  return {Parameter{"out_shapes", "_rt.Shapes | None", "None"}};
}

std::string dtypeLiteral(Kind kind) { return hasKind(kind) ? pythonString(info(kind).numpy) : ""; }

}  // namespace

Package jaxPackage(const Interface& interface, Diagnostics& diagnostics) {
  Refusals refusals("JAX", interface.module, hasKind, diagnostics);
  const Dialect dialect = {.input = "_rt.ArrayLike",
                           .tensor = "_rt.Array",
                           .dtype = "_rt.DTypeLike",
                           .dtypeLiteral = dtypeLiteral,
                           .globals = {"_jax", "_jax_direct", "_jax_launch", "_jax_stateful"},
                           .locals = {"out_shapes"}};
  Package package = forwardingPackage(interface, {"jax", dialect, keywords}, refusals);
  package.addRuntime("_jax_direct.py");
  package.addRuntime("_jax_launch.py");
  package.addRuntime("_jax_stateful.py");
  if (interface.serves(Device::Cuda)) package.addRuntime("cuda/stand_ins.h");
  return package;
}

}  // namespace opc::bindings::python

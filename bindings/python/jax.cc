// --for jax. runtime/python/_jax.py describes each call to XLA, and runtime/python/jax/ runs it.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "backend/quote.h"
#include "bindings/python/forwarding.h"

namespace opc::bindings::python {
namespace {

// Besides _jax itself.
constexpr std::array<std::string_view, 8> kModules = {"_jax_batch",    "_jax_call",      "_jax_direct",
                                                      "_jax_launch",   "_jax_primitive", "_jax_sharding",
                                                      "_jax_stateful", "_jax_symbols"};

// XLA packs elements of under 8 bits.
bool hasKind(Kind kind) { return !info(kind).numpy.empty() && info(kind).bits >= 8; }

std::vector<Parameter> keywords(const Signature& signature) {
  if (std::ranges::none_of(signature.outputs, kernelChoosesShape)) return {};
  return {Parameter{"out_shapes", "_rt.Shapes | None", "None"}};
}

std::string dtypeLiteral(Kind kind) { return hasKind(kind) ? pythonString(info(kind).numpy) : ""; }

}  // namespace

Package jaxPackage(const Interface& interface, Diagnostics& diagnostics) {
  Refusals refusals("JAX", interface.module, hasKind, diagnostics);
  Dialect dialect = {.input = "_rt.ArrayLike",
                     .tensor = "_rt.Array",
                     .dtype = "_rt.DTypeLike",
                     .dtypeLiteral = dtypeLiteral,
                     .globals = {"_jax"},
                     .locals = {"out_shapes"}};
  dialect.globals.insert(dialect.globals.end(), kModules.begin(), kModules.end());
  Package package = forwardingPackage(interface, {"jax", dialect, keywords}, refusals);
  for (const std::string_view module : kModules) package.addRuntime(fmt::format("{}.py", module));
  if (interface.serves(Device::Cuda)) package.addRuntime("cuda/stand_ins.h");
  return package;
}

}  // namespace opc::bindings::python

// --for numpy. Each function hands its arguments to runtime/python/numpy/, which reads the op's tables.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/quote.h"
#include "bindings/python/functions.h"
#include "bindings/python/package.h"

namespace opc::bindings::python {
namespace {

constexpr std::string_view kModule = R"(#include "{package}.h"
#include "runtime/python/numpy/entry.h"

extern "C" OPC_EXPORT void* PyInit__native() {{
  static constexpr opc::numpy::TypeName kNames[] = {{
{names}  }};
  return opc::numpy::createModule({package}_ops(), kNames, sizeof(kNames) / sizeof(*kNames));
}}
)";

// Strings are arrays of objects.
bool hasKind(Kind kind) { return !info(kind).numpy.empty() || kind == Kind::String; }

void refuseWhatIsLacking(const Signature& signature, Refusals& refusals) {
  for (const Argument& input : signature.inputs) {
    if (input.ref && input.kind == Kind::String)
      refusals.refuse(signature, input.span, "it cannot update strings in place");
  }
}

std::string definition(const Function& function, size_t op) {
  std::string call = fmt::format("_call({}, ", op);
  for (const auto* parameters : {&function.inputs, &function.attributes}) {
    for (const std::string& argument : passed(*parameters)) call += argument + ", ";
  }
  if (function.results.empty()) return function.define(call + "None)");
  std::string hint = function.resultHint;
  if (function.results.size() > 1) {
    hint = fmt::format("{}[{} | None]", hint.substr(0, hint.find('[')), fmt::join(function.results, " | None, "));
  }
  const Parameter out = {"out", hint + " | None", "None"};
  return function.define(call + "out)", {&out, 1});
}

std::string extensionSource(const Interface& interface) {
  std::string names;
  for (const KindInfo& row : kindTable()) {
    if (!row.numpy.empty()) names += fmt::format("      {{{}, \"{}\"}},\n", typeMacro(row.kind), row.numpy);
  }
  return fmt::format(kModule, fmt::arg("package", interface.package), fmt::arg("names", names));
}

}  // namespace

Package numpyPackage(const Interface& interface, Diagnostics& diagnostics) {
  const Dialect dialect = {.input = "_rt.ArrayLike",
                           .tensor = "_rt.Array",
                           .dtype = "_rt.DTypeLike",
                           .dtypeLiteral = [](Kind kind) { return pythonString(name(kind)); },
                           .namesInferredTypes = true,
                           .globals = {"_call", "_native", "_numpy"},
                           .locals = {"out"}};
  const std::vector<Function> functions = functionsOf(interface, dialect);
  Package package(interface, "numpy");
  package.head = moduleHead(interface, functions, "from . import _numpy as _rt\n");
  package.body = "_call = _rt.load(_FINGERPRINT)\n";
  Refusals refusals("NumPy", interface.module, hasKind, diagnostics);
  for (size_t op = 0; op < functions.size(); ++op) {
    refuseWhatIsLacking(interface.module.ops[op].signature, refusals);
    package.body += definition(functions[op], op);
  }
  package.addRuntime("_values.py");
  package.bindingSource.text = extensionSource(interface);
  package.implementation = "runtime/python/numpy/module.h";
  package.prebuiltProbe = "";  // it links to nothing, and spares the user Python's headers
  package.binary = "_native.abi3.so";
  package.exports = {"PyInit__native"};
  return package;
}

}  // namespace opc::bindings::python

#include "bindings/python/forwarding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace opc::bindings::python {
namespace {

constexpr std::string_view kSource = R"({banner}#include "{package}.h"

#include "runtime/python/{header}"

const opc_library* opc::hosted::library() {{ return {package}_ops(); }}

bool opc::hosted::isStateful(size_t op) {{ return {stateful}; }}
bool opc::hosted::isIndependent(size_t op) {{ return {independent}; }}
)";

// A hand-written kernel sees the whole batch, and a ref without `...` carries one element's work to the next.
bool isIndependent(const Signature& signature) {
  const auto isSharedRef = [](const Argument& input) { return input.ref && !(input.shape && input.shape->batched); };
  return signature.hasBody && !signature.stateful && !signature.acrossBatch &&
         std::ranges::none_of(signature.inputs, isSharedRef);
}

// A C++ expression that tells whether `holds` is true of the op at position `op`.
std::string conditionFor(const Interface& interface, bool (*holds)(const Signature&)) {
  std::string digits;
  for (const ir::Op& op : interface.module.ops) digits += holds(op.signature) ? '1' : '0';
  return fmt::format("\"{}\"[op] == '1'", digits);
}

std::string definition(const Function& function, size_t op, std::span<const Parameter> keywords) {
  std::string call = fmt::format("_OPS[{}]([{}], [{}]", op, fmt::join(passed(function.inputs), ", "),
                                 fmt::join(passed(function.attributes), ", "));
  for (const Parameter& keyword : keywords) call += ", " + keyword.name;
  return function.define(call + ")", keywords);
}

void refuseProtoAttributes(const Signature& signature, Refusals& refusals) {
  for (const Attribute& attribute : signature.attributes) {
    if (attribute.type.of != AttrClass::Tensor && attribute.type.of != AttrClass::Func) continue;
    refusals.refuse(signature, attribute.span,
                    fmt::format("the binding cannot pass an attribute of type {}", describe(attribute.type)));
  }
}

}  // namespace

Package forwardingPackage(const Interface& interface, const Forwarding& binding, Refusals& refusals) {
  for (const ir::Op& op : interface.module.ops) refuseProtoAttributes(op.signature, refusals);
  Dialect dialect = binding.dialect;
  dialect.returnsRefs = true;
  dialect.globals.insert(dialect.globals.end(), {"_OPS", "_hosted", "_tables"});
  const std::vector<Function> functions = functionsOf(interface, dialect);
  Package package(interface, binding.name);
  package.head = moduleHead(interface, functions, fmt::format("from . import _{} as _rt\n", binding.name));
  package.body = "_OPS = _rt.load(_FINGERPRINT)\n";
  for (size_t op = 0; op < functions.size(); ++op)
    package.body += definition(functions[op], op, binding.keywords(interface.module.ops[op].signature));
  for (const std::string_view path : {"_tables.py", "_values.py", "_hosted.py", "hosted.h"}) package.addRuntime(path);
  std::string header = fmt::format("{}/library.h", binding.name);
  if (interface.serves(Device::Cuda)) {
    header = fmt::format("cuda/{}.h", binding.name);
    package.addRuntime(header);
    package.addRuntime("cuda/place.h");
  }
  package.bindingSource.text =
      fmt::format(kSource, fmt::arg("banner", interface.banner()), fmt::arg("package", interface.package),
                  fmt::arg("header", header),
                  fmt::arg("stateful", conditionFor(interface, [](const Signature& op) { return op.stateful; })),
                  fmt::arg("independent", conditionFor(interface, isIndependent)));
  package.binary = "_library.so";
  package.exports = {"opc_hosted_*"};
  return package;
}

}  // namespace opc::bindings::python

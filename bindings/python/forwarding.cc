#include "bindings/python/forwarding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace opc::bindings::python {
namespace {

constexpr std::string_view kSource = R"({cuda}#include "{package}.h"
#include "runtime/python/{binding}/entry.h"

namespace opc::hosted {{

const opc_library* library() {{ return {package}_ops(); }}

bool isStateful(size_t op) {{ return {stateful}; }}
bool isIndependent(size_t op) {{ return {independent}; }}
bool canFault(size_t op) {{ return {faults}; }}

}}  // namespace opc::hosted
)";

// A C++ expression that tells whether `holds` is true of the op at position `op`.
std::string conditionFor(const Interface& interface, bool (*holds)(const ir::Op&)) {
  std::string digits;
  for (const ir::Op& op : interface.module.ops) digits += holds(op) ? '1' : '0';
  return fmt::format("\"{}\"[op] == '1'", digits);
}

bool hasChecks(const ir::Kernel& kernel) {
  const auto inKernel = [](const auto& part) { return hasChecks(part.kernel); };
  return std::ranges::any_of(kernel.stages, [](const ir::Stage& stage) { return !stage.checks.empty(); }) ||
         std::ranges::any_of(kernel.phases, inKernel) || std::ranges::any_of(kernel.rounds, inKernel);
}

bool canFault(const ir::Op& op) { return !op.signature.hasBody || std::ranges::any_of(op.kernels, hasChecks); }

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
  for (const std::string_view path : {"_tables.py", "_values.py", "_hosted.py", "hosted.h", "hosted_entry.h"})
    package.addRuntime(path);
  std::string header = fmt::format("{}/library.h", binding.name);
  if (interface.serves(Device::Cuda)) {
    header = fmt::format("cuda/{}.h", binding.name);
    package.addRuntime(header);
    package.addRuntime("cuda/place.h");
  }
  package.implementation = "runtime/python/" + header;
  package.bindingSource.text = fmt::format(
      kSource, fmt::arg("package", interface.package), fmt::arg("binding", binding.name),
      fmt::arg("cuda", interface.serves(Device::Cuda) ? "#define OPC_HOSTED_CUDA\n" : ""),
      fmt::arg("stateful", conditionFor(interface, [](const ir::Op& op) { return op.signature.stateful; })),
      fmt::arg("independent", conditionFor(interface, [](const ir::Op& op) { return isIndependent(op.signature); })),
      fmt::arg("faults", conditionFor(interface, canFault)));
  package.binary = "_library.so";
  package.exports = {"opc_hosted_*"};
  return package;
}

}  // namespace opc::bindings::python

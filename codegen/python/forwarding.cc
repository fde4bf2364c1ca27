#include "codegen/python/forwarding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opc::codegen::python {
namespace {

constexpr std::string_view kSource = R"({banner}#include "{package}.h"

#include "runtime/python/{binding}/library.h"

const opc_library* opc::hosted::library() {{ return {package}_ops(); }}

bool opc::hosted::isStateful([[maybe_unused]] size_t op) {{ return {stateful}; }}
)";

std::string listOf(std::span<const Parameter> parameters) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name.empty() ? "None" : parameter.name);
  return fmt::format("[{}]", fmt::join(names, ", "));
}

std::string definition(const Function& function, size_t op, std::span<const Parameter> keywords) {
  std::string call = fmt::format("_OPS[{}]({}, {}", op, listOf(function.inputs), listOf(function.attributes));
  for (const Parameter& keyword : keywords) call += ", " + keyword.name;
  if (function.results.empty()) return fmt::format("{}    {})\n", function.head(keywords), call);
  return fmt::format("{}    _result: {} = {})\n    return _result\n", function.head(keywords), function.resultHint,
                     call);
}

}  // namespace

Package forwardingPackage(const Interface& interface, const Forwarding& binding) {
  Dialect dialect = binding.dialect;
  dialect.returnsRefs = true;
  dialect.globals.insert(dialect.globals.end(), {"_OPS", "_hosted", "_tables"});
  const std::vector<Function> functions = functionsOf(interface, dialect);
  std::string module = moduleHead(interface, functions, fmt::format("from . import _{} as _rt\n", binding.name));
  module += "\n_OPS = _rt.load()\n";
  std::vector<std::string> stateful;
  for (size_t op = 0; op < functions.size(); ++op) {
    const Signature& signature = interface.module.ops[op].signature;
    module += definition(functions[op], op, binding.keywords(signature));
    if (signature.stateful) stateful.push_back(fmt::format("op == {}", op));
  }
  if (stateful.empty()) stateful.emplace_back("false");
  Package package(interface);
  package.addModule("__init__.py", std::move(module));
  for (const std::string_view path : {"_tables.py", "_hosted.py", "hosted.h"}) package.addRuntime(path);
  package.addRuntime(fmt::format("_{}.py", binding.name));
  package.addRuntime(binding.name);
  package.files.push_back({fmt::format("{}_{}.cc", interface.package, binding.name),
                           fmt::format(kSource, fmt::arg("banner", interface.banner()),
                                       fmt::arg("package", interface.package), fmt::arg("binding", binding.name),
                                       fmt::arg("stateful", fmt::format("{}", fmt::join(stateful, " || "))))});
  package.binary = "_library.so";
  package.exports = {"opc_hosted_*"};
  package.probe = runtimeText(fmt::format("probes/{}_flags.py", binding.name));
  return package;
}

void refuseProtoAttributes(const Signature& signature, Refusals& refusals) {
  for (const Attribute& attribute : signature.attributes) {
    if (attribute.type.of != AttrClass::Tensor && attribute.type.of != AttrClass::Func) continue;
    refusals.refuse(signature, attribute.span,
                    fmt::format("the binding cannot pass an attribute of type {}", describe(attribute.type)));
  }
}

}  // namespace opc::codegen::python

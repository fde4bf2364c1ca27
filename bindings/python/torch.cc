// --for torch. runtime/python/torch/ registers the ops and calls them, and _torch.py adds what needs Python.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backend/quote.h"
#include "bindings/python/functions.h"
#include "bindings/python/package.h"
#include "bindings/python/sizes.h"
#include "support/mapped.h"

namespace opc::bindings::python {
namespace {

constexpr std::string_view kBinary = "_library.so";

constexpr std::string_view kSource = R"({banner}#include "{package}.h"

#include "runtime/python/torch/library.h"

namespace opc::pytorch {{
namespace {{
{kernels}
const bool kRegistered = registerOps(
    "{space}",
    {{
{dtypes}    }},
    {{
{ops}    }});

}}  // namespace
}}  // namespace opc::pytorch

extern "C" OPC_EXPORT int opc_torch_registered() {{ return opc::pytorch::kRegistered; }}
extern "C" OPC_EXPORT const opc_op* opc_torch_op(int op) {{ return &{package}_ops()->ops[op]; }}
)";

constexpr std::string_view kRegistrations = R"({banner}"""Registers the ops with PyTorch."""

import functools

import torch

from . import _torch_fake as fake  # noqa: F401
from ._binary import Binary, load_binary
from ._torch import Library, Op

DTYPES = {{
{dtypes}}}


def load(fingerprint: str) -> tuple[Op, ...]:
    return register(load_binary("{binary}", fingerprint))


@functools.cache  # the ops cannot be registered again when the package is reloaded
def register(binary: Binary) -> tuple[Op, ...]:
    library = Library("{space}", binary, DTYPES)  # noqa: F841
    return (
{ops}    )
)";

bool hasKind(Kind kind) { return !info(kind).torch.empty(); }

void refuseWhatIsLacking(const Signature& signature, Refusals& refusals) {
  for (const Attribute& attribute : signature.attributes) {
    const AttrType type = attribute.type;
    if (type.of == AttrClass::Tensor || type.of == AttrClass::Func || (type.of == AttrClass::Shape && type.list)) {
      refusals.refuse(signature, attribute.span, fmt::format("it has no attributes of type {}", describe(type)));
    }
  }
}

std::string schemaType(AttrType type) {
  if (type.of == AttrClass::Shape) return "int[]";
  const std::string suffix = type.list ? "[]" : "";
  if (type.of == AttrClass::Type) return "ScalarType" + suffix;
  if (is(type.kind, kComplex)) return "float[]";
  return (is(type.kind, kBoolean)  ? "bool"
          : is(type.kind, kString) ? "str"
          : is(type.kind, kFloat)  ? "float"
                                   : "SymInt") +
         suffix;
}

// PyTorch's integers are signed, and it parses the digits before the sign.
bool isOutOfReach(const Attribute& attribute) {
  const auto* number = attribute.defaultValue ? std::get_if<int64_t>(&attribute.defaultValue->value) : nullptr;
  return number != nullptr && (*number == INT64_MIN || (*number < 0 && is(attribute.type.kind, kUnsigned)));
}

// Whether a schema can spell the default. For any other it has None.
bool hasPlainDefault(const Attribute& attribute, const Parameter& parameter) {
  if (parameter.defaultValue == "None") return false;
  const auto& value = attribute.defaultValue->value;
  if (const auto* number = std::get_if<double>(&value)) return *number == 0 || std::isnormal(*number);
  return std::holds_alternative<bool>(value) || std::holds_alternative<int64_t>(value);
}

class OpWriter {
 public:
  OpWriter(const ir::Op& op, Function function, size_t index, bool hasCuda)
      : op_(op), signature_(op.signature), function_(std::move(function)), index_(index), hasCuda_(hasCuda) {
    for (size_t i = 0; i < signature_.attributes.size(); ++i) {
      const Attribute& attribute = signature_.attributes[i];
      Parameter& parameter = function_.attributes[i];
      if (isOutOfReach(attribute) && parameter.defaultValue != "None")
        parameter = {parameter.name, parameter.hint + " | None", "None"};
      const bool optional = attribute.type.of == AttrClass::Shape ||
                            (!parameter.defaultValue.empty() && !hasPlainDefault(attribute, parameter));
      passing_ += parameter.name.empty() ? '-' : optional ? 'o' : 'a';
    }
    if (hasCuda && !alwaysHasTensor() && !(signature_.inputs.empty() && signature_.outputs.empty()))
      device_.push_back(
          {unusedName("device"), "_rt.torch.device | _rt.builtins.str | _rt.builtins.int | None", "None"});
  }

  std::string kernel() const {
    return fmt::format(
        "\nvoid kernel{0}(StableIValue* stack, uint64_t, uint64_t) {{ Call(kOps[{0}]).run(\"{1}\", stack); }}\n",
        index_, passing_ + (device_.empty() ? "" : "d"));
  }

  // Without a fake kernel, one for every device would be taken for it. Without tensors, there is no device to go by.
  std::string row() const {
    return fmt::format(
        "        {{\"{}\", {}, {{{}}}, kernel{}}},\n", function_.name, needsTags() ? "nullptr" : cppString(schema()),
        alwaysHasTensor() && !ranksAreDeclared() ? R"("CPU", "CUDA")" : R"("CompositeExplicitAutograd")", index_);
  }

  std::string registration() const {
    return fmt::format("        Op(library, {}, \"{}\", \"{}\", {}{}{}{}),\n", index_, function_.name, passing_,
                       ranksAreDeclared() ? formulas() : "None", needsTags() ? ", " + pythonString(schema()) : "",
                       isOrdered() ? ", ordered=True" : "", signature_.stateful ? ", stateful=True" : "");
  }

  std::string definition() const {
    std::vector<std::string> tensors;
    std::vector<std::string> arguments;
    for (size_t i = 0; i < function_.inputs.size(); ++i) {
      const Argument& input = signature_.inputs[i];
      const std::string& name = arguments.emplace_back(function_.inputs[i].name);
      tensors.push_back(!isList(signature_, input) ? name : input.optional ? "*(" + name + " or ())" : "*" + name);
    }
    for (size_t i = 0; i < function_.attributes.size(); ++i) {
      const AttrType type = signature_.attributes[i].type;
      const std::string& name = function_.attributes[i].name;
      if (name.empty()) continue;
      const bool complex = type.of == AttrClass::Scalar && is(type.kind, kComplex);
      arguments.push_back(complex                       ? "_rt.parts(" + name + ")"
                          : type.of == AttrClass::Shape ? "_rt.sizes(" + name + ")"
                                                        : name);
    }
    for (const Parameter& device : device_) {
      arguments.push_back(
          fmt::format("_rt.like({}{}{})", device.name, tensors.empty() ? "" : ", ", fmt::join(tensors, ", ")));
    }
    return function_.define(
        fmt::format("_OPS[{}].pick({})({})", index_, fmt::join(tensors, ", "), fmt::join(arguments, ", ")), device_);
  }

 private:
  // An op that gives nothing and writes nothing is called for its checks or its effects alone.
  bool isOrdered() const {
    return signature_.stateful ||
           (signature_.outputs.empty() && std::ranges::none_of(signature_.inputs, &Argument::ref));
  }

  // No CUDA graph can capture such a call. A kernel that chooses a shape is taken to read it from the GPU.
  bool waitsForGpu() const {
    const std::vector<bool> read = inputsReadByHost(op_);
    return hasCuda_ &&
           (std::ranges::count(read, true) > 0 || std::ranges::any_of(signature_.outputs, kernelChoosesShape));
  }

  bool needsTags() const { return isOrdered() || waitsForGpu(); }

  bool alwaysHasTensor() const {
    return std::ranges::any_of(signature_.inputs,
                               [&](const Argument& input) { return !input.optional && !isList(signature_, input); });
  }

  std::string unusedName(std::string name) const {
    while (std::ranges::count(function_.inputs, name, &Parameter::name) > 0 ||
           std::ranges::count(function_.attributes, name, &Parameter::name) > 0) {
      name += '_';
    }
    return name;
  }

  bool ranksAreDeclared() const {
    return std::ranges::all_of(signature_.outputs, [](const Argument& output) { return output.shape.has_value(); });
  }

  // Attributes may come by position, which PyTorch parses faster.
  std::string schema() const {
    std::vector<std::pair<std::string, std::string>> parameters;  // with their defaults
    for (size_t i = 0; i < signature_.inputs.size(); ++i) {
      const Argument& input = signature_.inputs[i];
      parameters.emplace_back(
          fmt::format("Tensor{}{}{} {}", input.ref ? fmt::format("(a{}!)", i) : "",
                      isList(signature_, input) ? "[]" : "", input.optional ? "?" : "", function_.inputs[i].name),
          input.optional ? "None" : "");
    }
    for (size_t i = 0; i < signature_.attributes.size(); ++i) {
      const auto& [name, hint, defaultValue] = function_.attributes[i];
      const bool optional = passing_[i] == 'o';
      if (name.empty()) continue;
      parameters.emplace_back(
          fmt::format("{}{} {}", schemaType(signature_.attributes[i].type), optional ? "?" : "", name),
          optional && !defaultValue.empty() ? "None" : defaultValue);
    }
    if (!device_.empty()) parameters.emplace_back("Tensor? " + unusedName("like"), "None");
    for (size_t i = parameters.size(); i > 0 && !parameters[i - 1].second.empty(); --i) {
      parameters[i - 1].first += "=" + parameters[i - 1].second;
    }
    const auto results = mapped<std::string_view>(
        signature_.outputs, [&](const Argument& output) { return isList(signature_, output) ? "Tensor[]" : "Tensor"; });
    const std::string joined = fmt::format("{}", fmt::join(results, ", "));
    return fmt::format("({}) -> {}", fmt::join(std::views::keys(parameters), ", "),
                       results.size() == 1 ? joined : "(" + joined + ")");
  }

  std::string formulas() const {
    std::vector<std::string> outputs;
    for (const Argument& output : signature_.outputs) {
      std::vector<std::string> dimensions;
      for (const Dimension& dimension : output.shape->dimensions) {
        const bool computed = dimension.form == Dimension::Form::Expression;
        const std::string formula = computed ? sizeFormula(op_, outputs.size(), dimensions.size(), "fake") : "";
        dimensions.push_back(formula.empty() ? "None" : "lambda s, a: " + formula);
      }
      outputs.push_back(fmt::format("[{}]", fmt::join(dimensions, ", ")));
    }
    return fmt::format("[{}]", fmt::join(outputs, ", "));
  }

  const ir::Op& op_;
  const Signature& signature_;
  Function function_;
  size_t index_;
  bool hasCuda_;
  std::vector<Parameter> device_;  // one, if a call may have no tensor to tell the device
  std::string passing_;            // as Passing in runtime/python/torch/call.h
};

std::string dtypeRows(std::string_view format) {
  std::string rows;
  for (const KindInfo& row : kindTable()) {
    if (hasKind(row.kind)) rows += fmt::format(fmt::runtime(format), typeNumber(row.kind), row.torch);
  }
  return rows;
}

}  // namespace

Package torchPackage(const Interface& interface, Diagnostics& diagnostics) {
  const Dialect dialect = {
      .input = "_rt.Tensor",
      .tensor = "_rt.Tensor",
      .dtype = "_rt.torch.dtype",
      .dtypeLiteral = [](Kind kind) { return hasKind(kind) ? fmt::format("_rt.torch.{}", info(kind).torch) : ""; },
      .globals = {"_OPS", "_ops", "_tables", "_torch", "_torch_fake"},
      .locals = {"Ellipsis", "NoneType"},  // keywords of a schema
      .opNames = {"_dir", "name"}};        // of torch.ops.<package> itself
  const std::vector<Function> functions = functionsOf(interface, dialect);
  Package package(interface, "torch");
  package.head = moduleHead(interface, functions, "from . import _ops\nfrom . import _torch as _rt\n");
  package.body = "_OPS = _ops.load(_FINGERPRINT)\n";
  std::string kernels =
      fmt::format("\n[[maybe_unused]] const opc_op* const kOps = {}_ops()->ops;\n", interface.package);
  std::string rows;
  std::string registrations;
  Refusals refusals("PyTorch", interface.module, hasKind, diagnostics);
  for (size_t op = 0; op < functions.size(); ++op) {
    refuseWhatIsLacking(interface.module.ops[op].signature, refusals);
    const OpWriter writer(interface.module.ops[op], functions[op], op, interface.serves(Device::Cuda));
    package.body += writer.definition();
    kernels += writer.kernel();
    rows += writer.row();
    registrations += writer.registration();
  }
  package.addModule("_ops.py",
                    fmt::format(kRegistrations, fmt::arg("banner", pythonBanner(interface)),
                                fmt::arg("dtypes", dtypeRows("    {}: torch.{},\n")), fmt::arg("space", package.name),
                                fmt::arg("binary", kBinary), fmt::arg("ops", registrations)));
  for (const char* path : {"_tables.py", "_torch_caches.py", "_torch_fake.py", "_torch_stateful.py"})
    package.addRuntime(path);
  package.bindingSource.text =
      fmt::format(kSource, fmt::arg("banner", interface.banner()), fmt::arg("package", interface.package),
                  fmt::arg("kernels", kernels), fmt::arg("space", package.name),
                  fmt::arg("dtypes", dtypeRows("        {{{}, aoti_torch_dtype_{}()}},\n")), fmt::arg("ops", rows));
  package.binary = kBinary;
  package.exports = {"opc_torch_*"};
  return package;
}

}  // namespace opc::bindings::python

// --for torch. runtime/python/torch/ registers the ops and calls them, and _torch.py adds what needs Python.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>

#include "backend/names.h"
#include "backend/quote.h"
#include "bindings/python/functions.h"
#include "bindings/python/package.h"
#include "signature/gradient.h"
#include "support/mapped.h"

namespace opc::bindings::python {
namespace {

constexpr std::string_view kBinary = "_library.so";
// Of runtime/python/, besides those that every package has.
constexpr std::string_view kModules[] = {"_tables",         "_torch_arguments", "_torch_autograd", "_torch_batch",
                                         "_torch_caches",   "_torch_eager",     "_torch_fake",     "_torch_sharding",
                                         "_torch_stateful", "_torch_symbols",   "_torch_vmap"};

constexpr std::string_view kSource = R"(#include "{package}.h"
#include "runtime/python/torch/entry.h"

{declarations}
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

from ._binary import Binary, load_binary
from ._torch import Library, Op

DTYPES = {{
{dtypes}}}


def load(fingerprint: str) -> tuple[Op, ...]:
    return register(load_binary("{binary}", fingerprint))


@functools.cache  # the ops cannot be registered again when the package is reloaded
def register(binary: Binary) -> tuple[Op, ...]:
    library = Library("{space}", binary, DTYPES)
    return library.link(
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

bool isFloat(AttrType type) { return type.of == AttrClass::Scalar && is(type.kind, kFloat); }

std::string tupleOf(const std::vector<std::string>& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

bool hasWord(std::string_view text, std::string_view word) {
  const auto isLetter = [&](size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if ((at == 0 || !isLetter(at - 1)) && !isLetter(at + word.size())) return true;
  }
  return false;
}

// Whether a shape of the op, or of its gradient op, may depend on the attribute.
bool setsSizes(const ir::Module& module, const Signature& signature, const Attribute& attribute) {
  const auto reads = [&](const auto& size) { return hasWord(size.text, attribute.name); };
  const auto shapeReads = [&](const Argument& each) {
    return each.shape && std::ranges::any_of(each.shape->dimensions, reads);
  };
  const std::string gradient = gradientName(signature);
  return std::ranges::any_of(module.ops, [&](const ir::Op& op) {
    const Signature& own = op.signature;
    return (own.name == signature.name || own.name == gradient) &&
           (std::ranges::any_of(own.sizeMembers, reads) || std::ranges::any_of(own.inputs, shapeReads) ||
            std::ranges::any_of(own.outputs, shapeReads));
  });
}

class OpWriter {
 public:
  OpWriter(const ir::Module& module, Function function, size_t index, bool hasCuda)
      : package_(module.package),
        op_(module.ops[index]),
        signature_(op_.signature),
        function_(std::move(function)),
        index_(index),
        hasCuda_(hasCuda) {
    for (size_t i = 0; i < signature_.attributes.size(); ++i) {
      const Attribute& attribute = signature_.attributes[i];
      Parameter& parameter = function_.attributes[i];
      if (isOutOfReach(attribute) && parameter.defaultValue != "None")
        parameter = {parameter.name, parameter.hint + " | None", "None"};
      const bool optional = attribute.type.of == AttrClass::Shape ||
                            (!parameter.defaultValue.empty() && !hasPlainDefault(attribute, parameter));
      passing_ += parameter.name.empty() ? '-' : optional ? 'o' : 'a';
      liftable_.push_back(isFloat(attribute.type) && ranksAreDeclared() && !setsSizes(module, signature_, attribute));
    }
    if (hasCuda && !alwaysHasTensor() && !(signature_.inputs.empty() && signature_.outputs.empty()))
      device_.push_back(
          {unusedName("device"), "_rt.torch.device | _rt.builtins.str | _rt.builtins.int | None", "None"});
  }

  std::string kernel() const {
    return fmt::format("\nvoid kernel{0}(uint64_t* stack, uint64_t, uint64_t) {{ call(kOps[{0}], \"{1}\", stack); }}\n",
                       index_, passing_ + (device_.empty() ? "" : "d"));
  }

  // Without a fake kernel, one for every device would be taken for it. Without tensors, there is no device to go by.
  std::string row() const {
    return fmt::format(
        "        {{\"{}\", {}, {{{}}}, kernel{}}},\n", function_.name, needsTags() ? "nullptr" : cppString(schema()),
        alwaysHasTensor() && !ranksAreDeclared() ? R"("CPU", "CUDA")" : R"("CompositeExplicitAutograd")", index_);
  }

  std::string registration() const {
    const bool lifts = std::ranges::count(liftable_, true) > 0;
    return fmt::format("        Op(library, {}, \"{}\", \"{}\", {}{}{}{}{}{}),\n", index_, function_.name, passing_,
                       ranksAreDeclared() ? "ranked=True" : "ranked=False",
                       needsTags() ? ", schema=" + pythonString(schema()) : "", isOrdered() ? ", ordered=True" : "",
                       signature_.stateful ? ", stateful=True" : "",
                       isIndependent(signature_) ? ", independent=True" : "",
                       lifts ? ", lifted_schema=" + pythonString(schema(true)) : "");
  }

  std::string definition() const {
    Function function = function_;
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
      if (std::string& value = function.attributes[i].defaultValue;
          isFloat(type) && !value.empty() && value != "None") {
        const std::string key = pythonString(fmt::format("{}.{}.{}", package_, function.name, name));
        arguments.push_back(fmt::format("{0} if _rt.type_of({1}) is _rt.DEFAULTS[{2}] else {1}", value, name, key));
        value = fmt::format("_rt.default({}, {})", value, key);
        continue;
      }
      const bool complex = type.of == AttrClass::Scalar && is(type.kind, kComplex);
      arguments.push_back(complex                       ? "_rt.parts(" + name + ")"
                          : type.of == AttrClass::Shape ? "_rt.sizes(" + name + ")"
                                                        : name);
    }
    for (const Parameter& device : device_) {
      arguments.push_back(
          fmt::format("_rt.like({}{}{})", device.name, tensors.empty() ? "" : ", ", fmt::join(tensors, ", ")));
    }
    return function.define(fmt::format("_OPS[{}].call({}, {})", index_, tupleOf(tensors), tupleOf(arguments)), device_);
  }

  // Attributes may come by position, which PyTorch parses faster. A lifted schema takes floats as tensors.
  std::string schema(bool lifted = false) const {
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
      const AttrType type = signature_.attributes[i].type;
      const std::string spelled = !lifted || !liftable_[i] ? schemaType(type) : type.list ? "Tensor[]" : "Tensor";
      parameters.emplace_back(fmt::format("{}{} {}", spelled, optional ? "?" : "", name),
                              optional && !defaultValue.empty() ? "None" : defaultValue);
    }
    if (!device_.empty()) parameters.emplace_back("Tensor? " + unusedName("like"), "None");
    for (size_t i = parameters.size(); !lifted && i > 0 && !parameters[i - 1].second.empty(); --i) {
      parameters[i - 1].first += "=" + parameters[i - 1].second;
    }
    const auto results = mapped<std::string_view>(
        signature_.outputs, [&](const Argument& output) { return isList(signature_, output) ? "Tensor[]" : "Tensor"; });
    const std::string joined = fmt::format("{}", fmt::join(results, ", "));
    return fmt::format("({}) -> {}", fmt::join(std::views::keys(parameters), ", "),
                       results.size() == 1 ? joined : "(" + joined + ")");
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

  std::string_view package_;
  const ir::Op& op_;
  const Signature& signature_;
  Function function_;
  size_t index_;
  bool hasCuda_;
  std::vector<Parameter> device_;  // one, if a call may have no tensor to tell the device
  std::string passing_;            // as Passing in runtime/python/torch/call.h
  std::vector<bool> liftable_;     // by attribute: whether it is a float that a compiled graph need not know
};

// PyTorch 2.10's C interface has no function for float8_e8m0fnu, which is 44 in its ScalarType.
std::string dtypeNumber(const KindInfo& row) {
  return row.kind == Kind::Float8E8M0FNU ? "44" : fmt::format("aoti_torch_dtype_{}()", row.torch);
}

// `format` may use the type's number here, its name in PyTorch, and its number there.
std::string dtypeRows(std::string_view format) {
  std::string rows;
  for (const KindInfo& row : kindTable()) {
    if (hasKind(row.kind)) rows += fmt::format(fmt::runtime(format), typeNumber(row.kind), row.torch, dtypeNumber(row));
  }
  return rows;
}

Dialect torchDialect() {
  Dialect dialect = {
      .input = "_rt.Tensor",
      .tensor = "_rt.Tensor",
      .dtype = "_rt.torch.dtype",
      .dtypeLiteral = [](Kind kind) { return hasKind(kind) ? fmt::format("_rt.torch.{}", info(kind).torch) : ""; },
      .globals = {"_OPS", "_ops", "_torch"},
      .locals = {"Ellipsis", "NoneType"},  // keywords of a schema
      .opNames = {"_dir", "name"}};        // of torch.ops.<package> itself
  dialect.globals.insert(dialect.globals.end(), std::begin(kModules), std::end(kModules));
  return dialect;
}

}  // namespace

std::vector<std::string> torchSchemas(const Interface& interface, Diagnostics& diagnostics) {
  const std::vector<Function> functions = functionsOf(interface, torchDialect());
  Refusals refusals("PyTorch", interface.module, hasKind, diagnostics);
  std::vector<std::string> schemas;
  for (size_t op = 0; op < functions.size(); ++op) {
    refuseWhatIsLacking(interface.module.ops[op].signature, refusals);
    const OpWriter writer(interface.module, functions[op], op, interface.serves(Device::Cuda));
    schemas.push_back(fmt::format("{}::{}{}", pythonName(interface.package), functions[op].name, writer.schema()));
  }
  return schemas;
}

Package torchPackage(const Interface& interface, Diagnostics& diagnostics) {
  const std::vector<Function> functions = functionsOf(interface, torchDialect());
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
    const OpWriter writer(interface.module, functions[op], op, interface.serves(Device::Cuda));
    package.body += writer.definition();
    kernels += writer.kernel();
    rows += writer.row();
    registrations += writer.registration();
  }
  package.addModule("_ops.py",
                    fmt::format(kRegistrations, fmt::arg("banner", pythonBanner(interface)),
                                fmt::arg("dtypes", dtypeRows("    {}: torch.{},\n")), fmt::arg("space", package.name),
                                fmt::arg("binary", kBinary), fmt::arg("ops", registrations)));
  for (const std::string_view module : kModules) package.addRuntime(fmt::format("{}.py", module));
  package.bindingSource.text =
      fmt::format(kSource, fmt::arg("declarations", dtypeRows("extern \"C\" int32_t aoti_torch_dtype_{1}();\n")),
                  fmt::arg("package", interface.package), fmt::arg("kernels", kernels), fmt::arg("space", package.name),
                  fmt::arg("dtypes", dtypeRows("        {{{0}, {2}}},\n")), fmt::arg("ops", rows));
  package.implementation = "runtime/python/torch/library.h";
  package.binary = kBinary;
  package.exports = {"opc_torch_*"};
  return package;
}

}  // namespace opc::bindings::python

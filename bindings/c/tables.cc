// <package>.cc: the tables that runtime/call/ validates against, and the C functions.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "backend/quote.h"
#include "bindings/c/constants.h"
#include "bindings/c/interface.h"
#include "bindings/device_code.h"
#include "signature/gradient.h"
#include "support/mapped.h"

namespace opc::bindings {
namespace {

constexpr std::string_view kNoValue = "{nullptr, 0, false}";

using Flag = std::pair<bool, std::string_view>;

std::string flagsOf(std::initializer_list<Flag> flags) {
  std::vector<std::string_view> set;
  for (const auto& [isSet, flag] : flags) {
    if (isSet) set.push_back(flag);
  }
  return set.empty() ? "0" : fmt::format("{}", fmt::join(set, " | "));
}

// Marks the inputs whose values the `needed` nodes depend on.
void markInputs(const ir::Kernel& kernel, std::vector<bool> needed, std::vector<bool>& inputs) {
  for (uint32_t i = kernel.nodes.size(); i-- > 0;) {
    if (!needed[i]) continue;
    const ir::Node& node = kernel.nodes[{i}];
    if (node.form == ir::Form::Load) inputs[kernel.buffers[node.buffer].argument] = true;
    for (const ir::NodeId operand : node.operands) needed[operand.index] = true;
  }
}

// Likewise in a size program.
void markInputs(const ir::SizeProgram& program, std::span<const ir::SizeId> roots, std::vector<bool>& inputs) {
  using Form = ir::SizeNode::Form;
  std::vector<bool> needed(program.nodes.size());
  for (const ir::SizeId root : roots) {
    if (root) needed[root.index] = true;
  }
  for (uint32_t i = program.nodes.size(); i-- > 0;) {
    const ir::SizeNode& node = program.nodes[{i}];
    if (!needed[i]) continue;
    if (node.form == Form::Input || node.form == Form::InputList) inputs[node.number] = true;
    for (const ir::SizeId operand : node.operands) needed[operand.index] = true;
  }
}

// By node.
std::vector<bool> sizesOfArguments(const ir::Kernel& kernel, size_t count) {
  std::vector<bool> sizes(kernel.nodes.size());
  for (uint32_t i = 0; i < count; ++i) {
    for (const ir::NodeId size : kernel.buffers[{i}].shape) {
      if (size) sizes[size.index] = true;
    }
  }
  return sizes;
}

// For each input, whether a size or an axis depends on its value.
std::vector<bool> inputsThatSetSizes(const ir::Op& op) {
  const Signature& signature = op.signature;
  std::vector<bool> sets(signature.inputs.size());
  for (const ir::Kernel& kernel : op.kernels) {
    markInputs(kernel, sizesOfArguments(kernel, signature.inputs.size() + signature.outputs.size()), sets);
    for (const std::vector<ir::SizeId>& shape : kernel.sizes.shapes) markInputs(kernel.sizes, shape, sets);
  }
  for (const Argument* argument : argumentsOf(signature)) {
    if (!argument->shape) continue;
    for (const Dimension& dimension : argument->shape->dimensions) {
      const int input = positionIn(signature.inputs, dimension.axis, &Argument::name);
      if (input >= 0) sets[input] = true;
    }
  }
  return sets;
}

// -1 unless every kernel that has the argument gives the dimension one constant size.
int64_t constantSize(const ir::Op& op, uint32_t argument, size_t dimension) {
  int64_t size = -1;
  for (const ir::Kernel& kernel : op.kernels) {
    const ir::Buffer& buffer = kernel.buffers[{argument}];
    if (!buffer.present) continue;
    const ir::NodeId node = buffer.shape[dimension];
    if (!node || kernel.nodes[node].form != ir::Form::Constant) return -1;
    const auto own = static_cast<int64_t>(kernel.nodes[node].bits.real);
    if (own < 0 || (size >= 0 && own != size)) return -1;
    size = own;
  }
  return size;
}

// What tells an op's kernels apart, as Kernels and Variant in runtime/call/tables.h have it.
struct Selectors {
  explicit Selectors(const ir::Op& op) {
    const Signature& signature = op.signature;
    for (uint32_t i = 0; i < signature.attributes.size(); ++i) {
      const auto fixes = [i](const ir::Kernel& kernel) { return kernel.types[i] != Kind::Invalid; };
      if (std::ranges::any_of(op.kernels, fixes)) types.push_back(i);
    }
    for (uint32_t i = 0; i < signature.inputs.size(); ++i) {
      const auto lacks = [i](const ir::Kernel& kernel) { return !kernel.buffers[{i}].present; };
      if (signature.inputs[i].optional && (signature.hasBody || std::ranges::any_of(op.kernels, lacks))) {
        optionals.push_back(i);
      }
    }
  }

  std::string keyOf(const ir::Kernel& kernel) const {
    std::string key;
    for (const uint32_t i : types) key += static_cast<char>(typeNumber(kernel.types[i]));
    for (const uint32_t i : optionals) key += kernel.buffers[{i}].present ? '\1' : '\0';
    return key;
  }

  std::vector<uint32_t> types;      // positions of attributes
  std::vector<uint32_t> optionals;  // and of inputs
};

// Phases begin with their op's inputs.
bool mayRead(const ir::Kernel& kernel, size_t input) {
  const auto loads = [&](const ir::Node& node) { return node.buffer && node.buffer.index == input; };
  return !kernel.rounds.empty() || kernel.sizes.nodes.size() > 0 || std::ranges::any_of(kernel.nodes, loads) ||
         std::ranges::any_of(kernel.phases, [&](const ir::Phase& phase) { return mayRead(phase.kernel, input); });
}

class OpTables {
 public:
  OpTables(const Interface& interface, size_t op, Constants& constants)
      : interface_(interface),
        index_(op),
        op_(interface.module.ops[op]),
        signature_(op_.signature),
        constants_(constants),
        setsSizes_(inputsThatSetSizes(op_)),
        readByHost_(interface.serves(Device::Cuda) ? inputsReadByHost(op_) : std::vector<bool>(setsSizes_.size())) {}

  // The initialiser of the opc_op. Without symbols, the kernels are deferred.
  std::string row(const std::vector<backend::KernelSymbols>* symbols) {
    size_t position = 0;
    const auto nextArgument = [&](const Argument& each) { return argument(each, position++); };
    const auto attributes =
        mapped<std::string>(signature_.attributes, [&](const Attribute& each) { return attribute(each); });
    const auto inputs = mapped<std::string>(signature_.inputs, nextArgument);
    const auto outputs = mapped<std::string>(signature_.outputs, nextArgument);
    const auto sizes = mapped<std::string>(signature_.sizeNames, cppString);
    // A braced list, unlike arguments, is evaluated in order: the constants are numbered alike by every compiler.
    const std::vector<std::string> arrays = {constants_.array("opc_attribute", attributes),
                                             constants_.array("opc_argument", inputs),
                                             constants_.array("opc_argument", outputs),
                                             constants_.array("const char*", sizes),
                                             gradient(),
                                             kernels(symbols),
                                             details()};
    return fmt::format("    {{{}, {},\n     {},\n     {},\n     &kLibrary, {}, {}, {}, {}, {}}},\n",
                       cppString(signature_.name), cppString(interface_.symbols[index_]),
                       cppString(declaration(signature_)), cppString(signature_.doc), attributes.size(), inputs.size(),
                       outputs.size(), sizes.size(), fmt::join(arrays, ", "));
  }

 private:
  std::string gradient() const {
    if (!signature_.gradient) return "nullptr";
    const int position = positionIn(interface_.module.ops, gradientName(signature_),
                                    [](const ir::Op& op) -> const std::string& { return op.signature.name; });
    return position < 0 ? "nullptr" : fmt::format("&kOps[{}]", position);
  }

  bool isSaved(size_t input) const {
    return setsSizes_[input] || std::ranges::any_of(interface_.module.ops, [&](const ir::Op& op) {
             const bool derives =
                 op.signature.origin == signature_.name || op.signature.name == gradientName(signature_);
             const auto reads = [&](const ir::Kernel& kernel) { return mayRead(kernel, input); };
             return derives && (!op.signature.hasBody || std::ranges::any_of(op.kernels, reads));
           });
  }

  std::string details() {
    const std::vector<ir::Op>& ops = interface_.module.ops;
    std::vector<size_t> positions;
    for (size_t i = 0; signature_.gradient && i < ops.size(); ++i) {
      if (isFurther(ops[i].signature.derivation) && ops[i].signature.origin == signature_.name) positions.push_back(i);
    }
    if (positions.size() < std::size(kFurtherDerivations)) return "nullptr";
    return constants_.array("opc_op_details",
                            {fmt::format("{{sizeof(opc_op_details), {}}}", fmt::join(positions, ", "))});
  }

  std::string allowed(const Attribute& attribute) {
    if (attribute.type.of == AttrClass::Type) {
      TypeSet kinds = allowedKinds(attribute);
      std::ranges::sort(kinds);  // an integer comes before its quantized kind
      return constants_.value(attribute.type, mapped<AttrValue>(kinds, [](Kind kind) { return AttrValue{kind}; }));
    }
    const bool comparable = attribute.allowed && attribute.type.of == AttrClass::Scalar;
    return comparable ? constants_.value(attribute.type, *attribute.allowed) : std::string(kNoValue);
  }

  std::string optionalValue(AttrType type, const std::optional<AttrValue>& value) {
    if (!value) return std::string(kNoValue);
    return constants_.value(type, type.list ? std::get<AttrValue::List>(value->value) : std::vector{*value});
  }

  std::string attribute(const Attribute& attribute) {
    const AttrType type = attribute.type;
    const std::vector<std::string> values = {
        optionalValue(type, attribute.defaultValue),
        optionalValue(type.list ? AttrType{.kind = Kind::Int64} : type, attribute.minimum), allowed(attribute)};
    return fmt::format(
        "{{{}, {}, {}, {}, {}, nullptr}}", cppString(attribute.name),
        flagsOf({{type.list, "OPC_ATTRIBUTE_LIST"},
                 {signature_.isInferred(attribute), "OPC_ATTRIBUTE_INFERRED"},
                 {op_.takesUnwanted && &attribute == &signature_.attributes.back(), "OPC_ATTRIBUTE_UNWANTED"}}),
        storageOf(type).classMacro,
        type.of == AttrClass::Scalar ? typeMacro(sizedKind(type.kind, interface_.target)) : "0",
        fmt::join(values, ", "));
  }

  // From `axis_attribute` to `axis`.
  std::string axisFields(const Dimension& dimension) const {
    if (dimension.axis.empty()) return "-1, -1, 0";
    int64_t number = 0;
    std::from_chars(dimension.axis.data(), dimension.axis.data() + dimension.axis.size(), number);
    return fmt::format("{}, {}, {}", attributePosition(signature_, dimension.axis),
                       positionIn(signature_.inputs, dimension.axis, &Argument::name),
                       std::clamp<int64_t>(number, -INT32_MAX, INT32_MAX));
  }

  // From `rank` to `axis`.
  std::string shapeFields(const Argument& argument, size_t position) {
    if (!argument.shape) return "-1, nullptr, -1, -1, -1, 0";
    std::vector<std::string> dimensions;
    std::string axis;
    for (const Dimension& dimension : argument.shape->dimensions) {
      const size_t d = dimensions.size();
      dimensions.push_back(fmt::format("{{{}, {}, {}}}", cppString(dimension.text),
                                       positionIn(signature_.sizeNames, dimension.text),
                                       dimension.run || dimension.each ? -1 : constantSize(op_, position, d)));
      if (axis.empty() && !dimension.axis.empty()) axis = fmt::format("{}, {}", d, axisFields(dimension));
    }
    return fmt::format("{}, {}, {}", dimensions.size(), constants_.array("opc_dimension", dimensions),
                       axis.empty() ? "-1, -1, -1, 0" : axis);
  }

  std::string details(const Argument& argument) {
    if (!argument.shape) return "nullptr";
    bool plain = true;
    const auto rows = mapped<std::string>(argument.shape->dimensions, [&](const Dimension& dimension) {
      const std::string flags = flagsOf({{dimension.run, "OPC_DIMENSION_RUN"},
                                         {dimension.each, "OPC_DIMENSION_EACH"},
                                         {!dimension.axis.empty(), "OPC_DIMENSION_PLACED"},
                                         {!dimension.binds.empty(), "OPC_DIMENSION_BINDS"}});
      plain = plain && flags == "0";
      return fmt::format("{{{}, {}, {}, {}}}", flags, positionIn(signature_.sizeLists, dimension.text),
                         positionIn(signature_.sizeNames, dimension.binds), axisFields(dimension));
    });
    if (plain) return "nullptr";
    const std::string array = constants_.array("opc_dimension_details", rows);
    return constants_.array("opc_argument_details", {fmt::format("{{sizeof(opc_argument_details), {}}}", array)});
  }

  std::string argument(const Argument& argument, size_t position) {
    const bool input = position < signature_.inputs.size();
    const std::string flags =
        flagsOf({{isList(signature_, argument), "OPC_ARGUMENT_LIST"},
                 {argument.optional, "OPC_ARGUMENT_OPTIONAL"},
                 {argument.ref, "OPC_ARGUMENT_REF"},
                 {argument.shape && argument.shape->batched, "OPC_ARGUMENT_BATCHED"},
                 {argument.widened, "OPC_ARGUMENT_WIDENED"},
                 {input && setsSizes_[position], "OPC_ARGUMENT_SETS_SIZES"},
                 {input && readByHost_[position], "OPC_ARGUMENT_READ_BY_HOST"},
                 {hasRun(argument), "OPC_ARGUMENT_RUNS"},
                 {argument.ref && signature_.gradient && isSaved(position), "OPC_ARGUMENT_SAVED"},
                 {signature_.gradient && !argument.ref && mayBe(signature_, argument, kDifferentiable),
                  "OPC_ARGUMENT_DIFFERENTIABLE"}});
    const std::string more = details(argument);
    return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}}}", cppString(argument.name), flags,
                       argument.typeAttr.empty() ? typeMacro(argument.kind) : "0",
                       attributePosition(signature_, argument.typeAttr),
                       attributePosition(signature_, argument.lengthAttr), shapeFields(argument, position),
                       gradientSource(signature_, argument), more);
  }

  std::string kernels(const std::vector<backend::KernelSymbols>* symbols) {
    const Selectors selectors(op_);
    std::map<std::string, size_t> sorted;
    for (size_t k = 0; k < op_.kernels.size(); ++k) sorted[selectors.keyOf(op_.kernels[k])] = k;
    std::vector<std::string> variants;
    std::vector<std::string> onGpu;
    for (const auto& [key, k] : sorted) {
      if (symbols == nullptr) {
        variants.push_back(fmt::format("{{{}, nullptr, nullptr, nullptr, {}}}", cppString(key), k));
        continue;
      }
      const backend::KernelSymbols* kernel = &(*symbols)[k];
      variants.push_back(fmt::format("{{{}, {}, {}{}}}", cppString(key), kernel->prepare, runOf(*kernel, Device::Cpu),
                                     kernel->sizes.empty() ? "" : ", &" + kernel->sizes));
      onGpu.push_back(runOf(*kernel, Device::Cuda));
    }
    std::vector<std::string> positions;
    for (const auto* list : {&selectors.types, &selectors.optionals}) {
      for (const uint32_t position : *list) positions.push_back(std::to_string(position));
    }
    const std::string selectorArray = constants_.array("int32_t", positions);
    const std::string variantArray = constants_.array("opc::rt::Variant", variants);
    std::string row =
        fmt::format("kRules, {}, {}, {}, {}, {}, {}", selectors.types.size(), positions.size(), selectorArray,
                    variants.size(), variantArray, symbols != nullptr ? stubOf(Device::Cpu) : "nullptr");
    if (symbols == nullptr) {
      row += fmt::format(", {}, nullptr, nullptr, opc::rt::loadKernels",
                         interface_.serves(Device::Cuda) ? "&kCuda" : "nullptr");
    } else if (interface_.serves(Device::Cuda)) {
      row += fmt::format(", &kCuda, {}, {}", constants_.array("opc::rt::KernelFunction", onGpu), stubOf(Device::Cuda));
    }
    return constants_.array("opc::rt::Kernels", {"{" + row + "}"});
  }

  static std::string runOf(const backend::KernelSymbols& symbols, Device device) {
    const std::string& run = symbols.run[static_cast<size_t>(device)];
    return run.empty() ? "nullptr" : run;
  }

  std::string stubOf(Device device) const {
    const bool stub = !signature_.hasBody && !op_.kernels.empty() && interface_.serves(device);
    return stub ? "::" + interface_.dispatchName(index_, device) : "nullptr";
  }

  const Interface& interface_;
  size_t index_;
  const ir::Op& op_;
  const Signature& signature_;
  Constants& constants_;
  std::vector<bool> setsSizes_;
  std::vector<bool> readByHost_;
};

// To DLPack a string is two handles, its address and its size; an opaque kind is a pointer.
std::string typeRow(const KindInfo& row) {
  const bool string = is(row.kind, kString);
  std::string element(row.cpp);
  std::string dtype = fmt::format("{}, {}, 1", row.dlpackCode, 8 * bytesOf(row.kind));
  if (row.dlpackCode < 0) {
    element = string ? "opc_string" : "void*";
    dtype = fmt::format("kDLOpaqueHandle, 8 * sizeof(void*), {}", string ? 2 : 1);
  }
  return fmt::format("{{\"{0}\", {{{1}}}, sizeof({2}), alignof({2}), nullptr}}", row.name, dtype, element);
}

std::string rulesRow(Kind kind) {
  const Kind part = is(kind, kComplex) ? partOf(kind) : kind;
  return fmt::format("{{{}, {}, {}}}", typeMacro(wide(kind)), is(kind, kSmall),
                     is(part, kFloat) ? fmt::format("opc::rt::roundTo<{}>", info(part).cpp) : "nullptr");
}

std::string typeTables() {
  std::vector<std::string> types;
  std::vector<std::string> rules;
  for (const KindInfo& row : kindTable()) {
    if (!tensorCanHold(row.kind)) continue;
    const auto number = static_cast<size_t>(typeNumber(row.kind));
    types.resize(std::max(types.size(), number + 1), "{}");
    rules.resize(types.size(), "{}");
    types[number] = typeRow(row);
    rules[number] = rulesRow(row.kind);
  }
  return fmt::format(
      "constexpr opc_type_info kTypes[] = {{\n    {}}};\n\nconstexpr opc::rt::TypeRules kRules[] = {{\n    {}}};\n",
      fmt::join(types, ",\n    "), fmt::join(rules, ",\n    "));
}

}  // namespace

std::vector<bool> inputsReadByHost(const ir::Op& op) {
  std::vector<bool> read = inputsThatSetSizes(op);
  for (const ir::Kernel& kernel : op.kernels) {
    markInputs(kernel.sizes, kernel.sizes.ownRequirements, read);
    markInputs(kernel.sizes, mapped<ir::SizeId>(kernel.sizes.results, [](const auto& each) { return each.node; }),
               read);
    for (const ir::Round& round : kernel.rounds) {
      std::vector<bool> own(round.operands.size());
      markInputs(round.kernel, sizesOfArguments(round.kernel, own.size()), own);
      for (size_t i = 0; i < own.size(); ++i) {
        if (own[i]) read[round.operands[i].tensor] = true;
      }
    }
    if (op.signature.hasBody) continue;
    std::vector<bool> needed(kernel.nodes.size());
    for (const ir::Check& check : kernel.preconditions) {
      needed[check.failed.index] = true;
      for (const ir::NodeId value : check.values) needed[value.index] = true;
    }
    markInputs(kernel, std::move(needed), read);
  }
  return read;
}

namespace {

SourceText tablesOf(const Interface& interface, const backend::KernelSources* kernels) {
  Constants constants;
  std::string stubs;
  std::string rows;
  std::string functions;
  const std::vector<ir::Op>& ops = interface.module.ops;
  for (size_t op = 0; op < ops.size(); ++op) {
    for (const Device device : interface.devices) {
      if (!ops[op].signature.hasBody)
        stubs += fmt::format("void {}(opc::rt::Invocation&);\n", interface.dispatchName(op, device));
    }
    rows += OpTables(interface, op, constants).row(kernels != nullptr ? &kernels->symbols[op] : nullptr);
    functions += "\n" + defineFunctions(interface, op, fmt::format("opc::tables::kOps[{}]", op));
  }
  const bool cuda = interface.serves(Device::Cuda);
  const std::string& package = interface.module.package;
  if (cuda) stubs = fmt::format("#include \"runtime/cuda/gpu.h\"\n\n{}{}", moduleDeclaration(package), stubs);
  const std::string gpu = cuda ? fmt::format("constexpr opc::rt::cuda::CudaGpu kCuda({});\n", moduleName(package)) : "";
  const std::string devices = flagsOf({{interface.serves(Device::Cpu), "OPC_DEVICE_CPU"}, {cuda, "OPC_DEVICE_CUDA"}});
  return {interface.package + ".cc",
          fmt::format(R"({banner}#include "{package}.h"

#include "{header}"
#include "runtime/call/tables.h"
#include "runtime/elements.h"

{stubs}
namespace opc::tables {{
namespace {{

extern const opc_library kLibrary;
{gpu}
{types}
{constants}
constexpr opc_op kOps[{count} + 1] = {{
{rows}    {{}}}};

const opc_library kLibrary = {{sizeof(opc_library), OPC_ABI_VERSION, {name}, {count}, sizeof(kTypes) / sizeof(*kTypes),
                              kOps, kTypes, opc::rt::infer, opc::rt::run, {devices}, opc::rt::inferSymbolic}};

}}  // namespace
}}  // namespace opc::tables

const opc_library* {package}_ops(void) {{ return &opc::tables::kLibrary; }}
{functions})",
                      fmt::arg("banner", interface.banner()), fmt::arg("package", interface.package),
                      fmt::arg("header", kernels != nullptr ? kernels->header : "runtime/launch.h"),
                      fmt::arg("stubs", stubs), fmt::arg("types", typeTables()),
                      fmt::arg("constants", constants.definitions()), fmt::arg("rows", rows),
                      fmt::arg("name", cppString(interface.module.package)), fmt::arg("count", ops.size()),
                      fmt::arg("functions", functions), fmt::arg("gpu", gpu), fmt::arg("devices", devices))};
}

}  // namespace

SourceText generateTables(const Interface& interface, const backend::KernelSources& kernels) {
  return tablesOf(interface, &kernels);
}

SourceText generateDeferredTables(const Interface& interface) {
  SourceText tables = tablesOf(interface, nullptr);
  if (interface.serves(Device::Cuda)) tables.text += "\n" + moduleSource(interface.module.package, {});
  return tables;
}

}  // namespace opc::bindings

// The typed stubs of ops without a body: what their author implements, and the code that calls it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "backend/names.h"
#include "backend/quote.h"
#include "bindings/c/interface.h"
#include "bindings/library.h"
#include "support/mapped.h"

namespace opc::bindings {
namespace {

// Type parameters that would take a kernel past this many instantiations are known only at run time.
constexpr size_t kMostInstantiations = 256;
constexpr std::string_view kTypesHeader = "runtime/stub/types.h";

std::string_view callType(Device device) { return device == Device::Cuda ? "opc::CudaCall" : "opc::Call"; }

// data_format is DataFormat, and SAME is Same.
std::string pascalCase(std::string_view name) {
  std::string pascal;
  bool startsWord = true;
  for (const char c : snakeCase(asciiName("_" + std::string(name)))) {
    if (c != '_') pascal += startsWord ? static_cast<char>(std::toupper(c)) : c;
    startsWord = c == '_';
  }
  return pascal;
}

bool isEnum(const Attribute& attribute) {
  return attribute.type.of == AttrClass::Scalar && is(attribute.type.kind, kString) && attribute.allowed;
}

std::string templateArguments(const std::vector<std::string>& types) {
  return types.empty() ? "" : fmt::format("<{}>", fmt::join(types, ", "));
}

class Stub {
 public:
  Stub(const Interface& interface, size_t op, std::string function, std::string attributes)
      : interface_(interface),
        index_(op),
        op_(interface.module.ops[op]),
        signature_(op_.signature),
        function_(std::move(function)),
        struct_(std::move(attributes)),
        names_(signature_, std::vector<std::string_view>{"call", "attributes", function_, struct_}) {
    size_t instantiations = 1;
    for (uint32_t i = 0; i < signature_.attributes.size(); ++i) {
      const Attribute& attribute = signature_.attributes[i];
      if (attribute.type != AttrType{AttrClass::Type} || !typesATensor(attribute)) continue;
      const size_t kinds = allowedKinds(attribute).size();
      if (instantiations * kinds > kMostInstantiations) continue;
      instantiations *= kinds;
      templated_.push_back(i);
    }
  }

  // That for the CPU is always declared, so that its definition may share a file with others.
  std::string declare() const {
    const std::string_view specifier = templated_.empty() ? "inline " : "";
    std::string text = fmt::format("{}\n{}{};\n", attributesStruct(), cppComment(docAndDeclaration(signature_)),
                                   head(Device::Cpu, specifier, ""));
    if (!interface_.serves(Device::Cuda)) return text;
    return text + fmt::format(
                      "\n// For CUDA: it runs on the host, and queues work on call.stream(). The views point to device "
                      "memory.\n{};\n",
                      head(Device::Cuda, specifier, ""));
  }

  std::string skeleton(Device device) const {
    return fmt::format("{}{} {{\n  return opc::notImplemented();\n}}\n", cppComment(declaration(signature_)),
                       head(device, "", space() + "::"));
  }

  std::string dispatch(Device device) const {
    if (op_.kernels.empty()) return "";
    std::string reads;
    for (uint32_t i = 0; i < signature_.attributes.size(); ++i) {
      if (isTemplated(i)) continue;
      reads += fmt::format("  opc::rt::readAttribute(call, {}, attributes.{});\n", i, names_.attributes[i]);
    }
    std::vector<Kind> chosen;
    return fmt::format("{}\nvoid {}(opc::rt::Invocation& call) {{\n  {}::{} attributes{{}};\n{}{}}}\n\n",
                       caller(device), interface_.dispatchName(index_, device), space(), struct_, reads,
                       cases(device, chosen));
  }

 private:
  std::string space() const { return interface_.package + "_kernels"; }
  std::string callerName(Device device) const {
    return interface_.cName(index_, device == Device::Cuda ? "callCuda" : "call");
  }
  bool isTemplated(uint32_t attribute) const { return std::ranges::find(templated_, attribute) != templated_.end(); }

  bool typesATensor(const Attribute& attribute) const {
    return std::ranges::count(argumentsOf(signature_), attribute.name, &Argument::typeAttr) > 0;
  }

  std::string scalarField(const Attribute& attribute) const {
    const Kind kind = sizedKind(attribute.type.kind, interface_.target);
    if (attribute.type.of != AttrClass::Scalar || is(kind, kComplex))
      return std::string(storageOf(attribute.type).cType);
    return std::string(is(kind, kString) ? "std::string_view" : info(wide(kind)).cpp);
  }

  // The enumerators are in the order of the set, which is how runtime/stub/dispatch.h numbers them.
  static std::string enumeration(const Attribute& attribute, const std::string& name) {
    std::vector<std::string> members;
    for (const AttrValue& member : *attribute.allowed) {
      const std::string word = pascalCase(std::get<std::string>(member.value));
      members.push_back("k" + (word.empty() ? "Empty" : word));
    }
    return fmt::format("  enum class {} {{ {} }};\n", name, fmt::join(distinctNames(members), ", "));
  }

  std::string attributesStruct() const {
    std::vector<std::string> wanted;
    for (const Attribute& attribute : signature_.attributes) {
      if (isEnum(attribute)) wanted.push_back(cppName(pascalCase(attribute.name)));
    }
    std::vector<std::string_view> taken(names_.attributes.begin(), names_.attributes.end());
    taken.insert(taken.end(), {struct_, "I"});
    const std::vector<std::string> enums = distinctNames(wanted, taken);
    auto nextEnum = enums.begin();
    std::string fields;
    for (uint32_t i = 0; i < signature_.attributes.size(); ++i) {
      const Attribute& attribute = signature_.attributes[i];
      if (isTemplated(i)) continue;
      const std::string type = isEnum(attribute) ? *nextEnum++ : scalarField(attribute);
      fields += cppComment(attribute.doc, "  ") + (isEnum(attribute) ? enumeration(attribute, type) : "");
      fields += fmt::format("  {} {};\n", attribute.type.list ? "opc::List<" + type + ">" : type, names_.attributes[i]);
    }
    return fmt::format("struct {} {{{}{}}};\n", struct_, fields.empty() ? "" : "\n", fields);
  }

  std::string element(const Argument& argument) const {
    if (argument.typeAttr.empty()) return stubElement(argument.kind);
    const int position = attributePosition(signature_, argument.typeAttr);
    if (!isTemplated(position)) return "opc::Any";
    return argument.widened ? "opc::Wide<" + names_.attributes[position] + ">" : names_.attributes[position];
  }

  std::string parameterType(const Argument& argument, bool output) const {
    const bool batched = argument.shape && argument.shape->batched;
    const bool chosen = output && kernelChoosesShape(argument);
    const std::string view =
        chosen ? "NewOut" : std::string(output || argument.ref ? "Out" : "In") + (batched ? "Batch" : "");
    const bool ranked = argument.shape && !(chosen && (batched || hasRun(argument)));
    std::string type = fmt::format("opc::{}<{}{}>", view, element(argument),
                                   ranked ? fmt::format(", {}", argument.shape->dimensions.size()) : "");
    if (isList(signature_, argument)) type = "opc::List<" + type + ">";
    return argument.optional ? "std::optional<" + type + ">" : type;
  }

  std::vector<std::string> parameterTypes() const {
    auto types =
        mapped<std::string>(signature_.inputs, [&](const Argument& input) { return parameterType(input, false); });
    for (const Argument& output : signature_.outputs) types.push_back(parameterType(output, true));
    return types;
  }

  std::vector<std::string> templateParameters() const {
    return mapped<std::string>(templated_, [&](uint32_t attribute) { return names_.attributes[attribute]; });
  }

  std::string templateLine() const {
    return templated_.empty() ? "" : fmt::format("template <class {}>\n", fmt::join(templateParameters(), ", class "));
  }

  std::string head(Device device, std::string_view specifier, std::string_view qualifier) const {
    std::string text = fmt::format("{}{}opc::Status {}{}(\n    {}& call,\n", templateLine(), specifier, qualifier,
                                   function_, callType(device));
    const std::vector<std::string> types = parameterTypes();
    const size_t inputs = names_.inputs.size();
    for (size_t i = 0; i < types.size(); ++i) {
      text += fmt::format("    {} {},\n", types[i], i < inputs ? names_.inputs[i] : names_.outputs[i - inputs]);
    }
    return fmt::format("{}    const {}& attributes)", text, struct_);
  }

  std::string caller(Device device) const {
    std::string arguments;
    const std::vector<std::string> types = parameterTypes();
    for (size_t i = 0; i < types.size(); ++i) {
      arguments += fmt::format("      opc::rt::argument<{}>(call, {}),\n", types[i], i);
    }
    const std::string instance = templateArguments(templateParameters());
    return fmt::format(
        "{0}static void {1}(opc::rt::Invocation& call, const ::{2}::{3}& attributes) {{\n  {7} opc_call(call);\n"
        "  opc::rt::finish(call, ::{2}::{4}{5}(\n      opc_call,\n{6}      attributes));\n}}\n",
        templateLine(), callerName(device), space(), struct_, function_, instance, arguments, callType(device));
  }

  // Whether the op has a kernel with these types for the first template parameters.
  bool served(const std::vector<Kind>& chosen) const {
    return std::ranges::any_of(op_.kernels, [&](const ir::Kernel& kernel) {
      return std::equal(chosen.begin(), chosen.end(), templated_.begin(), [&](Kind kind, uint32_t attribute) {
        return kernel.types[attribute] == Kind::Invalid || kernel.types[attribute] == kind;
      });
    });
  }

  // A switch on each template parameter after the chosen ones.
  std::string cases(Device device, std::vector<Kind>& chosen) const {
    const std::string indent(2 + 4 * chosen.size(), ' ');
    if (chosen.size() == templated_.size()) {
      return fmt::format("{}return {}{}(call, attributes);\n", indent, callerName(device),
                         templateArguments(mapped<std::string>(chosen, stubElement)));
    }
    const uint32_t attribute = templated_[chosen.size()];
    std::string text = fmt::format("{}switch (call.scalars[{}].integer) {{\n", indent, attribute);
    for (const Kind kind : allowedKinds(signature_.attributes[attribute])) {
      chosen.push_back(kind);
      if (served(chosen)) text += fmt::format("{}  case {}:\n{}", indent, typeMacro(kind), cases(device, chosen));
      chosen.pop_back();
    }
    return fmt::format("{0}{1}}}\n{1}return;\n", text, indent);
  }

  const Interface& interface_;
  size_t index_;
  const ir::Op& op_;
  const Signature& signature_;
  std::string function_;
  std::string struct_;
  PartNames names_;
  std::vector<uint32_t> templated_;  // positions of attributes
};

std::string typesHeader() {
  std::string structs;
  std::string traits;
  for (const KindInfo& row : kindTable()) {
    if (!tensorCanHold(row.kind)) continue;
    if (is(row.kind, kQuantized)) structs += fmt::format("struct {} {{ {} value; }};\n", row.name, row.cpp);
    if (is(row.kind, kOpaque)) structs += fmt::format("struct {} {{ void* handle; }};\n", row.name);
    const std::string element = stubElement(row.kind);
    traits += fmt::format("template <> inline constexpr opc_type kTypeOf<{}> = {};\n", element, typeNumber(row.kind));
    if (wide(row.kind) != row.kind) {
      traits +=
          fmt::format("template <> struct WideOf<{}> {{ using Type = {}; }};\n", element, stubElement(wide(row.kind)));
    }
  }
  return fmt::format(R"(// Generated by opc from its table of kinds: the element types of hand-written kernels.
#ifndef OPC_RUNTIME_STUB_TYPES_H
#define OPC_RUNTIME_STUB_TYPES_H

#include "runtime/elements.h"
#include "runtime/stub/views.h"

namespace opc {{

{}
template <class T> struct WideOf {{ using Type = T; }};
template <class T> using Wide = typename WideOf<T>::Type;

{}
}}  // namespace opc

#endif
)",
                     structs, traits);
}

constexpr std::string_view kHeader = R"({banner}// The functions to implement for the ops that have no body.
#ifndef OPC_PACKAGE_{package}_KERNELS_H
#define OPC_PACKAGE_{package}_KERNELS_H

#include "runtime/strict_math.h"

#include "{package}.h"
#include "runtime/stub/{call}.h"
#include "{types}"

// A kernel that is not defined must fail to link, also in a library that may have undefined symbols.
#pragma GCC visibility push(hidden)
namespace {package}_kernels {{
{declarations}
}}  // namespace {package}_kernels
#pragma GCC visibility pop

#endif
)";

constexpr std::string_view kSkeleton =
    R"(// The hand-written kernels of package {package}{where}. This file is yours: opc writes it only if it is absent.
// It is compiled as part of {package}_dispatch.cc, which instantiates each template for every declared type.
#include "{package}_kernels.h"
{definitions})";

constexpr std::string_view kDispatch = R"({banner}#include "{package}_kernels.h"
#include "runtime/stub/dispatch.h"

#ifndef {included}
{skeletons}#endif

{functions})";

}  // namespace

StubSources generateStubs(const Interface& interface) {
  const auto structOf = [](const ir::Op& op) { return cppName(op.signature.name + "Attributes"); };
  const std::vector<std::string> functions = distinctNames(mapped<std::string>(interface.symbols, cppName));
  const std::vector<std::string> structs = distinctNames(mapped<std::string>(interface.module.ops, structOf));
  std::string declarations;
  std::vector<Stub> stubs;
  for (size_t op = 0; op < functions.size(); ++op) {
    if (interface.module.ops[op].signature.hasBody) continue;
    declarations += "\n" + stubs.emplace_back(interface, op, functions[op], structs[op]).declare();
  }
  const std::string& package = interface.package;
  std::vector<SourceText> skeletons;
  std::string includes;
  std::string dispatch;
  for (const Device device : interface.devices) {
    std::string definitions;
    for (const Stub& stub : stubs) {
      definitions += "\n" + stub.skeleton(device);
      dispatch += stub.dispatch(device);
    }
    const bool cuda = device == Device::Cuda;
    skeletons.push_back(
        {package + (cuda ? "_kernels_cuda.cc" : "_kernels.cc"),
         fmt::format(kSkeleton, fmt::arg("package", package), fmt::arg("where", cuda ? ", for CUDA" : ""),
                     fmt::arg("definitions", definitions))});
    includes += fmt::format("#include \"{}\"\n", skeletons.back().path);
  }
  const std::string banner = interface.banner();
  return {
      {std::string(kTypesHeader), typesHeader()},
      {package + "_kernels.h", fmt::format(kHeader, fmt::arg("banner", banner), fmt::arg("package", package),
                                           fmt::arg("call", interface.serves(Device::Cuda) ? "cuda_call" : "call"),
                                           fmt::arg("types", kTypesHeader), fmt::arg("declarations", declarations))},
      std::move(skeletons),
      {package + "_dispatch.cc", fmt::format(kDispatch, fmt::arg("banner", banner), fmt::arg("package", package),
                                             fmt::arg("included", kKernelsIncluded), fmt::arg("skeletons", includes),
                                             fmt::arg("functions", dispatch))}};
}

}  // namespace opc::bindings

#include "codegen/interface/functions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/quote.h"

namespace opc::codegen {
namespace {

std::string array(std::string_view type, std::string_view name, const std::vector<std::string>& items) {
  if (items.empty()) return fmt::format("  {}* {} = nullptr;\n", type, name);
  return fmt::format("  {} {}[] = {{{}}};\n", type, name, fmt::join(items, ", "));
}

}  // namespace

CFunctions::CFunctions(const Interface& interface, size_t op)
    : interface_(interface),
      op_(op),
      signature_(interface.module.ops[op].signature),
      struct_(interface.cName(op, "attributes")),
      names_(signature_, std::vector<std::string_view>{"context", "attributes", "error", struct_}) {}

// The length of a list of inputs is given with the list.
bool CFunctions::hasField(const Attribute& attribute) const {
  return attribute.type.of == AttrClass::Type || !signature_.isInferred(attribute);
}

std::string CFunctions::attributesStruct() const {
  std::string fields;
  for (size_t i = 0; i < signature_.attributes.size(); ++i) {
    const Attribute& attribute = signature_.attributes[i];
    if (!hasField(attribute)) continue;
    const std::string_view type = storageOf(attribute.type).cType;
    const std::string_view remark = signature_.isInferred(attribute) ? "  // inferred if it is zero"
                                    : attribute.defaultValue         ? ""
                                                                     : "  // has no default";
    fields += cppComment(attribute.doc, "  ");
    fields += attribute.type.list ? fmt::format("  struct {{ const {}* items; size_t count; }}", type)
                                  : fmt::format("  {}", type);
    fields += fmt::format(" {};{}\n", names_.attributes[i], remark);
  }
  return fmt::format("typedef struct {0} {{\n{1}}} {0};\n", struct_, fields.empty() ? "  char unused;\n" : fields);
}

std::string CFunctions::argumentDocs() const {
  std::string docs;
  for (const auto* arguments : {&signature_.inputs, &signature_.outputs}) {
    for (const Argument& argument : *arguments) {
      if (!argument.doc.empty()) docs += fmt::format("\n{}: {}", argument.name, argument.doc);
    }
  }
  if (const auto& deprecation = signature_.deprecation) {
    docs += fmt::format("\nDeprecated in version {}: {}", deprecation->version, deprecation->explanation);
  }
  return docs.empty() ? docs : "\n" + docs;
}

std::string CFunctions::prototype(bool run) const {
  std::vector<std::string> parameters(run ? 1 : 0, "const opc_context* context");
  for (size_t i = 0; i < signature_.inputs.size(); ++i) {
    const bool list = isList(signature_, signature_.inputs[i]);
    parameters.push_back((list ? "opc_inputs " : "const DLTensor* ") + names_.inputs[i]);
  }
  for (size_t i = 0; i < signature_.outputs.size(); ++i) {
    const bool list = isList(signature_, signature_.outputs[i]);
    const char* type =
        run ? (list ? "opc_outputs " : "DLTensor* ") : (list ? "opc_tensor_infos* " : "opc_tensor_info* ");
    parameters.push_back(type + names_.outputs[i]);
  }
  return fmt::format("opc_status {}(\n    {}{}const {}* attributes, opc_error* error)",
                     interface_.cName(op_, run ? "run" : "infer"), fmt::join(parameters, ", "),
                     parameters.empty() ? "" : ",\n    ", struct_);
}

std::string CFunctions::declarations() const {
  const std::string doc = (signature_.doc.empty() ? "" : signature_.doc + "\n\n") + declaration(signature_);
  return fmt::format("{}{}OPC_EXPORT {} {}(void);\nOPC_EXPORT {};\nOPC_EXPORT {};\n", cppComment(doc + argumentDocs()),
                     attributesStruct(), struct_, interface_.cName(op_, "defaults"), prototype(false), prototype(true));
}

std::string CFunctions::defaultsBody(std::string_view op) const {
  std::string text = fmt::format("  {} attributes = {{}};\n", struct_);
  for (size_t i = 0; i < signature_.attributes.size(); ++i) {
    const Attribute& attribute = signature_.attributes[i];
    if (!attribute.defaultValue || signature_.isInferred(attribute)) continue;
    const std::string value = fmt::format("{}.attributes[{}].default_value", op, i);
    const std::string items = fmt::format("static_cast<const {}*>({}.items)", storageOf(attribute.type).cType, value);
    text += fmt::format("  attributes.{} = {};\n", names_.attributes[i],
                        attribute.type.list ? fmt::format("{{{}, {}.count}}", items, value) : "*" + items);
  }
  return text + "  return attributes;\n";
}

std::string CFunctions::valuesFunction() const {
  std::string text;
  for (size_t i = 0; i < signature_.attributes.size(); ++i) {
    const Attribute& attribute = signature_.attributes[i];
    if (!hasField(attribute)) continue;
    const std::string field = "attributes->" + names_.attributes[i];
    if (attribute.type.list) {
      text += fmt::format("  values[{0}] = {{{1}.items, {1}.count, {2}}};\n", i, field,
                          signature_.isInferred(attribute) ? field + ".count != 0" : "true");
    } else {
      text += fmt::format("  values[{}] = {{&{}, 1, {}}};\n", i, field,
                          attribute.type.of == AttrClass::Type ? field + " != 0" : "true");
    }
  }
  return fmt::format(
      "static const opc_value* {}(const {}* attributes, opc_value* values) {{\n"
      "  if (attributes == nullptr) return nullptr;\n{}  return values;\n}}\n",
      interface_.cName(op_, "values"), struct_, text);
}

// Its locals start with opc_, as no name of the author's does without ending in _.
std::string CFunctions::body(std::string_view op, bool run) const {
  const auto single = [](const std::string& name) { return fmt::format("{{{0}, {0} != nullptr}}", name); };
  std::vector<std::string> inputs;
  inputs.reserve(signature_.inputs.size());
  for (size_t i = 0; i < signature_.inputs.size(); ++i) {
    inputs.push_back(isList(signature_, signature_.inputs[i]) ? names_.inputs[i] : single(names_.inputs[i]));
  }
  std::vector<std::string> outputs;
  std::string counts;
  for (size_t i = 0; i < signature_.outputs.size(); ++i) {
    const std::string& name = names_.outputs[i];
    if (!isList(signature_, signature_.outputs[i])) {
      outputs.push_back(single(name));
    } else if (run) {
      outputs.push_back(name);
    } else {
      outputs.push_back(fmt::format("{0} != nullptr ? *{0} : opc_tensor_infos{{}}", name));
      counts += fmt::format("  if ({0} != nullptr) *{0} = opc_out[{1}];\n", name, i);
    }
  }
  return fmt::format(
      "{}{}  opc_value opc_values[{}] = {{}};\n"
      "  const opc_status opc_result =\n      opc::rt::{}(&{}, {}::{}(attributes, opc_values), opc_in, opc_out, "
      "error);\n"
      "{}  return opc_result;\n",
      array("const opc_inputs", "opc_in", inputs),
      array(run ? "const opc_outputs" : "opc_tensor_infos", "opc_out", outputs),
      std::max<size_t>(signature_.attributes.size(), 1), run ? "run" : "infer", op, run ? "context, " : "",
      interface_.cName(op_, "values"), counts);
}

std::string CFunctions::definitions(std::string_view op) const {
  return fmt::format("{} {}(void) {{\n{}}}\n\n{}\n{} {{\n{}}}\n\n{} {{\n{}}}\n", struct_,
                     interface_.cName(op_, "defaults"), defaultsBody(op), valuesFunction(), prototype(false),
                     body(op, false), prototype(true), body(op, true));
}

SourceText generateHeader(const Interface& interface) {
  std::string types;
  for (const KindInfo& row : kindTable()) {
    if (tensorCanHold(row.kind)) types += fmt::format("#define {} {}\n", typeMacro(row.kind), typeNumber(row.kind));
  }
  std::string ops;
  for (size_t op = 0; op < interface.module.ops.size(); ++op) ops += "\n" + CFunctions(interface, op).declarations();
  const std::string& doc = interface.module.doc;
  return {
      interface.package + ".h",
      fmt::format(R"({banner}{doc}//
// Each op has three functions. `_defaults` gives its attributes' defaults. `_infer` describes its outputs. `_run`
// checks its arguments and computes them; an output that is all zero is allocated, and free(output.data) frees it.
// `context`, `attributes`, `error` and optional inputs may be null. runtime/abi.h has the details.
#ifndef OPC_PACKAGE_{package}_H
#define OPC_PACKAGE_{package}_H

#include "runtime/abi.h"

// The values of opc_type.
{types}
#ifdef __cplusplus
extern "C" {{
#endif

// Describes every op, for hosts that call them by name.
OPC_EXPORT const opc_library* {package}_ops(void);
{ops}
#ifdef __cplusplus
}}
#endif

#endif
)",
                  fmt::arg("banner", interface.banner()), fmt::arg("doc", doc.empty() ? "" : "//\n" + cppComment(doc)),
                  fmt::arg("package", interface.package), fmt::arg("types", types), fmt::arg("ops", ops))};
}

}  // namespace opc::codegen

// An op's OpDef, made from its tables. Inputs and attributes keep their positions; more attributes follow for the types
// wide(T) and for the optional inputs, which are lists of at most one tensor. Each ref is an output too, before the
// rest.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_DEFINITION_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_DEFINITION_H

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "runtime/python/tensorflow/attributes.h"

namespace opc::hosted {

// TensorFlow's names are ASCII, and start with a letter. A name that is taken gets a number.
class Names {
 public:
  std::string attribute(const std::string& name) { return distinct(plain(name, "x")); }

  // In a spec, a name such as `half` or `half_ref` would be the type itself.
  std::string typeAttribute(const std::string& name, const opc_library& library) {
    const auto is = [&](const char* type) {
      return type != nullptr && (name == type || name == type + std::string("_ref"));
    };
    const bool isType =
        is("half") || is("float") || is("double") ||
        std::any_of(library.types, library.types + library.type_count, [&](auto& type) { return is(type.name); });
    return attribute(isType ? name + "_type" : name);
  }

  std::string argument(const std::string& name) {
    std::string lower = plain(name, "x");
    for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return distinct(lower);
  }

  std::string op(const std::string& name) { return distinct(capitalised(plain(name, "X"))); }

  // my_ops is MyOps.
  static std::string package(const std::string& name) {
    std::string joined;
    for (size_t start = 0, end = 0; start < name.size(); start = end + 1) {
      end = std::min(name.find('_', start), name.size());
      joined += capitalised(name.substr(start, end - start));
    }
    return plain(joined, "X");
  }

 private:
  static bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

  static std::string plain(std::string name, const char* prefix) {
    for (char& c : name) c = isLetter(c) || (c >= '0' && c <= '9') ? c : '_';
    return isLetter(name[0]) ? name : prefix + name;
  }

  static std::string capitalised(std::string name) {
    if (name[0] >= 'a' && name[0] <= 'z') name[0] = static_cast<char>(name[0] - 'a' + 'A');
    return name;
  }

  std::string distinct(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; !taken_.insert(name).second; ++number) name = wanted + "_" + std::to_string(number);
    return name;
  }

  std::set<std::string> taken_;
};

// Up to uint4, an opc_type is TensorFlow's DataType. TensorFlow lacks the later ones.
inline constexpr opc_type kLastCommonType = 30;

struct Definition {
  struct Attribute {
    std::string name;
    std::string element;
    bool list = false;
    bool counts = false;  // the tensors of an argument, which may be none
    std::vector<opc_type> allowed = {};
    std::string defaultValue = {};
  };

  struct Argument {
    std::string name;
    opc_type type = 0;  // unless it has a `typeAttribute`
    std::string typeAttribute = {};
    bool hasTypeList = false;
    std::string lengthAttribute = {};
  };

  Definition(const opc_op& op, std::string name) : op(op), name(std::move(name)) {}

  // A set in a spec cannot have a name with an underscore, such as float8_e5m2. Any type is then allowed.
  std::string spec(const Attribute& attribute) const {
    std::string set;
    for (const opc_type type : attribute.allowed)
      set += (set.empty() ? "" : ", ") + std::string(op.library->types[type].name);
    const std::string element = set.empty() || set.find('_') != set.npos ? attribute.element : "{" + set + "}";
    return attribute.name + ": " + (attribute.list ? "list(" + element + ")" : element) +
           (attribute.counts ? " >= 0" : "") + (attribute.defaultValue.empty() ? "" : " = " + attribute.defaultValue);
  }

  std::string spec(const Argument& argument) const {
    return argument.name + ": " + (argument.lengthAttribute.empty() ? "" : argument.lengthAttribute + " * ") +
           (argument.typeAttribute.empty() ? op.library->types[argument.type].name : argument.typeAttribute);
  }

  const opc_op& op;
  std::string name;
  bool stateful = false;
  std::vector<Attribute> attributes;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
};

class DefinitionWriter {
 public:
  explicit DefinitionWriter(Definition& definition) : op_(definition.op), definition_(definition) {}

  void write() {
    for (size_t i = 0; i < op_.attribute_count; ++i) addAttribute(op_.attributes[i]);
    for (size_t i = 0; i < op_.input_count; ++i) definition_.inputs.push_back(describe(op_.inputs[i]));
    for (size_t i = 0; i < op_.input_count; ++i) {
      if (!has(op_.inputs[i], OPC_ARGUMENT_REF)) continue;
      Definition::Argument& result = definition_.outputs.emplace_back(definition_.inputs[i]);
      result.name = names_.argument(result.name + "_out");
    }
    for (size_t i = 0; i < op_.output_count; ++i) definition_.outputs.push_back(describe(op_.outputs[i]));
  }

  // After write(), makes it the op that updates variables. The last input is their handles, and the last attribute says
  // which tensor, among those of all inputs, each variable stands for.
  void addVariables() {
    Definition::Argument handles = {names_.argument("variables"), TF_RESOURCE};
    setLength(handles, add("variable_count", "int"));
    definition_.inputs.push_back(handles);
    add("variable_inputs", "int").list = true;
  }

 private:
  Definition::Attribute& add(const std::string& name, const char* element) {
    const bool isType = std::string_view(element) == "type";
    definition_.attributes.push_back(
        {isType ? names_.typeAttribute(name, *op_.library) : names_.attribute(name), element});
    return definition_.attributes.back();
  }

  // The library checks the other sets and minimums, with its own messages.
  void addAttribute(const opc_attribute& attribute) {
    Definition::Attribute& added = add(attribute.name, elementType(attribute));
    added.list = isList(attribute);
    if (attribute.default_value.given) added.defaultValue = defaultOf(attribute);
    for (size_t i = 0; attribute.of == OPC_CLASS_TYPE && i < attribute.allowed.count; ++i) {
      const auto type = element<opc_type>(attribute.allowed, i);
      if (type <= kLastCommonType && (type == TF_STRING || op_.library->types[type].dtype.code != kDLOpaqueHandle))
        added.allowed.push_back(type);
    }
  }

  std::string typeAttribute(const opc_argument& argument) {
    const std::string name = definition_.attributes[argument.type_attribute].name;
    if (!has(argument, OPC_ARGUMENT_WIDENED)) return name;
    std::string& wide = wideTypes_[name];
    if (wide.empty()) wide = add("wide_" + name, "type").name;
    return wide;
  }

  static void setLength(Definition::Argument& argument, Definition::Attribute& length) {
    length.counts = true;
    argument.lengthAttribute = length.name;
  }

  Definition::Argument describe(const opc_argument& argument) {
    Definition::Argument described = {names_.argument(argument.name)};
    if (argument.type_attribute < 0) {
      described.type = argument.type;
    } else {
      described.typeAttribute = typeAttribute(argument);
      described.hasTypeList = isList(op_.attributes[argument.type_attribute]);
      if (described.hasTypeList) definition_.attributes[argument.type_attribute].counts = true;
    }
    if (has(argument, OPC_ARGUMENT_OPTIONAL)) {
      setLength(described, add("has_" + described.name, "int"));
    } else if (argument.length_attribute >= 0) {
      setLength(described, definition_.attributes[argument.length_attribute]);
    }
    return described;
  }

  const opc_op& op_;
  Definition& definition_;
  Names names_;
  std::map<std::string, std::string> wideTypes_;
};

}  // namespace opc::hosted

#endif

// An op's OpDef, made from its tables. Inputs and attributes keep their positions; more attributes follow for the types
// wide(T) and for the optional inputs, which are lists of at most one tensor. Each ref is an output too, before the
// rest.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_DEFINITION_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_DEFINITION_H

#include <map>
#include <set>
#include <string>

#include "runtime/python/tensorflow/attributes.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace opc::hosted {

// TensorFlow's names are ASCII, and start with a letter. A name that is taken gets a number.
class Names {
 public:
  std::string attribute(const std::string& name) { return distinct(plain(name, "x")); }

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

class DefinitionWriter {
 public:
  DefinitionWriter(const opc_op& op, tf::OpDef& definition) : op_(op), definition_(definition) {}

  void write() {
    for (size_t i = 0; i < op_.attribute_count; ++i) addAttribute(op_.attributes[i]);
    for (size_t i = 0; i < op_.input_count; ++i) describe(op_.inputs[i], *definition_.add_input_arg());
    for (size_t i = 0; i < op_.input_count; ++i) {
      if (!has(op_.inputs[i], OPC_ARGUMENT_REF)) continue;
      tf::OpDef::ArgDef& result = *definition_.add_output_arg();
      result = definition_.input_arg(static_cast<int>(i));
      result.set_name(names_.argument(result.name() + "_out"));
    }
    for (size_t i = 0; i < op_.output_count; ++i) describe(op_.outputs[i], *definition_.add_output_arg());
  }

  // After write(), makes it the op that updates variables. The last input is their handles, and the last attribute says
  // which tensor, among those of all inputs, each variable stands for.
  void addVariables() {
    tf::OpDef::ArgDef& handles = *definition_.add_input_arg();
    handles.set_name(names_.argument("variables"));
    handles.set_type(tf::DT_RESOURCE);
    tf::OpDef::AttrDef& count = add("variable_count", "int");
    count.set_has_minimum(true);
    handles.set_number_attr(count.name());
    add("variable_inputs", "list(int)");
  }

 private:
  tf::OpDef::AttrDef& add(const std::string& name, const std::string& type) {
    tf::OpDef::AttrDef& added = *definition_.add_attr();
    added.set_name(names_.attribute(name));
    added.set_type(type);
    return added;
  }

  // The library checks the other sets and minimums, with its own messages.
  void addAttribute(const opc_attribute& attribute) {
    const std::string element = elementType(attribute);
    tf::OpDef::AttrDef& added = add(attribute.name, isList(attribute) ? "list(" + element + ")" : element);
    if (attribute.default_value.given) writeValue(attribute, attribute.default_value, *added.mutable_default_value());
    for (size_t i = 0; attribute.of == OPC_CLASS_TYPE && i < attribute.allowed.count; ++i) {
      if (rt::element<opc_type>(attribute.allowed, i) > kLastCommonType) continue;
      const auto type = static_cast<tf::DataType>(rt::element<opc_type>(attribute.allowed, i));
      if (type == tf::DT_STRING || library()->types[type].dtype.code != kDLOpaqueHandle) {
        added.mutable_allowed_values()->mutable_list()->add_type(type);
      }
    }
  }

  const std::string& typeAttribute(const opc_argument& argument) {
    const std::string& name = definition_.attr(argument.type_attribute).name();
    if (!has(argument, OPC_ARGUMENT_WIDENED)) return name;
    std::string& wide = wideTypes_[name];
    if (wide.empty()) wide = add("wide_" + name, "type").name();
    return wide;
  }

  void describe(const opc_argument& argument, tf::OpDef::ArgDef& described) {
    described.set_name(names_.argument(argument.name));
    if (argument.type_attribute < 0) {
      described.set_type(static_cast<tf::DataType>(argument.type));
    } else if (isList(op_.attributes[argument.type_attribute])) {
      described.set_type_list_attr(typeAttribute(argument));
      definition_.mutable_attr(argument.type_attribute)->set_has_minimum(true);
    } else {
      described.set_type_attr(typeAttribute(argument));
    }
    tf::OpDef::AttrDef* length = nullptr;
    if (argument.length_attribute >= 0) length = definition_.mutable_attr(argument.length_attribute);
    if (has(argument, OPC_ARGUMENT_OPTIONAL)) length = &add("has_" + described.name(), "int");
    if (length == nullptr) return;
    length->set_has_minimum(true);
    described.set_number_attr(length->name());
  }

  const opc_op& op_;
  tf::OpDef& definition_;
  Names names_;
  std::map<std::string, std::string> wideTypes_;
};

}  // namespace opc::hosted

#endif

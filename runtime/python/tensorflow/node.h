// An op with its attributes, as the shape function and the kernel both see it.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_NODE_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_NODE_H

#include <map>

#include "runtime/python/tensorflow/definition.h"

namespace opc::hosted {

class Node {
 public:
  using Values = std::map<std::string, std::string>;  // serialised AttrValues

  struct Input {
    const opc_argument* argument;
    opc_type type;
  };

  // Throws std::invalid_argument if the attributes do not fit the definition.
  Node(const Definition& definition, Values values) : op(definition.op), values_(std::move(values)) {
    for (size_t i = 0; i < op.attribute_count; ++i)
      attributes.add(op.attributes[i], find(definition.attributes[i].name));
    for (size_t i = 0; i < op.input_count; ++i) addInput(op.inputs[i], definition.inputs[i]);
    for (size_t i = definition.outputs.size() - op.output_count; i < definition.outputs.size(); ++i) {
      outputCounts.push_back(countOf(definition.outputs[i]));
      outputTensors += outputCounts.back();
    }
    if (definition.inputs.size() == op.input_count) return;
    for (const Field& position : itemsOf(find(definition.attributes.back().name), true, kIntegers))
      variableInputs.push_back(static_cast<int64_t>(position.bits));
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const opc_op& op;
  Attributes attributes;
  std::vector<Input> inputs;  // one for each tensor
  std::vector<size_t> inputCounts;
  std::vector<size_t> outputCounts;
  size_t outputTensors = 0;
  std::vector<int64_t> variableInputs;  // see DefinitionWriter::addVariables

 private:
  std::string_view find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    throw std::invalid_argument("the attribute " + name + " is missing");
  }

  size_t countOf(const Definition::Argument& argument) const {
    if (argument.hasTypeList) return itemsOf(find(argument.typeAttribute), true, kTypes).size();
    if (argument.lengthAttribute.empty()) return 1;
    const auto count = static_cast<int64_t>(itemsOf(find(argument.lengthAttribute), false, kIntegers)[0].bits);
    if (count < 0) throw std::invalid_argument(argument.lengthAttribute + " is negative");
    return count;
  }

  void addInput(const opc_argument& argument, const Definition::Argument& input) {
    const std::vector<Field> types = input.typeAttribute.empty()
                                         ? std::vector<Field>{{static_cast<uint64_t>(input.type), {}}}
                                         : itemsOf(find(input.typeAttribute), input.hasTypeList, kTypes);
    inputCounts.push_back(countOf(input));
    for (size_t item = 0; item < inputCounts.back(); ++item) {
      const uint64_t type = types[input.hasTypeList ? item : 0].bits;
      if (type >= op.library->type_count || op.library->types[type].name == nullptr)
        throw std::invalid_argument(std::string(argument.name) + " has an unknown type");
      inputs.push_back({&argument, static_cast<opc_type>(type)});
    }
  }

  Values values_;
};

}  // namespace opc::hosted

#endif

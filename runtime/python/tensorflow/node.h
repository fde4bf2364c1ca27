// An op with its attributes, as the shape function and the kernel both see it.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_NODE_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_NODE_H

#include "runtime/call/device_error.h"
#include "runtime/python/tensorflow/attributes.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/op_def.pb.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace opc::hosted {

inline absl::Status statusOf(opc_status status, const char* message) {
  if (status == OPC_OK) return absl::OkStatus();
  return {status == OPC_OUT_OF_MEMORY                                  ? absl::StatusCode::kResourceExhausted
          : status == OPC_NOT_IMPLEMENTED                              ? absl::StatusCode::kUnimplemented
          : status == OPC_KERNEL_FAILED || status == OPC_DEVICE_FAILED ? absl::StatusCode::kInternal
                                                                       : absl::StatusCode::kInvalidArgument,
          message};
}

// No exception may reach TensorFlow.
template <class Work>
absl::Status guarded(const opc_op& op, const Work& work) {
  try {
    return work();
  } catch (const rt::DeviceError& error) {
    return statusOf(error.status, (std::string(op.name) + ": " + error.message).c_str());
  } catch (const std::invalid_argument& fault) {
    return absl::InvalidArgumentError(std::string(op.name) + ": " + fault.what());
  } catch (const std::exception&) {
    return absl::ResourceExhaustedError(std::string(op.name) + ": out of memory");
  }
}

struct Node {
  // `lookUp` gives an attribute or null. Throws std::invalid_argument if they do not fit the OpDef.
  template <class LookUp>
  Node(const opc_op& op, const tf::OpDef& definition, const LookUp& lookUp) : op(op) {
    const auto find = [&](const std::string& name) -> const tf::AttrValue& {
      if (const tf::AttrValue* value = lookUp(name)) return *value;
      throw std::invalid_argument("the attribute " + name + " is missing");
    };
    const auto countOf = [&](const tf::OpDef::ArgDef& argument) -> size_t {
      if (!argument.type_list_attr().empty()) return find(argument.type_list_attr()).list().type_size();
      const int64_t count = argument.number_attr().empty() ? 1 : find(argument.number_attr()).i();
      if (count < 0) throw std::invalid_argument(argument.number_attr() + " is negative");
      return count;
    };
    for (size_t i = 0; i < op.attribute_count; ++i) {
      attributes.add(op.attributes[i], find(definition.attr(static_cast<int>(i)).name()));
    }
    for (size_t i = 0; i < op.input_count; ++i) {
      const tf::OpDef::ArgDef& input = definition.input_arg(static_cast<int>(i));
      const opc_argument& argument = op.inputs[i];
      inputCounts.push_back(countOf(input));
      for (int item = 0; static_cast<size_t>(item) < inputCounts.back(); ++item) {
        const tf::DataType type = !input.type_list_attr().empty() ? find(input.type_list_attr()).list().type(item)
                                  : !input.type_attr().empty()    ? find(input.type_attr()).type()
                                                                  : input.type();
        if (type < 0 || static_cast<size_t>(type) >= library()->type_count || library()->types[type].name == nullptr) {
          throw std::invalid_argument(std::string(argument.name) + " has an unknown type");
        }
        inputs.push_back({&argument, type});
      }
    }
    for (int i = definition.output_arg_size() - static_cast<int>(op.output_count); i < definition.output_arg_size();
         ++i) {
      outputCounts.push_back(countOf(definition.output_arg(i)));
      outputTensors += outputCounts.back();
    }
  }

  struct Input {
    const opc_argument* argument;
    opc_type type;
  };

  const opc_op& op;
  Attributes attributes;
  std::vector<Input> inputs;  // one for each tensor
  std::vector<size_t> inputCounts;
  std::vector<size_t> outputCounts;
  size_t outputTensors = 0;
};

// The library and TensorFlow both write -1 for an unknown rank or size.
inline absl::Status inferShapes(const Node& node, tf::shape_inference::InferenceContext& context) {
  std::vector<std::vector<int64_t>> shapes(node.inputs.size());
  std::vector<DLTensor> inputs;
  int result = 0;
  for (int i = 0; static_cast<size_t>(i) < node.inputs.size(); ++i) {
    const auto [argument, type] = node.inputs[i];
    const tf::shape_inference::ShapeHandle shape = context.input(i);
    for (int d = 0; d < context.Rank(shape); ++d) shapes[i].push_back(context.Value(context.Dim(shape, d)));
    const bool read = has(*argument, OPC_ARGUMENT_SETS_SIZES) && context.Rank(shape) == argument->rank;
    const tf::Tensor* value = read ? context.input_tensor(i) : nullptr;
    inputs.push_back(
        tensorOf(value != nullptr ? value->data() : nullptr, {kDLCPU, 0}, type, context.Rank(shape), shapes[i].data()));
    if (has(*argument, OPC_ARGUMENT_REF)) context.set_output(result++, shape);
  }
  std::vector<opc_tensor_info> outputs(node.outputTensors);
  opc_error error;
  const opc_status status =
      library()->infer(&node.op, node.attributes.data(), grouped<opc_inputs>(inputs, node.inputCounts).data(),
                       grouped<opc_tensor_infos>(outputs, node.outputCounts).data(), &error);
  if (status != OPC_OK) return statusOf(status, error.message);
  for (const opc_tensor_info& output : outputs) {
    std::vector<tf::shape_inference::DimensionHandle> sizes;
    for (int d = 0; d < output.ndim; ++d) sizes.push_back(context.MakeDim(output.shape[d]));
    context.set_output(result++, output.ndim < 0 ? context.UnknownShape() : context.MakeShape(sizes));
  }
  return absl::OkStatus();
}

}  // namespace opc::hosted

#endif

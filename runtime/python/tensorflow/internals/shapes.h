// The shape function. The C interface would show it no constant input, and no attribute but a type.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_SHAPES_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_SHAPES_H

#include "runtime/python/tensorflow/internals/status.h"
#include "runtime/python/tensorflow/node.h"
#include "tensorflow/core/framework/attr_value.pb.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace opc::hosted {

// The library and TensorFlow both write -1 for an unknown rank or size.
inline void setShapes(const Node& node, tf::shape_inference::InferenceContext& context) {
  std::vector<std::vector<int64_t>> shapes(node.inputs.size());
  std::vector<DLTensor> inputs;
  int result = 0;
  for (int i = 0; static_cast<size_t>(i) < node.inputs.size(); ++i) {
    const auto [argument, type] = node.inputs[i];
    const tf::shape_inference::ShapeHandle shape = context.input(i);
    for (int d = 0; d < context.Rank(shape); ++d) shapes[i].push_back(context.Value(context.Dim(shape, d)));
    const bool read = has(*argument, OPC_ARGUMENT_SETS_SIZES) && context.Rank(shape) == argument->rank;
    const tf::Tensor* value = read ? context.input_tensor(i) : nullptr;
    inputs.push_back(tensorOf(node.op, value != nullptr ? value->data() : nullptr, {kDLCPU, 0}, type,
                              context.Rank(shape), shapes[i].data()));
    if (has(*argument, OPC_ARGUMENT_REF)) context.set_output(result++, shape);
  }
  std::vector<opc_tensor_info> outputs(node.outputTensors);
  opc_error error;
  const opc_status status =
      node.op.library->infer(&node.op, node.attributes.data(), grouped<opc_inputs>(inputs, node.inputCounts).data(),
                             grouped<opc_tensor_infos>(outputs, node.outputCounts).data(), &error);
  if (status != OPC_OK) throw faultOf(status, error.message);
  for (const opc_tensor_info& output : outputs) {
    std::vector<tf::shape_inference::DimensionHandle> sizes;
    for (int d = 0; d < output.ndim; ++d) sizes.push_back(context.MakeDim(output.shape[d]));
    context.set_output(result++, output.ndim < 0 ? context.UnknownShape() : context.MakeShape(sizes));
  }
}

inline absl::Status inferShapes(const Definition& definition, tf::shape_inference::InferenceContext& context) {
  return statusOf(guarded(definition.op.name, [&] {
    Node::Values values;
    for (const Definition::Attribute& attribute : definition.attributes) {
      if (const tf::AttrValue* value = context.GetAttr(attribute.name))
        values[attribute.name] = value->SerializeAsString();
    }
    setShapes(Node(definition, std::move(values)), context);
  }));
}

}  // namespace opc::hosted

#endif

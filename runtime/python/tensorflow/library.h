// The whole binding. What internals/ holds needs TensorFlow's C++ interface, whose headers take long to compile, so
// python/native/tensorflow.cc does without it. Include it in one file.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_LIBRARY_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_LIBRARY_H

#define OPC_TENSORFLOW_INTERNALS

#include "runtime/python/tensorflow/internals/call.h"
#include "runtime/python/tensorflow/internals/shapes.h"
#include "runtime/python/tensorflow/kernel.h"
#include "tensorflow/core/framework/op.h"

namespace opc::hosted {

inline void registerDefinition(const Definition& definition) {
  tf::OpRegistry::Global()->Register([&](tf::OpRegistrationData* data) {
    tf::OpDefBuilder builder(definition.name);
    for (const Definition::Attribute& attribute : definition.attributes) builder.Attr(definition.spec(attribute));
    for (const Definition::Argument& input : definition.inputs) builder.Input(definition.spec(input));
    for (const Definition::Argument& output : definition.outputs) builder.Output(definition.spec(output));
    if (definition.stateful) builder.SetIsStateful();
    builder.SetShapeFn(
        [&](tf::shape_inference::InferenceContext* context) { return inferShapes(definition, *context); });
    const rt::StandardFloatMode mode;  // for a subnormal default
    TF_RETURN_IF_ERROR(builder.Finalize(data));
    int position = 0;
    for (const Definition::Attribute& attribute : definition.attributes) {  // a spec cannot name them all
      tf::OpDef::AttrDef& defined = *data->op_def.mutable_attr(position++);
      defined.clear_allowed_values();
      for (const opc_type type : attribute.allowed)
        defined.mutable_allowed_values()->mutable_list()->add_type(static_cast<tf::DataType>(type));
    }
    return absl::OkStatus();
  });
}

inline void runOnCpu(const Node& node, TF_OpKernelContext* context) { FullCall(node, context, Place()).run(); }

const char* const* registerOps(const opc_library& library, bool (*isStateful)(size_t)) {
  return defineOps(library, isStateful, [](const Definition& definition) {
    registerDefinition(definition);
    if ((definition.op.library->devices & OPC_DEVICE_CPU) != 0)
      TF_RegisterKernelBuilder("opc", kernelFor<runOnCpu>(definition, tf::DEVICE_CPU), Status().get());
  });
}

bool hasShapeFunctions() { return true; }

}  // namespace opc::hosted

// The probe defines it, and _tensorflow.py finds it in the file before loading that.
#ifdef OPC_TENSORFLOW_RELEASE
extern "C" OPC_EXPORT const char* opc_hosted_release() {
  return "opc built this for TensorFlow " OPC_TENSORFLOW_RELEASE;
}
#endif

#endif

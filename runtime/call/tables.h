// The private part of a library's tables, and the functions behind its C interface.
#ifndef OPC_RUNTIME_CALL_TABLES_H
#define OPC_RUNTIME_CALL_TABLES_H

#include "runtime/abi.h"
#include "runtime/launch.h"

namespace opc::rt {

class Gpu;
struct Invocation;
struct SizeProgram;

// Indexed by opc_type.
struct TypeRules {
  opc_type wide;
  bool small;               // then a host whose DLPack has no code for it may pass opaque bytes
  double (*round)(double);  // of a float, or of a complex type's parts
};

template <class Float>
double roundTo(double value) {
  return static_cast<Float>(value);
}

struct Variant {
  const char* key;  // a byte for each selector: the type, or whether the input is present
  PrepareFunction prepare;
  KernelFunction run;  // on the CPU
  const SizeProgram* sizes = nullptr;
  uint32_t instance = 0;  // for Kernels::load: its position among the op's instantiations
};

// What opc_op::kernels points to.
struct Kernels {
  const TypeRules* rules;
  size_t typeSelectors;
  size_t selectorCount;
  const int32_t* selectors;  // positions of type attributes, then of optional inputs
  size_t variantCount;
  const Variant* variants;    // sorted by key
  void (*stub)(Invocation&);  // of an op without a body
  // In a library with kernels for a GPU.
  const Gpu* gpu = nullptr;
  const KernelFunction* gpuKernels = nullptr;  // one for each variant
  void (*gpuStub)(Invocation&) = nullptr;
  // In a library of `opc.load` the variants have no code. This gives the Kernels of another library, whose only variant
  // is the call's, compiled for the call's device.
  const Kernels& (*load)(const Invocation& call, const Variant& variant) = nullptr;
};

// That function, which python/native/runtime.cc defines.
const Kernels& loadKernels(const Invocation& call, const Variant& variant);

opc_status infer(const opc_op* op, const opc_value* attributes, const opc_inputs* inputs, opc_tensor_infos* outputs,
                 opc_error* error);
opc_status inferSymbolic(const opc_op* op, const opc_symbols* symbols, const opc_value* attributes,
                         const opc_inputs* inputs, opc_tensor_infos* outputs, opc_error* error);
opc_status run(const opc_op* op, const opc_context* context, const opc_value* attributes, const opc_inputs* inputs,
               const opc_outputs* outputs, opc_error* error);

// Between a caller's struct of attributes, which `fields` describes, and the op's own attributes. The caller may have
// been compiled for another version of the op, so they are matched by name. `values` starts with none given.
opc_status readFields(const opc_op& op, const opc_field* fields, const void* attributes, opc_value* values,
                      opc_error* error);
void writeDefaults(const opc_op& op, const opc_field* fields, void* attributes, size_t size);

}  // namespace opc::rt

#endif

// What _hosted.py asks of a package for JAX or TensorFlow. Include it in one file, and define the first four functions.
#ifndef OPC_RUNTIME_PYTHON_HOSTED_ENTRY_H
#define OPC_RUNTIME_PYTHON_HOSTED_ENTRY_H

#include <new>

#include "runtime/abi.h"
#include "runtime/call/float_mode.h"

namespace opc::hosted {

const opc_library* library();
bool isStateful(size_t op);
// Whether each element of the batch gives what it would give in a call of its own.
bool isIndependent(size_t op);
// Whether the values of one element can be a fault.
bool canFault(size_t op);

}  // namespace opc::hosted

// Null after the last.
extern "C" OPC_EXPORT const opc_op* opc_hosted_op(size_t op) {
  return op < opc::hosted::library()->op_count ? &opc::hosted::library()->ops[op] : nullptr;
}

extern "C" OPC_EXPORT int opc_hosted_stateful(size_t op) { return opc::hosted::isStateful(op) ? 1 : 0; }
extern "C" OPC_EXPORT int opc_hosted_independent(size_t op) { return opc::hosted::isIndependent(op) ? 1 : 0; }
extern "C" OPC_EXPORT int opc_hosted_can_fault(size_t op) { return opc::hosted::canFault(op) ? 1 : 0; }

// Between these two, the calling thread keeps subnormals.
extern "C" OPC_EXPORT void* opc_hosted_enter_float_mode() { return new (std::nothrow) opc::rt::StandardFloatMode; }
extern "C" OPC_EXPORT void opc_hosted_leave_float_mode(void* mode) {
  delete static_cast<opc::rt::StandardFloatMode*>(mode);
}

#endif

// What the bindings for JAX and TensorFlow share. Include it in one file. A package defines the first four functions.
#ifndef OPC_RUNTIME_PYTHON_HOSTED_H
#define OPC_RUNTIME_PYTHON_HOSTED_H

#include <cstring>
#include <new>
#include <vector>

#include "runtime/call/float_mode.h"
#include "runtime/call/invocation.h"

namespace opc::hosted {

const opc_library* library();
bool isStateful(size_t op);
// Whether each element of the batch gives what it would give in a call of its own.
bool isIndependent(size_t op);
// Whether the values of one element can be a fault.
bool canFault(size_t op);

using rt::element, rt::has, rt::isList;

// Where a call runs. This one is the CPU.
class Place {
 public:
  virtual ~Place() = default;

  virtual DLDevice device() const { return {kDLCPU, 0}; }
  virtual void* stream() const { return nullptr; }
  virtual void copy(void* to, const void* from, size_t bytes) const { std::memcpy(to, from, bytes); }
};

inline DLTensor tensorOf(const void* data, DLDevice device, opc_type type, int rank, const int64_t* shape) {
  return {const_cast<void*>(data), device, rank, library()->types[type].dtype, const_cast<int64_t*>(shape), nullptr, 0};
}

// Splits the tensors of all inputs, or of all outputs, into those of each.
template <class Group, class Item>
std::vector<Group> grouped(std::vector<Item>& items, const std::vector<size_t>& counts) {
  std::vector<Group> groups;
  Item* next = items.data();
  for (const size_t count : counts) {
    groups.push_back({next, count});
    next += count;
  }
  return groups;
}

}  // namespace opc::hosted

// For _hosted.py. Null after the last.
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

// What the bindings for JAX and TensorFlow share.
#ifndef OPC_RUNTIME_PYTHON_HOSTED_H
#define OPC_RUNTIME_PYTHON_HOSTED_H

#include <cstring>
#include <vector>

#include "runtime/call/float_mode.h"
#include "runtime/call/invocation.h"

namespace opc::hosted {

using rt::element, rt::has, rt::isList;

// Where a call runs. This one is the CPU.
class Place {
 public:
  virtual ~Place() = default;

  virtual DLDevice device() const { return {kDLCPU, 0}; }
  virtual void* stream() const { return nullptr; }
  virtual void copy(void* to, const void* from, size_t bytes) const { std::memcpy(to, from, bytes); }
};

inline DLTensor tensorOf(const opc_op& op, const void* data, DLDevice device, opc_type type, int rank,
                         const int64_t* shape) {
  return {const_cast<void*>(data),     device,  rank, op.library->types[type].dtype,
          const_cast<int64_t*>(shape), nullptr, 0};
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

#endif

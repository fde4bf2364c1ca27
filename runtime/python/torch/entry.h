// What a package's own C++ needs of the PyTorch binding.
#ifndef OPC_RUNTIME_PYTHON_TORCH_ENTRY_H
#define OPC_RUNTIME_PYTHON_TORCH_ENTRY_H

#include <initializer_list>
#include <stdexcept>

#include "runtime/abi.h"

namespace opc::pytorch {

struct Dtype {
  opc_type type;
  int32_t number;  // PyTorch's
};

struct Op {
  const char* name;
  const char* parameters;  // the rest of the schema; null if _torch.py defines it, with tags that C cannot give
  std::initializer_list<const char*> keys;  // of the dispatcher
  void (*kernel)(uint64_t* stack, uint64_t inputs, uint64_t outputs);
};

// The registrations last as long as the process. Returns false if PyTorch refuses one, which it then logs.
bool registerOps(const char* space, std::initializer_list<Dtype> types, std::initializer_list<Op> ops);

// Gives null, or the message of a fault, which lasts until the thread's next call.
const char* tryCall(const opc_op& op, const char* passing, uint64_t* stack);

// It throws here, since the binding that comes with opc does not share PyTorch's C++ library.
inline void call(const opc_op& op, const char* passing, uint64_t* stack) {
  if (const char* fault = tryCall(op, passing, stack)) throw std::runtime_error(fault);
}

}  // namespace opc::pytorch

#endif

// Registers a library's ops with PyTorch as it loads, and calls them. Include it in one file.
#ifndef OPC_RUNTIME_PYTHON_TORCH_LIBRARY_H
#define OPC_RUNTIME_PYTHON_TORCH_LIBRARY_H

#include "runtime/python/torch/eager.h"

namespace opc::pytorch {

inline bool define(const std::string& space, std::initializer_list<Op> ops) {
  TorchLibraryHandle library = nullptr;
  if (aoti_torch_library_init_fragment(space.c_str(), "opc", __LINE__, &library) != 0) return false;
  for (const Op& op : ops) {
    if (op.parameters != nullptr &&
        aoti_torch_library_def(library, (std::string(op.name) + op.parameters).c_str()) != 0)
      return false;
    for (const char* key : op.keys) {
      TorchLibraryHandle kernels = nullptr;
      if (aoti_torch_library_init_impl(space.c_str(), key, "opc", __LINE__, &kernels) != 0 ||
          torch_library_impl(kernels, op.name, op.kernel, TORCH_TARGET_VERSION) != 0) {
        return false;
      }
    }
  }
  return true;
}

// Each op has a twin, which _torch.py calls when autograd has nothing to record.
bool registerOps(const char* space, std::initializer_list<Dtype> types, std::initializer_list<Op> ops) {
  // Only once: all libraries bring the same, and another's call may be reading them.
  [[maybe_unused]] static const auto& known = dtypes() = types;
  return define(space, ops) && define(space + std::string("__no_grad"), ops);
}

const char* tryCall(const opc_op& op, const char* passing, uint64_t* stack) {
  try {
    Call(op, Call::Stack::Given).run(passing, stack);
    return nullptr;
  } catch (const std::runtime_error& fault) {
    thread_local std::string message;
    return (message = fault.what()).c_str();
  }
}

}  // namespace opc::pytorch

extern "C" OPC_EXPORT void* opc_torch_eager(const opc_op* op, const char* passing,
                                            const opc::pytorch::Findings* found) {
  return opc::pytorch::eagerFunction(*op, passing, *found);
}

#endif

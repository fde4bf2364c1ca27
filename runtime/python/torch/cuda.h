// What a call on a GPU needs of PyTorch. None of it needs a build of PyTorch for CUDA until it runs.
#ifndef OPC_RUNTIME_PYTHON_TORCH_CUDA_H
#define OPC_RUNTIME_PYTHON_TORCH_CUDA_H

#include <dlfcn.h>

#include "runtime/python/torch/stable.h"

namespace opc::pytorch {

// Returns false if PyTorch is not built for CUDA: one for ROCm calls its devices "cuda" too. The function is part of
// the stable interface, but of a library that only such a build has.
inline bool findCurrentStream(int32_t ordinal, void*& stream) {
  static const auto find = [] {
    void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    void* symbol = library != nullptr ? dlsym(library, "aoti_torch_get_current_cuda_stream") : nullptr;
    return reinterpret_cast<AOTITorchError (*)(int32_t, void**)>(symbol);
  }();
  return find != nullptr && find(ordinal, &stream) == 0;
}

// `to.fill_(scalar)`. Unlike a copy from the CPU, it does not wait, and a graph can capture it.
inline bool fill(AtenTensorHandle to, AtenTensorHandle scalar) {
  AtenTensorHandle given[2] = {};  // the dispatcher takes them over
  if (aoti_torch_new_tensor_handle(to, &given[0]) != 0 || aoti_torch_new_tensor_handle(scalar, &given[1]) != 0)
    return false;
  StableIValue stack[] = {reinterpret_cast<uintptr_t>(given[0]), reinterpret_cast<uintptr_t>(given[1])};
  if (torch_call_dispatcher("aten::fill_", "Tensor", stack, TORCH_TARGET_VERSION) != 0) return false;
  aoti_torch_delete_tensor_object(reinterpret_cast<AtenTensorHandle>(static_cast<uintptr_t>(stack[0])));
  return true;
}

}  // namespace opc::pytorch

#endif

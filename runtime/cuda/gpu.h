#ifndef OPC_RUNTIME_CUDA_GPU_H
#define OPC_RUNTIME_CUDA_GPU_H

#include "runtime/call/gpu.h"
#include "runtime/cuda/module.h"

namespace opc::rt::cuda {

// CUDA, for the calls of one library.
class CudaGpu final : public Gpu {
 public:
  explicit constexpr CudaGpu(Module& module) : module_(module) {}

  Module& module() const { return module_; }

  void place(Invocation& call, const opc_outputs* outputs) const override;
  void enter(Invocation& call) const override;
  void leave(const Invocation& call) const override;
  bool allocate(const Invocation& call, Tensor& output, size_t bytes) const override;
  void release(const Invocation& call, const Tensor& output) const override;
  void clear(const Invocation& call, const Tensor& output) const override;
  void withScratch(const Invocation& call, size_t bytes, void (*use)(void* closure, char* memory),
                   void* closure) const override;
  void copy(const Invocation& call, const Copy& copy) const override;

 private:
  Module& module_;
};

}  // namespace opc::rt::cuda

#endif

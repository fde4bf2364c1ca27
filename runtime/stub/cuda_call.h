// What a hand-written kernel for CUDA is given besides its tensors and attributes.
#ifndef OPC_RUNTIME_STUB_CUDA_CALL_H
#define OPC_RUNTIME_STUB_CUDA_CALL_H

#include "runtime/cuda/context.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/loaded_module.h"
#include "runtime/cuda/scratch.h"
#include "runtime/stub/call.h"

namespace opc {

// The shape of a launch.
struct Grid {
  struct Extent {
    Extent(int64_t first, int64_t second = 1, int64_t third = 1) : x(first), y(second), z(third) {}
    int64_t x, y, z;
  };

  Extent blocks;
  Extent threads;
  unsigned sharedBytes = 0;
};

// The function runs on the host, with the primary context of the tensors' device current. A failure here ends the call.
class CudaCall {
 public:
  explicit CudaCall(rt::Invocation& invocation)
      : invocation_(invocation), scratch_(*invocation.context, invocation.device) {}

  const opc_context& context() const { return *invocation_.context; }
  int device() const { return invocation_.device; }
  // A CUstream, which is also a cudaStream_t.
  CUstream_st* stream() const { return static_cast<CUstream_st*>(context().stream); }

  // As Call::sizes.
  List<int64_t> sizes(const char* name) const { return Call(invocation_).sizes(name); }

  // Device memory, aligned to 256 bytes, for the work that this call queues on its stream.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(scratch_.take(static_cast<double>(count) * sizeof(T)));
  }

  // Queues an `extern "C" __global__` function of the library's .cu files, unless there are no blocks.
  // Each argument must have the type of its parameter.
  template <class... Arguments>
  void launch(const char* kernel, const Grid& grid, Arguments... arguments) const {
    static_assert((std::is_trivially_copyable_v<Arguments> && ...), "a kernel's arguments are copied as bytes");
    const auto [blocks, threads, sharedBytes] = grid;
    if (blocks.x == 0 || blocks.y == 0 || blocks.z == 0) return;
    rt::cuda::Module& module = static_cast<const rt::cuda::CudaGpu*>(invocation_.gpu)->module();
    if (module.imageCount == 0) rt::cuda::failKernel(kernel);
    void* parameters[] = {&arguments..., nullptr};
    rt::cuda::driver::launch(rt::cuda::LoadedModule::of(module, device()).function(kernel), narrow(blocks.x),
                             narrow(blocks.y), narrow(blocks.z), narrow(threads.x), narrow(threads.y),
                             narrow(threads.z), sharedBytes, stream(), parameters, nullptr);
  }

  // Waits for the stream, and returns a value from the device. No graph can capture such a call.
  template <class T>
  T read(const T* address) const {
    T value;
    rt::cuda::readUnlessCapturing(&value, address, sizeof(T), stream());
    return value;
  }

 private:
  static unsigned narrow(int64_t extent) {
    if (extent >= 0 && extent <= INT32_MAX) return static_cast<unsigned>(extent);
    rt::cuda::fail(OPC_KERNEL_FAILED, "the kernel asked for %lld blocks or threads", static_cast<long long>(extent));
  }

  rt::Invocation& invocation_;
  rt::cuda::Scratch scratch_;
};

}  // namespace opc

#endif

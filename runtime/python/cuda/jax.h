// The handler for XLA's platform CUDA.
#ifndef OPC_RUNTIME_PYTHON_CUDA_JAX_H
#define OPC_RUNTIME_PYTHON_CUDA_JAX_H

#include "runtime/cuda/loaded_module.h"
#include "runtime/python/cuda/place.h"
#include "runtime/python/cuda/stand_ins.h"
#include "runtime/python/jax/library.h"

namespace opc::hosted {

class CudaPlatform final : public Platform {
 public:
  explicit CudaPlatform(const XLA_FFI_CallFrame& frame) : frame_(frame), place_(streamOf(frame)) {}
  CudaPlatform(const CudaPlatform&) = delete;
  CudaPlatform& operator=(const CudaPlatform&) = delete;

  // XLA's allocator follows the order of the stream, so the work may still be queued.
  ~CudaPlatform() override {
    for (XLA_FFI_DeviceMemory_Free_Args& block : blocks_)
      succeeded(frame_, frame_.api->XLA_FFI_DeviceMemory_Free(&block));
  }

  const Place& place() const override { return place_; }

  void lendTo(opc_context& context) override {
    context.user = this;
    context.stream = stream();
    context.allocate_device = [](void* user, int32_t, size_t bytes) {
      return static_cast<CudaPlatform*>(user)->allocate(bytes);
    };
  }

  void* scratch(size_t bytes) override {
    if (void* memory = allocate(bytes)) return memory;
    rt::cuda::fail(OPC_OUT_OF_MEMORY, "CUDA device %d has no memory for %zu bytes of scratch", ordinal(), bytes);
  }

  void write(void* data, const void* host, size_t bytes) override {
    driver::copyToDevice(driver::addressOf(data), host, bytes, stream());
    driver::wait(stream());
  }

  void read(void* host, const void* data, size_t bytes) override {
    rt::cuda::readUnlessCapturing(host, data, bytes, stream());
  }

  void widen(const XLA_FFI_Buffer& buffer, void* wide) override { convert(buffer, wide, nullptr); }

  bool narrow(const XLA_FFI_Buffer& buffer, const void* wide) override {
    uint32_t misfit = 0;
    void* flag = scratch(sizeof(misfit));
    driver::fill(driver::addressOf(flag), 0, sizeof(misfit), stream());
    convert(buffer, wide, flag);
    rt::cuda::readUnlessCapturing(&misfit, flag, sizeof(misfit), stream());
    return misfit == 0;
  }

 private:
  static void* streamOf(const XLA_FFI_CallFrame& frame) {
    XLA_FFI_Stream_Get_Args args = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame.ctx, nullptr};
    if (!succeeded(frame, frame.api->XLA_FFI_Stream_Get(&args)))
      rt::cuda::fail(OPC_DEVICE_FAILED, "XLA gave no stream");
    return args.stream;
  }

  driver::Stream stream() const { return static_cast<driver::Stream>(place_.stream()); }
  int ordinal() const { return place_.device().device_id; }

  // Null if there is no memory. XLA refuses to align to more than 16 bytes, so this takes more and skips some.
  void* allocate(size_t bytes) {
    constexpr size_t kAlignment = 256;
    blocks_.reserve(blocks_.size() + 1);
    XLA_FFI_DeviceMemory_Allocate_Args args = {
        XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, nullptr, frame_.ctx, bytes + kAlignment, 1, nullptr};
    if (!succeeded(frame_, frame_.api->XLA_FFI_DeviceMemory_Allocate(&args))) return nullptr;
    blocks_.push_back({XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE, nullptr, frame_.ctx, args.size, args.data});
    return driver::pointerTo((driver::addressOf(args.data) + kAlignment - 1) / kAlignment * kAlignment);
  }

  void convert(const XLA_FFI_Buffer& buffer, const void* wide, void* misfit) const {
    constexpr unsigned kThreads = 256;
    void* narrow = buffer.data;
    uint64_t count = countOf(buffer);
    uint64_t mask = buffer.dtype == XLA_FFI_DataType_S32 ? UINT64_MAX : UINT32_MAX;
    void* parameters[] = {&narrow, &wide, &count, &mask, &misfit};
    const auto blocks = static_cast<unsigned>((count + kThreads - 1) / kThreads);
    if (blocks == 0) return;
    driver::launch(rt::cuda::LoadedModule::of(standInsModule, ordinal()).function("opc_convert"), blocks, 1, 1,
                   kThreads, 1, 1, 0, stream(), parameters, nullptr);
  }

  const XLA_FFI_CallFrame& frame_;
  CudaPlace place_;
  std::vector<XLA_FFI_DeviceMemory_Free_Args> blocks_;
};

}  // namespace opc::hosted

extern "C" OPC_EXPORT XLA_FFI_Error* opc_hosted_cuda_handler(XLA_FFI_CallFrame* frame) {
  return opc::hosted::handle(*frame, [&] {
    opc::hosted::CudaPlatform platform(*frame);
    return opc::hosted::serve(*frame, platform);
  });
}

// For the calls that _jax_direct.py queues on the default stream. The driver's result, or -1 if there is no driver.
extern "C" OPC_EXPORT int opc_hosted_wait(int ordinal) {
  try {
    opc::rt::cuda::pushPrimaryContext(ordinal);
    const int result = opc::hosted::driver::wait.attempt(nullptr);
    opc::rt::cuda::popContext();
    return result;
  } catch (...) {
    return -1;
  }
}

#endif

// Runs calls on XLA's platform CUDA. Include it in one file.
#ifndef OPC_RUNTIME_PYTHON_CUDA_JAX_H
#define OPC_RUNTIME_PYTHON_CUDA_JAX_H

#include "runtime/cuda/loaded_module.h"
#include "runtime/python/cuda/place.h"
#include "runtime/python/cuda/stand_ins.h"
#include "runtime/python/jax/library.h"

namespace opc::hosted {

class CudaPlatform final : public Platform {
 public:
  explicit CudaPlatform(const Frame& frame) : frame_(frame), place_(streamOf(frame)) {}
  CudaPlatform(const CudaPlatform&) = delete;
  CudaPlatform& operator=(const CudaPlatform&) = delete;

  // XLA's allocator follows the order of the stream, so the work may still be queued.
  ~CudaPlatform() override {
    for (const auto& [bytes, memory] : blocks_) frame_.release(bytes, memory);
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

  void widen(const Buffer& buffer, void* wide) override { convert(buffer, wide, nullptr); }

  bool narrow(const Buffer& buffer, const void* wide) override {
    uint32_t misfit = 0;
    void* flag = scratch(sizeof(misfit));
    driver::fill(driver::addressOf(flag), 0, sizeof(misfit), stream());
    convert(buffer, wide, flag);
    rt::cuda::readUnlessCapturing(&misfit, flag, sizeof(misfit), stream());
    return misfit == 0;
  }

 private:
  static void* streamOf(const Frame& frame) {
    void* stream = nullptr;
    if (!frame.stream(stream)) rt::cuda::fail(OPC_DEVICE_FAILED, "XLA gave no stream");
    return stream;
  }

  driver::Stream stream() const { return static_cast<driver::Stream>(place_.stream()); }
  int ordinal() const { return place_.device().device_id; }

  // Null if there is no memory. XLA refuses to align to more than 16 bytes, so this takes more and skips some.
  void* allocate(size_t bytes) {
    constexpr size_t kAlignment = 256;
    blocks_.reserve(blocks_.size() + 1);
    void* memory = nullptr;
    if (!frame_.allocate(bytes + kAlignment, memory)) return nullptr;
    blocks_.emplace_back(bytes + kAlignment, memory);
    return driver::pointerTo((driver::addressOf(memory) + kAlignment - 1) / kAlignment * kAlignment);
  }

  void convert(const Buffer& buffer, const void* wide, void* misfit) const {
    constexpr unsigned kThreads = 256;
    void* narrow = buffer.data;
    uint64_t count = countOf(buffer);
    uint64_t mask = buffer.type == Buffer::Type::Int32 ? UINT64_MAX : UINT32_MAX;
    void* parameters[] = {&narrow, &wide, &count, &mask, &misfit};
    const auto blocks = static_cast<unsigned>((count + kThreads - 1) / kThreads);
    if (blocks == 0) return;
    driver::launch(rt::cuda::LoadedModule::of(standInsModule, ordinal()).function("opc_convert"), blocks, 1, 1,
                   kThreads, 1, 1, 0, stream(), parameters, nullptr);
  }

  const Frame& frame_;
  CudaPlace place_;
  std::vector<std::pair<size_t, void*>> blocks_;
};

opc_status serveOnCuda(const opc_library& library, const Frame& frame, opc_error& error) {
  return serveOn<CudaPlatform>(library, frame, error);
}

int waitForCuda(int ordinal) {
  try {
    rt::cuda::pushPrimaryContext(ordinal);
    const int result = driver::wait.attempt(nullptr);
    rt::cuda::popContext();
    return result;
  } catch (...) {
    return -1;
  }
}

}  // namespace opc::hosted

#endif

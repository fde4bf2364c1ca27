// The native part of torch_cuda.py. It takes the place of PyTorch's libtorch_cuda.so.
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/dlpack.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <cstdint>
#include <vector>

#include "driver.h"

namespace {

// Keeps the current device. To autograd, each device has one stream.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return 2; }
  c10::Device getDevice() const override { return {c10::kCUDA, current_}; }
  void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { current_ = device.index(); }

  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    setDevice(device);
    return before;
  }

  c10::Stream getStream(c10::Device device) const override { return c10::Stream(c10::Stream::DEFAULT, device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return getStream(stream.device()); }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}

 private:
  static inline thread_local c10::DeviceIndex current_ = 0;
};

C10_REGISTER_GUARD_IMPL(CUDA, Guard);

// Autograd takes only the tensors of the accelerator that PyTorch was built for.
struct CUDAHooks : at::CUDAHooksInterface {
  explicit CUDAHooks(at::CUDAHooksArgs) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
};

}  // namespace

namespace at {
REGISTER_CUDA_HOOKS(CUDAHooks);
}

extern "C" {

void* current_streams[2];
int64_t live_tensors;
int64_t allocations;

int32_t aoti_torch_get_current_cuda_stream(int32_t device, void** stream) {
  *stream = current_streams[device];
  return 0;
}

// Like PyTorch's, the memory belongs to the stream that is current now. Null if there is none.
DLManagedTensor* allocate(size_t bytes, int device, DLDataType dtype, int rank, const int64_t* sizesAndStrides) {
  struct Owner {
    DLManagedTensor managed;
    std::vector<int64_t> layout;
    void* stream;
    void* context;
  };
  auto* owner = new Owner{{}, {sizesAndStrides, sizesAndStrides + 2 * rank}, current_streams[device], nullptr};
  int64_t* layout = owner->layout.data();
  DLTensor& tensor = owner->managed.dl_tensor = {nullptr, {kDLCUDA, device}, rank, dtype, layout, layout + rank, 0};
  cuDevicePrimaryCtxRetain(&owner->context, device);
  cuCtxPushCurrent_v2(owner->context);
  const bool failed = bytes > 0 && cuMemAllocAsync(&tensor.data, bytes, owner->stream) != 0;
  cuCtxPopCurrent_v2(&owner->context);
  if (failed) {
    delete owner;
    return nullptr;
  }
  ++live_tensors;
  ++allocations;
  owner->managed.manager_ctx = owner;
  owner->managed.deleter = [](DLManagedTensor* managed) {
    auto* owner = static_cast<Owner*>(managed->manager_ctx);
    cuCtxPushCurrent_v2(owner->context);
    if (managed->dl_tensor.data != nullptr) cuMemFreeAsync(managed->dl_tensor.data, owner->stream);
    cuCtxPopCurrent_v2(&owner->context);
    --live_tensors;
    delete owner;
  };
  return &owner->managed;
}
}

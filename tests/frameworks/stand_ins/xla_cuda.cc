// Lets XLA for the CPU call a handler for CUDA. The buffers are copied to the simulator and back, and the functions of
// XLA that only a GPU has are replaced.
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "driver.h"
#include "xla/ffi/api/c_api.h"

extern "C" {
int32_t ordinal;  // of the device that calls run on
int32_t has_memory = 1;
int32_t allocations;  // of scratch, so far
int32_t live_bytes;
}

namespace {

constexpr size_t kAlignment = 16;  // all that XLA promises
const XLA_FFI_Api* realApi;
void* stream;
std::vector<XLA_FFI_Handler*> handlers;

XLA_FFI_Error* error(const char* message) {
  XLA_FFI_Error_Create_Args args = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message,
                                    XLA_FFI_Error_Code_INTERNAL};
  return realApi->XLA_FFI_Error_Create(&args);
}

XLA_FFI_Api apiOfGpu() {
  XLA_FFI_Api api = *realApi;
  api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args* args) -> XLA_FFI_Error* {
    args->stream = stream;
    return nullptr;
  };
  api.XLA_FFI_DeviceMemory_Allocate = [](XLA_FFI_DeviceMemory_Allocate_Args* args) -> XLA_FFI_Error* {
    if (args->alignment > kAlignment) return error("unsupported alignment");
    if (!has_memory || cuMemAllocAsync(&args->data, args->size + kAlignment, stream) != 0) return error("no memory");
    args->data = static_cast<char*>(args->data) + kAlignment;
    ++allocations;
    live_bytes += static_cast<int32_t>(args->size);
    return nullptr;
  };
  api.XLA_FFI_DeviceMemory_Free = [](XLA_FFI_DeviceMemory_Free_Args* args) -> XLA_FFI_Error* {
    if (cuMemFreeAsync(static_cast<char*>(args->data) - kAlignment, stream) != 0) return error("not allocated");
    live_bytes -= static_cast<int32_t>(args->size);
    return nullptr;
  };
  return api;
}

// The tests have no types narrower than 32 bits.
size_t bytesOf(const XLA_FFI_Buffer& buffer) {
  size_t bytes = buffer.dtype == XLA_FFI_DataType_TOKEN                                         ? 0
                 : buffer.dtype == XLA_FFI_DataType_S64 || buffer.dtype == XLA_FFI_DataType_U64 ? 8
                                                                                                : 4;
  for (int64_t d = 0; d < buffer.rank; ++d) bytes *= buffer.dims[d];
  return bytes;
}

XLA_FFI_Error* onGpu(XLA_FFI_Handler* handler, XLA_FFI_CallFrame* real) {
  if (real->extension_start != nullptr) return handler(real);
  realApi = real->api;
  void* context = nullptr;
  cuDevicePrimaryCtxRetain(&context, ordinal);
  cuCtxPushCurrent_v2(context);
  cuStreamCreate(&stream, 1);
  std::map<void*, void*> addresses;  // a result that is in an argument's memory stays there
  std::deque<XLA_FFI_Buffer> buffers;
  const auto moved = [&](void** given, int64_t count, bool read) {
    std::vector<void*> result;
    for (int64_t i = 0; i < count; ++i) {
      XLA_FFI_Buffer& buffer = buffers.emplace_back(*static_cast<XLA_FFI_Buffer*>(given[i]));
      result.push_back(&buffer);
      if (bytesOf(buffer) == 0) continue;
      void*& address = addresses[buffer.data];
      if (address == nullptr) cuMemAllocAsync(&address, bytesOf(buffer), stream);
      if (read) cuMemcpyHtoDAsync_v2(address, buffer.data, bytesOf(buffer), stream);
      buffer.data = address;
    }
    return result;
  };
  std::vector<void*> arguments = moved(real->args.args, real->args.size, true);
  std::vector<void*> results = moved(real->rets.rets, real->rets.size, false);
  const XLA_FFI_Api api = apiOfGpu();
  XLA_FFI_CallFrame frame = *real;
  frame.api = &api;
  frame.args.args = arguments.data();
  frame.rets.rets = results.data();
  XLA_FFI_Error* failure = handler(&frame);
  for (int64_t i = 0; i < real->rets.size; ++i) {
    const auto& buffer = *static_cast<XLA_FFI_Buffer*>(real->rets.rets[i]);
    if (bytesOf(buffer) > 0) cuMemcpyDtoHAsync_v2(buffer.data, addresses[buffer.data], bytesOf(buffer), stream);
  }
  for (const auto& [host, address] : addresses) cuMemFreeAsync(address, stream);
  if (cuStreamSynchronize(stream) != 0) failure = error("the simulator found a fault");
  cuCtxPopCurrent_v2(&context);
  return failure;
}

template <size_t kIndex>
XLA_FFI_Error* wrapped(XLA_FFI_CallFrame* frame) {
  return onGpu(handlers[kIndex], frame);
}

}  // namespace

// A handler for the CPU. There is room for five.
extern "C" XLA_FFI_Handler* wrap(XLA_FFI_Handler* handler) {
  handlers.push_back(handler);
  return std::vector<XLA_FFI_Handler*>{wrapped<0>, wrapped<1>, wrapped<2>, wrapped<3>, wrapped<4>}.at(handlers.size() -
                                                                                                      1);
}

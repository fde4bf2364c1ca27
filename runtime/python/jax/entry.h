// A library has one XLA FFI handler for each platform. They use only XLA's C interface, so the binary links to nothing
// of JAX. Include it in one file. Every op of `opc.load` compiles it, so it keeps clear of the C++ library.
#ifndef OPC_RUNTIME_PYTHON_JAX_ENTRY_H
#define OPC_RUNTIME_PYTHON_JAX_ENTRY_H

#include <cstring>

#include "runtime/python/hosted_entry.h"
#include "runtime/python/jax/frame.h"
#include "xla/ffi/api/c_api.h"

namespace opc::hosted {

class XlaFrame final : public Frame {
 public:
  explicit XlaFrame(const XLA_FFI_CallFrame& frame) : frame_(frame) {}

  Buffer argument(size_t position) const override { return bufferOf(frame_.args.args[position]); }
  Buffer result(size_t position) const override { return bufferOf(frame_.rets.rets[position]); }
  size_t resultCount() const override { return frame_.rets.size; }

  bool hasOnly(const char* attribute) const override {
    if (frame_.attrs.size != 1) return false;
    const XLA_FFI_ByteSpan& name = *frame_.attrs.names[0];
    return name.len == std::strlen(attribute) && std::memcmp(name.ptr, attribute, name.len) == 0;
  }

  const int64_t* words() const override {
    return static_cast<const int64_t*>(static_cast<const XLA_FFI_Array*>(frame_.attrs.attrs[0])->data);
  }

  int64_t threads() const override {
    int64_t count = 1;
    XLA_FFI_ThreadPool_NumThreads_Args args = {XLA_FFI_ThreadPool_NumThreads_Args_STRUCT_SIZE, nullptr, frame_.ctx,
                                               &count};
    return succeeded(frame_.api->XLA_FFI_ThreadPool_NumThreads(&args)) ? count : 1;
  }

  bool schedule(void (*task)(void*), void* data) const override {
    XLA_FFI_ThreadPool_Schedule_Args args = {XLA_FFI_ThreadPool_Schedule_Args_STRUCT_SIZE, nullptr, frame_.ctx, task,
                                             data};
    return succeeded(frame_.api->XLA_FFI_ThreadPool_Schedule(&args));
  }

  bool stream(void*& stream) const override {
    XLA_FFI_Stream_Get_Args args = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame_.ctx, nullptr};
    if (!succeeded(frame_.api->XLA_FFI_Stream_Get(&args))) return false;
    stream = args.stream;
    return true;
  }

  bool allocate(size_t bytes, void*& memory) const override {
    XLA_FFI_DeviceMemory_Allocate_Args args = {
        XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, nullptr, frame_.ctx, bytes, 1, nullptr};
    if (!succeeded(frame_.api->XLA_FFI_DeviceMemory_Allocate(&args))) return false;
    memory = args.data;
    return true;
  }

  void release(size_t bytes, void* memory) const override {
    XLA_FFI_DeviceMemory_Free_Args args = {XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE, nullptr, frame_.ctx, bytes,
                                           memory};
    succeeded(frame_.api->XLA_FFI_DeviceMemory_Free(&args));
  }

 private:
  static Buffer bufferOf(const void* given) {
    const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(given);
    const Buffer::Type type = buffer.dtype == XLA_FFI_DataType_S32   ? Buffer::Type::Int32
                              : buffer.dtype == XLA_FFI_DataType_U32 ? Buffer::Type::Uint32
                                                                     : Buffer::Type::Other;
    return {buffer.data, type, static_cast<int>(buffer.rank), buffer.dims};
  }

  // Takes over what one of XLA's functions returned.
  bool succeeded(XLA_FFI_Error* error) const {
    if (error == nullptr) return true;
    XLA_FFI_Error_Destroy_Args args = {XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, nullptr, error};
    frame_.api->XLA_FFI_Error_Destroy(&args);
    return false;
  }

  const XLA_FFI_CallFrame& frame_;
};

// Answers XLA's question about a handler, or else runs the call.
inline XLA_FFI_Error* handle(XLA_FFI_CallFrame& frame, decltype(serveOnCpu)& serve) {
  if (frame.extension_start != nullptr && frame.extension_start->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata& metadata = *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame.extension_start)->metadata;
    metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    // Not for command buffers: a replay would use scratch that XLA has taken back, and would report no fault.
    metadata.traits = 0;
    metadata.state_type_id = XLA_FFI_UNKNOWN_TYPE_ID;
    return nullptr;
  }
  opc_error error;
  const opc_status status = serve(*library(), XlaFrame(frame), error);
  if (status == OPC_OK) return nullptr;
  const XLA_FFI_Error_Code code = status == OPC_OUT_OF_MEMORY     ? XLA_FFI_Error_Code_RESOURCE_EXHAUSTED
                                  : status == OPC_NOT_IMPLEMENTED ? XLA_FFI_Error_Code_UNIMPLEMENTED
                                  : status == OPC_KERNEL_FAILED || status == OPC_DEVICE_FAILED
                                      ? XLA_FFI_Error_Code_INTERNAL
                                      : XLA_FFI_Error_Code_INVALID_ARGUMENT;
  XLA_FFI_Error_Create_Args args = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, error.message, code};
  return frame.api->XLA_FFI_Error_Create(&args);
}

}  // namespace opc::hosted

extern "C" OPC_EXPORT XLA_FFI_Error* opc_hosted_handler(XLA_FFI_CallFrame* frame) {
  return opc::hosted::handle(*frame, opc::hosted::serveOnCpu);
}

#ifdef OPC_HOSTED_CUDA
extern "C" OPC_EXPORT XLA_FFI_Error* opc_hosted_cuda_handler(XLA_FFI_CallFrame* frame) {
  return opc::hosted::handle(*frame, opc::hosted::serveOnCuda);
}

// For the calls that _jax_direct.py queues.
extern "C" OPC_EXPORT int opc_hosted_wait(int ordinal) { return opc::hosted::waitForCuda(ordinal); }
#endif

// For the platform CUDA, if the library has no kernels for it.
extern "C" OPC_EXPORT XLA_FFI_Error* opc_hosted_refusal(XLA_FFI_CallFrame* frame) {
  return opc::hosted::handle(*frame, opc::hosted::refuseGpu);
}

#endif

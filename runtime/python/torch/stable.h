// The part of PyTorch's stable C interface that the binding uses, so that opc can be built without PyTorch. Where its
// header is at hand, the compiler checks these declarations against it.
#ifndef OPC_RUNTIME_PYTHON_TORCH_STABLE_H
#define OPC_RUNTIME_PYTHON_TORCH_STABLE_H

#include <cstddef>
#include <cstdint>

#define TORCH_TARGET_VERSION ((2ULL << 56) | (10ULL << 48))
#if __has_include(<torch/csrc/stable/c/shim.h>)
#include <torch/csrc/stable/c/shim.h>
#endif

// NOLINTBEGIN(readability-identifier-naming): the names are PyTorch's
extern "C" {

using AOTITorchError = int32_t;
using StableIValue = uint64_t;
using AtenTensorHandle = struct AtenTensorOpaque*;
using StableListHandle = struct StableListOpaque*;
using StringHandle = struct StringOpaque*;
using TorchLibraryHandle = struct TorchLibraryOpaque*;

int32_t aoti_torch_device_type_cpu();
int32_t aoti_torch_device_type_cuda();
int32_t aoti_torch_device_type_meta();
int32_t aoti_torch_device_type_mps();
int32_t aoti_torch_device_type_xpu();
int32_t aoti_torch_dtype_uint8();
int32_t aoti_torch_layout_strided();
bool aoti_torch_grad_mode_is_enabled();

AOTITorchError aoti_torch_empty_strided(int64_t rank, const int64_t* sizes, const int64_t* strides, int32_t dtype,
                                        int32_t deviceType, int32_t deviceIndex, AtenTensorHandle* tensor);
AOTITorchError aoti_torch_new_tensor_handle(AtenTensorHandle tensor, AtenTensorHandle* other);
AOTITorchError aoti_torch_delete_tensor_object(AtenTensorHandle tensor);
AOTITorchError aoti_torch_is_defined(AtenTensorHandle tensor, bool* defined);
AOTITorchError aoti_torch_get_device_index(AtenTensorHandle tensor, int32_t* index);
AOTITorchError aoti_torch_get_device_type(AtenTensorHandle tensor, int32_t* type);
AOTITorchError aoti_torch_get_dim(AtenTensorHandle tensor, int64_t* rank);
AOTITorchError aoti_torch_get_dtype(AtenTensorHandle tensor, int32_t* dtype);
AOTITorchError aoti_torch_get_layout(AtenTensorHandle tensor, int32_t* layout);
AOTITorchError aoti_torch_get_sizes(AtenTensorHandle tensor, int64_t** sizes);
AOTITorchError aoti_torch_get_strides(AtenTensorHandle tensor, int64_t** strides);
AOTITorchError torch_get_const_data_ptr(AtenTensorHandle tensor, const void** data);
AOTITorchError torch_get_mutable_data_ptr(AtenTensorHandle tensor, void** data);

AOTITorchError torch_new_list_reserve_size(size_t count, StableListHandle* list);
AOTITorchError torch_delete_list(StableListHandle list);
AOTITorchError torch_list_get_item(StableListHandle list, size_t index, StableIValue* item);
AOTITorchError torch_list_push_back(StableListHandle list, StableIValue item);
AOTITorchError torch_list_size(StableListHandle list, size_t* count);

AOTITorchError torch_delete_string(StringHandle string);
AOTITorchError torch_string_c_str(StringHandle string, const char** data);
AOTITorchError torch_string_length(StringHandle string, size_t* size);

AOTITorchError aoti_torch_library_init_fragment(const char* space, const char* file, uint32_t line,
                                                TorchLibraryHandle* library);
AOTITorchError aoti_torch_library_init_impl(const char* space, const char* key, const char* file, uint32_t line,
                                            TorchLibraryHandle* library);
AOTITorchError aoti_torch_library_def(TorchLibraryHandle library, const char* schema);
AOTITorchError torch_library_impl(TorchLibraryHandle library, const char* name,
                                  void (*kernel)(StableIValue*, uint64_t, uint64_t), uint64_t version);
AOTITorchError torch_call_dispatcher(const char* name, const char* overload, StableIValue* stack, uint64_t version);

AOTITorchError torch_get_num_threads(uint32_t* count);
AOTITorchError torch_parallel_for(int64_t begin, int64_t end, int64_t grain, void (*run)(int64_t, int64_t, void*),
                                  void* closure);
}
// NOLINTEND(readability-identifier-naming)

#endif

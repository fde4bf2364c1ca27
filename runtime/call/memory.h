// Checks where a tensor's elements lie, and allocates outputs.
#ifndef OPC_RUNTIME_CALL_MEMORY_H
#define OPC_RUNTIME_CALL_MEMORY_H

#include "runtime/call/gpu.h"
#include "runtime/call/shapes.h"

namespace opc::rt {

// The host's DLPack may know more devices than this enum does.
inline int32_t deviceType(const DLTensor& tensor) {
  int32_t type = 0;
  std::memcpy(&type, &tensor.device.device_type, sizeof(type));
  return type;
}

inline bool onCpu(const DLTensor& tensor) { return deviceType(tensor) == kDLCPU; }
inline bool isBlank(const DLTensor& output) { return output.data == nullptr && output.dtype.bits == 0; }

[[noreturn, gnu::cold]] inline void failDevice(const Invocation& call, const Tensor& tensor) {
  // By DLDeviceType.
  constexpr const char* kNames[] = {"",       "",      "CUDA", "CUDA host", "OpenCL",    "",          "",
                                    "Vulkan", "Metal", "VPI",  "ROCm",      "ROCm host", "extension", "CUDA managed"};
  const int32_t type = deviceType(*tensor.given);
  const bool named = type >= 0 && type < static_cast<int32_t>(sizeof(kNames) / sizeof(*kNames)) && *kNames[type] != 0;
  const uint64_t devices = call.op->library->devices;
  fail(call, OPC_INVALID_ARGUMENT, "%s is on device %d of type %s, but the kernels run on %s%s", nameOf(tensor).text,
       static_cast<int>(tensor.given->device.device_id),
       named ? kNames[type] : Text().add("%d", static_cast<int>(type)).text,
       devices == OPC_DEVICE_CPU    ? "the CPU"
       : devices == OPC_DEVICE_CUDA ? "CUDA"
                                    : "the CPU and on CUDA",
       type == kDLCUDA ? "; build them with --device cpu,cuda" : "");
}

inline bool isEmpty(const Tensor& tensor) {
  for (int d = 0; d < tensor.rank; ++d) {
    if (tensor.shape[d] == 0) return true;
  }
  return false;
}

// Returns the number of elements.
inline int64_t setStrides(Invocation& call, Tensor& tensor, const int64_t* given) {
  int64_t* own = given == nullptr ? call.arena.take<int64_t>(tensor.rank) : nullptr;
  int64_t count = 1;
  tensor.rowMajor = true;
  for (int d = tensor.rank - 1; d >= 0; --d) {
    if (own != nullptr) {
      own[d] = count;
    } else if (given[d] != count && tensor.shape[d] != 1) {
      tensor.rowMajor = false;
    }
    count *= tensor.shape[d];
  }
  tensor.strides = own != nullptr ? own : given;
  return count;
}

// Sets `begin` and `end`, unless the elements do not fit the address space.
inline bool findExtent(Tensor& tensor, uint32_t bytes) {
  ptrdiff_t below = 0;
  ptrdiff_t above = 1;
  for (int d = 0; d < tensor.rank; ++d) {
    ptrdiff_t reach = 0;
    if (__builtin_mul_overflow(tensor.strides[d], tensor.shape[d] - 1, &reach)) return false;
    ptrdiff_t& side = reach < 0 ? below : above;
    if (__builtin_add_overflow(side, reach, &side)) return false;
  }
  ptrdiff_t span = 0;
  if (__builtin_sub_overflow(above, below, &span) || __builtin_mul_overflow(span, bytes, &span)) return false;
  const auto address = reinterpret_cast<uintptr_t>(tensor.data);
  return !__builtin_add_overflow(address, below * static_cast<ptrdiff_t>(bytes), &tensor.begin) &&
         !__builtin_add_overflow(tensor.begin, span, &tensor.end);
}

inline void checkMemory(Invocation& call, Tensor& tensor) {
  const DLTensor& given = *tensor.given;
  const opc_type_info& info = call.info(tensor.type);
  if (call.gpu == nullptr && !onCpu(given)) failDevice(call, tensor);
  if (setStrides(call, tensor, given.strides) == 0) {
    // Kernels take null data to mean an absent input.
    tensor.data = tensor.onHost = reinterpret_cast<char*>(call.batchSizes);
    return;
  }
  if (given.data == nullptr) fail(call, OPC_INVALID_ARGUMENT, "%s, but its data is null", hasShape(tensor).text);
  uintptr_t address = 0;
  const bool wraps = __builtin_add_overflow(reinterpret_cast<uintptr_t>(given.data), given.byte_offset, &address);
  tensor.data = reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
  if (call.gpu == nullptr) tensor.onHost = tensor.data;
  if (wraps || !findExtent(tensor, info.bytes)) {
    fail(call, OPC_INVALID_ARGUMENT, "%s, strides %s and byte offset %" PRIu64 ", which do not fit in memory",
         hasShape(tensor).text, shapeText(tensor.rank, tensor.strides, false).text, given.byte_offset);
  }
  if ((address & (info.alignment - 1)) != 0) {
    fail(call, OPC_INVALID_ARGUMENT, "%s is misaligned: the address of %s data must be a multiple of %u",
         nameOf(tensor).text, info.name, static_cast<unsigned>(info.alignment));
  }
}

// Inference reads nothing but scalars and the vectors that set sizes, and only those that it can.
inline void findValues(Invocation& call, Tensor& tensor) {
  const opc_argument& argument = *tensor.argument;
  if (tensor.rank != argument.rank || has(argument, OPC_ARGUMENT_BATCHED)) return;
  const bool isVector = tensor.rank == 1 && has(argument, OPC_ARGUMENT_SETS_SIZES) && tensor.shape[0] >= 0;
  const bool hasData = tensor.given->data != nullptr || (isVector && tensor.shape[0] == 0);
  if ((tensor.rank == 0 || isVector) && hasData && onCpu(*tensor.given)) checkMemory(call, tensor);
}

// One block, which starts with the data and ends with the shape and the strides.
inline void* allocateWithShape(const Tensor& tensor, size_t bytes, DLTensor& blank) {
  const size_t shapeAt = (bytes + 7) & ~size_t{7};
  const size_t shapeBytes = static_cast<size_t>(tensor.rank) * sizeof(int64_t);
  auto* block = static_cast<char*>(std::aligned_alloc(64, (shapeAt + 2 * shapeBytes + 64) & ~size_t{63}));
  if (block == nullptr) return nullptr;
  blank.shape = reinterpret_cast<int64_t*>(block + shapeAt);
  blank.strides = blank.shape + tensor.rank;
  for (int d = 0; d < tensor.rank; ++d) {
    blank.shape[d] = tensor.shape[d];
    blank.strides[d] = tensor.strides[d];
  }
  return block;
}

inline bool isString(const opc_type_info& type) { return type.dtype.code == kDLOpaqueHandle && type.dtype.lanes == 2; }
inline bool holdsStrings(const Invocation& call, const Tensor& tensor) { return isString(call.info(tensor.type)); }

// Outputs are the caller's to write, though they share a struct with inputs.
inline DLTensor& writable(const Tensor& output) { return const_cast<DLTensor&>(*output.given); }

// Gives a blank output its `data`, and returns whether there was memory.
inline bool allocateOnCpu(const Invocation& call, Tensor& tensor, size_t bytes) {
  const opc_context& context = *call.context;
  DLTensor& blank = writable(tensor);
  if (context.allocate_output == nullptr) {
    blank.data = allocateWithShape(tensor, bytes, blank);
    return tensor.owned = blank.data != nullptr;
  }
  blank.data = context.allocate_output(context.user, static_cast<size_t>(tensor.argument - call.op->outputs),
                                       tensor.item, tensor.type, tensor.rank, tensor.shape, bytes);
  return blank.data != nullptr || bytes == 0;
}

inline void allocate(Invocation& call, Tensor& tensor) {
  const opc_type_info& info = call.info(tensor.type);
  if (!productFits<ptrdiff_t>(tensor.rank, tensor.shape, static_cast<ptrdiff_t>(info.bytes))) {
    fail(call, OPC_INVALID_ARGUMENT, "%s, whose size in bytes overflows", hasShape(tensor).text);
  }
  const size_t bytes = static_cast<size_t>(setStrides(call, tensor, nullptr)) * info.bytes;
  if (!(call.gpu != nullptr ? call.gpu->allocate(call, tensor, bytes) : allocateOnCpu(call, tensor, bytes))) {
    fail(call, OPC_OUT_OF_MEMORY, "%s, and there is no memory for its %zu bytes%s", hasShape(tensor).text, bytes,
         call.gpu != nullptr ? Text().add(" on CUDA device %d", call.device).text : "");
  }
  DLTensor& blank = writable(tensor);
  blank.device = call.gpu != nullptr ? DLDevice{kDLCUDA, call.device} : DLDevice{kDLCPU, 0};
  blank.ndim = tensor.rank;
  blank.dtype = info.dtype;
  tensor.data = blank.data != nullptr ? static_cast<char*>(blank.data) : reinterpret_cast<char*>(call.batchSizes);
}

// Calls visit on the elements of a tensor of strings, from `dimension` inwards.
template <class Visit>
[[gnu::cold]] void forEachString(const Tensor& tensor, const Visit& visit, int dimension = 0, int64_t offset = 0) {
  if (dimension == tensor.rank) return visit(reinterpret_cast<opc_string*>(tensor.data)[offset]);
  for (int64_t i = 0; i < tensor.shape[dimension]; ++i) {
    forEachString(tensor, visit, dimension + 1, offset + i * tensor.strides[dimension]);
  }
}

// Once an output's shape is settled.
inline void makeReady(Invocation& call, Tensor& tensor) {
  if (tensor.blank) allocate(call, tensor);
  tensor.ready = true;
}

inline void clear(const Tensor& tensor, size_t bytes, char* data, int d) {
  if (d == tensor.rank) return static_cast<void>(std::memset(data, 0, bytes));
  const int64_t size = tensor.shape[d];
  if (tensor.rowMajor || (d + 1 == tensor.rank && tensor.strides[d] == 1))
    return clear(tensor, bytes * static_cast<size_t>(size), data, d + 1);
  for (int64_t i = 0; i < size; ++i)
    clear(tensor, bytes, data + i * tensor.strides[d] * static_cast<int64_t>(bytes), d + 1);
}

// For a hand-written kernel, so that what it leaves unwritten shows nothing of the heap. The caller's own tensor is
// cleared too, since hosts pass fresh memory that way. Zero bytes are also an empty string, and the start of a
// gradient.
inline void clearOutput(const Invocation& call, const Tensor& output) {
  if (isEmpty(output)) return;
  call.gpu != nullptr ? call.gpu->clear(call, output) : clear(output, call.info(output.type).bytes, output.data, 0);
}

// A kernel's strings point into its inputs or into the arena. Without memory, the rest are left empty.
[[gnu::cold]] inline void copyStrings(const Invocation& call) {
  const opc_context& context = *call.context;
  bool exhausted = false;
  const auto copy = [&](opc_string& string) {
    char* bytes = nullptr;
    if (string.size > 0 && !exhausted) {
      bytes = context.allocate_string != nullptr ? context.allocate_string(context.user, string.size)
                                                 : static_cast<char*>(std::malloc(string.size));
      exhausted = bytes == nullptr;
    }
    if (bytes != nullptr) std::memcpy(bytes, string.data, string.size);
    string = {bytes, bytes != nullptr ? string.size : 0};
  };
  const auto release = [&](opc_string& string) {
    if (context.allocate_string == nullptr) std::free(const_cast<char*>(string.data));
    string = {};
  };
  const auto forAll = [&](const auto& visit) {
    for (size_t i = 0; i < call.tensorCount; ++i) {
      if (call.tensors[i].written && holdsStrings(call, call.tensors[i])) forEachString(call.tensors[i], visit);
    }
  };
  forAll(copy);
  if (!exhausted) return;
  forAll(release);
  fail(call, OPC_OUT_OF_MEMORY, "there is no memory for the strings that it wrote");
}

// After a failure, blank outputs are blank again.
[[gnu::cold]] inline void releaseOutputs(const Invocation& call) {
  for (size_t i = 0; i < call.tensorCount; ++i) {
    const Tensor& tensor = call.tensors[i];
    if (tensor.owned) call.gpu != nullptr ? call.gpu->release(call, tensor) : std::free(tensor.data);
    const DLDevice device = tensor.placed ? tensor.given->device : DLDevice{kDLCPU, 0};
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): a blank tensor is all zero
    if (tensor.blank) writable(tensor) = {};
    if (tensor.placed) writable(tensor).device = device;
  }
}

}  // namespace opc::rt

#endif

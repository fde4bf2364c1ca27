#include "runtime/cuda/gpu.h"

#include <algorithm>

#include "runtime/call/memory.h"
#include "runtime/call/types.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/device/header.h"
#include "runtime/cuda/loaded_module.h"
#include "runtime/cuda/scratch.h"

namespace opc::rt::cuda {
namespace {

driver::Stream streamOf(const Invocation& call) { return static_cast<driver::Stream>(call.context->stream); }

// "x[1] is on CUDA device 0"
Text whereIs(const Tensor& tensor) {
  Text text = nameOf(tensor);
  if (onCpu(*tensor.given)) return text.add(" is on the CPU");
  return text.add(" is on CUDA device %d", static_cast<int>(tensor.given->device.device_id));
}

// The first tensor of a call, with which the others must agree.
class Placement {
 public:
  explicit Placement(const Invocation& call) : call_(call) {}

  void add(const opc_argument& argument, size_t item, const DLTensor& given) {
    const int32_t type = deviceType(given);
    if (first_.given != nullptr && type == deviceType(*first_.given) &&
        (type == kDLCPU || given.device.device_id == first_.given->device.device_id)) {
      return;
    }
    Tensor tensor = {};
    tensor.argument = &argument;
    tensor.item = item;
    tensor.given = &given;
    if (type != kDLCPU && type != kDLCUDA) failDevice(call_, tensor);
    if (first_.given != nullptr) {
      rt::fail(call_, OPC_INVALID_ARGUMENT, "%s, but %s", whereIs(tensor).text, whereIs(first_).text);
    }
    first_ = tensor;
  }

  // The ordinal of the GPU, unless the call runs on the CPU.
  bool findGpu(int& ordinal) const {
    const bool hasCpu = (call_.op->library->devices & OPC_DEVICE_CPU) != 0;
    if (first_.given == nullptr) return !hasCpu;
    if (onCpu(*first_.given) && !hasCpu) {
      rt::fail(call_, OPC_INVALID_ARGUMENT, "%s, but the kernels run on CUDA; build them with --device cpu,cuda",
               whereIs(first_).text);
    }
    ordinal = first_.given->device.device_id;
    return !onCpu(*first_.given);
  }

 private:
  const Invocation& call_;
  Tensor first_ = {};
};

void refuseStrings(const Invocation& call) {
  for (size_t i = 0; i < call.op->input_count + call.op->output_count; ++i) {
    const opc_argument& argument = argumentAt(*call.op, i);
    const uint64_t count = i < call.op->input_count ? call.countOf(i) : lengthOf(call, argument);
    const uint64_t types = argument.length_attribute >= 0 && count > 1 ? 1 : count;
    for (size_t item = 0; item < types; ++item) {
      if (!isString(call.info(typeOf(call, argument, item)))) continue;
      rt::fail(call, OPC_WRONG_TYPE, "%s has type string, which only the CPU can hold", argument.name);
    }
  }
}

void fetchValues(Invocation& call) {
  for (size_t i = 0; i < call.tensorCount; ++i) {
    Tensor& input = call.tensors[i];
    if (!has(*input.argument, OPC_ARGUMENT_READ_BY_HOST) || isEmpty(input)) continue;
    if (driver::isCapturing(streamOf(call))) {
      rt::fail(call, OPC_INVALID_ARGUMENT, "a CUDA graph cannot capture this call, which waits for the value of %s",
               nameOf(input).text);
    }
    const uintptr_t before = reinterpret_cast<uintptr_t>(input.data) - input.begin;  // a stride may be negative
    char* const copy = call.arena.take<char>(input.end - input.begin);
    copyAndWait(copy, input.data - before, input.end - input.begin, streamOf(call));
    input.onHost = copy + before;
  }
}

struct Dimension {
  size_t step;  // in bytes
  size_t size;
};

// Clears `width` bytes at each position of the dimensions, of which the first has the least step.
void clearRows(driver::Address start, size_t width, const Dimension* dimensions, int rank, driver::Stream stream) {
  constexpr size_t kMostPitch = INT32_MAX;  // CU_DEVICE_ATTRIBUTE_MAX_PITCH
  if (rank == 0) return driver::fill(start, 0, width, stream);
  const Dimension& outer = dimensions[rank - 1];
  if (rank == 1 && outer.step <= kMostPitch) return driver::fillRows(start, outer.step, 0, width, outer.size, stream);
  for (size_t i = 0; i < outer.size; ++i) clearRows(start + i * outer.step, width, dimensions, rank - 1, stream);
}

}  // namespace

void CudaGpu::place(Invocation& call, const opc_outputs* outputs) const {
  Placement placement(call);
  for (size_t i = 0; i < call.tensorCount; ++i) {
    placement.add(*call.tensors[i].argument, call.tensors[i].item, *call.tensors[i].given);
  }
  for (size_t i = 0; i < call.op->output_count; ++i) {
    for (size_t item = 0; item < outputs[i].count; ++item) {
      const DLTensor& given = outputs[i].items[item];
      if (!isBlank(given) || deviceType(given) == kDLCUDA) placement.add(call.op->outputs[i], item, given);
    }
  }
  if (placement.findGpu(call.device)) call.gpu = this;
}

void CudaGpu::enter(Invocation& call) const {
  if (call.kernels().gpuStub != nullptr) refuseStrings(call);
  pushPrimaryContext(call.device);
  call.entered = true;
  // Now, so that a library without code for this device writes nothing.
  if (module_.imageCount > 0) LoadedModule::of(module_, call.device);
  fetchValues(call);
}

void CudaGpu::leave(const Invocation& call) const {
  if (call.entered) popContext();
}

bool CudaGpu::allocate(const Invocation& call, Tensor& output, size_t bytes) const {
  const opc_context& context = *call.context;
  DLTensor& blank = writable(output);
  if (context.allocate_device_output != nullptr) {
    blank.data = context.allocate_device_output(context.user, call.device,
                                                static_cast<size_t>(output.argument - call.op->outputs), output.item,
                                                output.type, output.rank, output.shape, bytes);
    return blank.data != nullptr || bytes == 0;
  }
  // Such a host would not free what the library allocates.
  if (context.allocate_output != nullptr) {
    rt::fail(call, OPC_INVALID_ARGUMENT,
             "%s is blank, and the context has allocate_output but no allocate_device_output", nameOf(output).text);
  }
  if (allocateWithShape(output, 0, blank) == nullptr) return false;
  output.owned = true;
  if (bytes == 0) return true;
  const driver::OutsideCapture outside;  // another thread may be capturing another stream
  driver::Address address = 0;
  const driver::Result result = driver::allocate.attempt(&address, bytes, streamOf(call));
  if (result == driver::kOutOfMemory) return false;
  driver::allocate.check(result);
  blank.data = driver::pointerTo(address);
  return true;
}

void CudaGpu::release(const Invocation& call, const Tensor& output) const {
  if (output.given->data != nullptr) releaseInOrder(output.given->data, streamOf(call));
  std::free(output.given->shape);
}

// The order of the elements does not matter, so the strides are made positive, sorted and joined.
void CudaGpu::clear(const Invocation& call, const Tensor& output) const {
  size_t width = call.info(output.type).bytes;
  Dimension dimensions[OPC_MAX_RANK];
  int rank = 0;
  const char* start = output.data;
  for (int d = 0; d < output.rank; ++d) {
    const auto step = static_cast<size_t>(std::abs(output.strides[d])) * width;
    if (output.strides[d] < 0) start -= step * static_cast<size_t>(output.shape[d] - 1);
    if (output.shape[d] > 1) dimensions[rank++] = {step, static_cast<size_t>(output.shape[d])};
  }
  std::sort(dimensions, dimensions + rank, [](const Dimension& a, const Dimension& b) { return a.step < b.step; });
  int kept = 0;
  for (int d = 0; d < rank; ++d) {
    if (kept == 0 && dimensions[d].step == width) {
      width *= dimensions[d].size;
    } else if (kept > 0 && dimensions[d].step == dimensions[kept - 1].step * dimensions[kept - 1].size) {
      dimensions[kept - 1].size *= dimensions[d].size;
    } else {
      dimensions[kept++] = dimensions[d];
    }
  }
  clearRows(driver::addressOf(start), width, dimensions, kept, streamOf(call));
}

void CudaGpu::withScratch(const Invocation& call, size_t bytes, void (*use)(void* closure, char* memory),
                          void* closure) const {
  Scratch scratch(*call.context, call.device);
  use(closure, static_cast<char*>(scratch.take(static_cast<double>(bytes))));
}

void CudaGpu::copy(const Invocation& call, const Copy& copy) const {
  constexpr long long kThreads = 256;
  constexpr long long kMostBlocks = 1 << 16;
  device::Copying copying = {copy.from, copy.to, copy.unit, 1, copy.rank, {}, {}, {}};
  for (int d = 0; d < copy.rank; ++d) {
    copying.count *= copying.sizes[d] = copy.sizes[d];
    copying.fromSteps[d] = copy.fromSteps[d];
    copying.toSteps[d] = copy.toSteps[d];
  }
  const auto blocks = static_cast<unsigned>(std::min((copying.count - 1) / kThreads + 1, kMostBlocks));
  void* parameters[] = {&copying};
  driver::launch(LoadedModule::of(module_, call.device).function("opc_copy"), blocks, 1, 1, kThreads, 1, 1, 0,
                 streamOf(call), parameters, nullptr);
}

}  // namespace opc::rt::cuda

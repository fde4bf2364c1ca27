// One call from PyTorch's dispatcher or from eager.h, on the C functions of its stable ABI.
#ifndef OPC_RUNTIME_PYTHON_TORCH_CALL_H
#define OPC_RUNTIME_PYTHON_TORCH_CALL_H

#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "runtime/abi.h"
#include "runtime/call/invocation.h"
#include "runtime/python/torch/cuda.h"
#include "runtime/python/torch/entry.h"

namespace opc::pytorch {

// An integer comes before its quantized type.
inline std::vector<Dtype>& dtypes() {
  static std::vector<Dtype> all;
  return all;
}

// How the schema has an attribute. After the attributes it may have a tensor that only names the device.
enum Passing : char { kLeftOut = '-', kAlways = 'a', kOptional = 'o', kDevice = 'd' };

// A value on the stack is in the low bytes of its word.
template <class T>
inline constexpr size_t kBoxOffset = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(StableIValue) - sizeof(T) : 0;

template <class T>
T unbox(StableIValue value) {
  T result;
  std::memcpy(&result, reinterpret_cast<const char*>(&value) + kBoxOffset<T>, sizeof(T));
  return result;
}

template <class T>
StableIValue box(T value) {
  StableIValue result = 0;
  std::memcpy(reinterpret_cast<char*>(&result) + kBoxOffset<T>, &value, sizeof(T));
  return result;
}

struct Values {
  const StableIValue* items;
  size_t count;
};

// A shape is a list of integers, and complex numbers are a list of their parts.
inline bool passesAsList(const opc_attribute& attribute) {
  return rt::isList(attribute) || attribute.of == OPC_CLASS_SHAPE || attribute.of == OPC_CLASS_COMPLEX;
}

class Call {
 public:
  enum class Stack : uint8_t {
    Given,  // the dispatcher's. The call takes over all of it before it reports a fault, so that nothing leaks
    Lent,   // nothing changes its owner, not even a result. A list is the address of Values, a string of an opc_string
  };

  Call(const opc_op& op, Stack stack) : op_(op), lent_(stack == Stack::Lent) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    for (Owned* owned = owned_; owned != nullptr; owned = owned->next) {
      if (owned->tensor != nullptr) aoti_torch_delete_tensor_object(owned->tensor);
    }
  }

  rt::Arena& arena() { return arena_; }

  void run(const char* passing, StableIValue* stack) {
    const StableIValue* next = stack;
    inputs_ = arena_.takeZeroed<opc_inputs>(op_.input_count);
    for (size_t i = 0; i < op_.input_count; ++i) inputs_[i] = readInput(op_.inputs[i], *next++);
    attributes_ = arena_.takeZeroed<opc_value>(op_.attribute_count);
    for (size_t i = 0; i < op_.attribute_count; ++i) {
      if (passing[i] == kLeftOut) continue;
      StableIValue value = *next++;
      attributes_[i] =
          passing[i] == kAlways || unwrap(value) ? readAttribute(op_.attributes[i], value) : unset(op_.attributes[i]);
    }
    if (passing[op_.attribute_count] == kDevice) readInput(kDeviceArgument, *next);
    if (fault_.empty()) place();
    if (!fault_.empty()) throw std::runtime_error(fault_);
    const opc_outputs* outputs = blankOutputs();
    const opc_context context = lend();
    check(op_.library->run(&op_, &context, attributes_, inputs_, outputs, &error_));
    if (!fault_.empty()) throw std::runtime_error(fault_);
    for (size_t i = 0; i < op_.output_count; ++i) stack[i] = result(i, outputs[i].count);
  }

 private:
  struct Owned {
    AtenTensorHandle tensor;
    void* scratch;
    Owned* next;
  };

  struct Given {
    const opc_argument* input;
    AtenTensorHandle tensor;
    DLTensor* view;
    Given* next;
  };

  static constexpr opc_argument kDeviceArgument = [] {
    opc_argument argument = {};
    argument.name = "device";
    argument.flags = OPC_ARGUMENT_OPTIONAL;
    return argument;
  }();

  Owned* own(AtenTensorHandle tensor) { return owned_ = &(*arena_.take<Owned>(1) = {tensor, nullptr, owned_}); }

  [[gnu::cold]] void refuse(const char* name, const std::string& reason) {
    if (fault_.empty()) fault_ = std::string(op_.name) + ": " + name + " " + reason;
  }

  void check(opc_status status) const {
    if (status == OPC_OK) return;
    // Programs that look for the largest batch go by these words.
    const char* start = status == OPC_OUT_OF_MEMORY && onGpu() ? "CUDA out of memory. " : "";
    throw std::runtime_error(start + (fault_.empty() ? error_.message : fault_));
  }

  // Whether an optional has a value, which then replaces it.
  bool unwrap(StableIValue& value) const {
    const auto* inner = unbox<StableIValue*>(value);
    if (inner == nullptr) return false;
    value = *inner;
    if (!lent_) delete inner;
    return true;
  }

  Values valuesOf(const StableIValue& value, bool isList) {
    if (!isList) return {&value, 1};
    if (lent_) return *unbox<const Values*>(value);
    const auto list = unbox<StableListHandle>(value);
    size_t count = 0;
    torch_list_size(list, &count);
    auto* items = arena_.takeZeroed<StableIValue>(count);
    for (size_t i = 0; i < count; ++i) torch_list_get_item(list, i, &items[i]);
    torch_delete_list(list);
    return {items, count};
  }

  opc_inputs readInput(const opc_argument& input, StableIValue value) {
    if (rt::has(input, OPC_ARGUMENT_OPTIONAL) && !unwrap(value)) return {};
    const auto [items, count] = valuesOf(value, rt::has(input, OPC_ARGUMENT_LIST));
    auto* tensors = arena_.takeZeroed<DLTensor>(count);
    for (size_t i = 0; i < count; ++i) {
      const auto tensor = unbox<AtenTensorHandle>(items[i]);
      if (!lent_) own(tensor);
      describe(input, tensor, tensors[i]);
    }
    return {tensors, count};
  }

  [[gnu::cold]] static std::string deviceOf(AtenTensorHandle tensor) {
    int32_t type = 0;
    int32_t index = -1;
    aoti_torch_get_device_type(tensor, &type);
    aoti_torch_get_device_index(tensor, &index);
    const std::string suffix = index < 0 ? "" : ":" + std::to_string(index);
    if (type == aoti_torch_device_type_cpu()) return "cpu";
    if (type == aoti_torch_device_type_cuda()) return "cuda" + suffix;
    if (type == aoti_torch_device_type_xpu()) return "xpu" + suffix;
    if (type == aoti_torch_device_type_mps()) return "mps" + suffix;
    return type == aoti_torch_device_type_meta() ? "meta" : "a device of type " + std::to_string(type);
  }

  bool serves(uint64_t device) const { return (op_.library->devices & device) != 0; }
  bool onGpu() const { return device_.device_type == kDLCUDA; }

  // As `refusal` in _torch_fake.py.
  [[gnu::cold]] void refuseDevice(const char* name, const std::string& device) {
    const char* served = !serves(OPC_DEVICE_CUDA)  ? "the CPU"
                         : !serves(OPC_DEVICE_CPU) ? "CUDA"
                                                   : "the CPU and on CUDA";
    const bool possible = device == "cpu" || device.rfind("cuda", 0) == 0;
    refuse(name, "is on " + device + ", but the kernels run on " + served +
                     (possible ? "; build them with --device cpu,cuda" : ""));
  }

  void describe(const opc_argument& input, AtenTensorHandle tensor, DLTensor& view) {
    bool defined = false;
    aoti_torch_is_defined(tensor, &defined);
    if (!defined) return refuse(input.name, "must be a tensor, not None");
    int32_t number = 0;
    aoti_torch_get_device_type(tensor, &number);
    view.device = {kDLCPU, 0};
    if (number == aoti_torch_device_type_cuda() && serves(OPC_DEVICE_CUDA)) {
      view.device.device_type = kDLCUDA;
      aoti_torch_get_device_index(tensor, &view.device.device_id);
      device_ = view.device;
    } else if (number != aoti_torch_device_type_cpu()) {
      return refuseDevice(input.name, deviceOf(tensor));
    }
    *lastGiven_ = &(*arena_.take<Given>(1) = {&input, tensor, &view, nullptr});
    lastGiven_ = &(*lastGiven_)->next;
    if (&input == &kDeviceArgument) return;
    aoti_torch_get_layout(tensor, &number);
    if (number != aoti_torch_layout_strided()) return refuse(input.name, "must be a dense tensor");
    aoti_torch_get_dtype(tensor, &number);
    view.dtype = op_.library->types[typeOf(number, input.name)].dtype;
    int64_t rank = 0;
    // Asking for data to write would end a copy-on-write.
    const bool failed =
        aoti_torch_get_dim(tensor, &rank) || aoti_torch_get_sizes(tensor, &view.shape) ||
        aoti_torch_get_strides(tensor, &view.strides) ||
        (rt::has(input, OPC_ARGUMENT_REF) ? torch_get_mutable_data_ptr(tensor, &view.data)
                                          : torch_get_const_data_ptr(tensor, const_cast<const void**>(&view.data)));
    if (failed) refuse(input.name, "must be a dense tensor");
    view.ndim = static_cast<int>(rank);
  }

  // As with PyTorch's own ops, a scalar on the CPU may stand beside the tensors of any device. So may a vector that
  // sets sizes.
  static bool isCpuScalar(const Given& given) {
    const bool small =
        given.view->ndim == 0 || (given.view->ndim == 1 && rt::has(*given.input, OPC_ARGUMENT_SETS_SIZES));
    return given.view->device.device_type == kDLCPU && small && given.input != &kDeviceArgument &&
           (given.input->flags & OPC_ARGUMENT_REF) == 0;
  }

  // Makes sure that all tensors are on `device_`. The library enters that device itself, so no guard is needed.
  void place() {
    if (!onGpu()) {
      const bool named = given_ != nullptr || op_.output_count > 0;
      if (named && !serves(OPC_DEVICE_CPU)) refuseDevice(given_ != nullptr ? given_->input->name : "device", "cpu");
      return;
    }
    const Given* first = given_;
    while (isCpuScalar(*first)) first = first->next;
    for (const Given* given = first->next; given != nullptr; given = given->next) {
      const DLDevice device = given->view->device;
      if (isCpuScalar(*given) ||
          (device.device_type == first->view->device.device_type && device.device_id == first->view->device.device_id))
        continue;
      return refuse(given->input->name, "is on " + deviceOf(given->tensor) + ", but " + first->input->name + " is on " +
                                            deviceOf(first->tensor));
    }
    if (!findCurrentStream(device_.device_id, stream_))
      return refuse(first->input->name,
                    "is on " + deviceOf(first->tensor) + ", but this PyTorch is not built for CUDA");
    for (const Given* given = given_; given != nullptr; given = given->next) {
      if (isCpuScalar(*given)) moveScalar(*given);
    }
  }

  void moveScalar(const Given& given) {
    int32_t dtype = 0;
    aoti_torch_get_dtype(given.tensor, &dtype);
    const Owned* copy = allocate(dtype, given.view->ndim, given.view->shape, given.view->data);
    given.view->strides = nullptr;
    given.view->device = device_;
    if (copy == nullptr || !fill(copy->tensor, given.tensor))
      refuse(given.input->name, "could not be copied to the GPU");
  }

  opc_type typeOf(int32_t number, const char* name) {
    for (const Dtype& dtype : dtypes()) {
      if (dtype.number == number) return dtype.type;
    }
    refuse(name, "has a type that no op takes");
    return 0;
  }

  // An integer stands for its quantized type too.
  opc_type typeOf(const opc_attribute& attribute, int32_t number) {
    for (const Dtype& dtype : dtypes()) {
      for (size_t i = 0; dtype.number == number && i < attribute.allowed.count; ++i) {
        if (rt::element<opc_type>(attribute.allowed, i) == dtype.type) return dtype.type;
      }
    }
    return typeOf(number, attribute.name);
  }

  opc_string stringOf(StableIValue value) {
    if (lent_) return *unbox<const opc_string*>(value);
    const auto handle = unbox<StringHandle>(value);
    size_t size = 0;
    const char* data = nullptr;
    torch_string_length(handle, &size);
    torch_string_c_str(handle, &data);
    const void* copy = std::memcpy(arena_.takeZeroed<char>(size), data, size);
    torch_delete_string(handle);
    return {static_cast<const char*>(copy), size};
  }

  template <class T, class Convert>
  opc_value each(Values values, const Convert& convert) {
    T* items = arena_.takeZeroed<T>(values.count);
    for (size_t i = 0; i < values.count; ++i) items[i] = convert(values.items[i]);
    return {items, values.count, true};
  }

  // For a shape that has no default, None is an unknown rank.
  static opc_value unset(const opc_attribute& attribute) {
    static constexpr opc_shape kUnknown = {-1, nullptr};
    return attribute.of == OPC_CLASS_SHAPE && !attribute.default_value.given ? opc_value{&kUnknown, 1, true}
                                                                             : opc_value{};
  }

  opc_value readAttribute(const opc_attribute& attribute, const StableIValue& value) {
    const Values values = valuesOf(value, passesAsList(attribute));
    switch (attribute.of) {
      case OPC_CLASS_BOOL:
        return each<bool>(values, unbox<bool>);
      case OPC_CLASS_SIGNED:
        return each<int64_t>(values, unbox<int64_t>);
      case OPC_CLASS_UNSIGNED:
        return each<int64_t>(values, [&](StableIValue item) {
          const auto number = unbox<int64_t>(item);
          if (number < 0) refuse(attribute.name, "is " + std::to_string(number) + ", but must not be negative");
          return number;
        });
      case OPC_CLASS_FLOAT:
        return each<double>(values, unbox<double>);
      case OPC_CLASS_COMPLEX:
        if (values.count % 2 != 0) refuse(attribute.name, "must be pairs of a real and an imaginary part");
        return {each<double>(values, unbox<double>).items, values.count / 2, true};
      case OPC_CLASS_STRING:
        return each<opc_string>(values, [&](StableIValue item) { return stringOf(item); });
      case OPC_CLASS_TYPE:
        return each<opc_type>(values, [&](StableIValue item) { return typeOf(attribute, unbox<int32_t>(item)); });
      default: {
        const auto* sizes = static_cast<const int64_t*>(each<int64_t>(values, unbox<int64_t>).items);
        return {&(*arena_.takeZeroed<opc_shape>(1) = {static_cast<int32_t>(values.count), sizes}), 1, true};
      }
    }
  }

  const opc_outputs* blankOutputs() {
    auto* outputs = arena_.takeZeroed<opc_outputs>(op_.output_count);
    results_ = arena_.takeZeroed<Owned**>(op_.output_count);
    for (size_t i = 0; i < op_.output_count; ++i) {
      size_t count = 1;
      if (rt::has(op_.outputs[i], OPC_ARGUMENT_LIST)) {
        auto* infos = arena_.takeZeroed<opc_tensor_infos>(op_.output_count);
        check(op_.library->infer(&op_, attributes_, inputs_, infos, &error_));
        count = infos[i].count;
      }
      outputs[i] = {arena_.takeZeroed<DLTensor>(count), count};
      for (size_t item = 0; item < count; ++item) outputs[i].items[item].device = device_;
      results_[i] = arena_.takeZeroed<Owned*>(count);
    }
    return outputs;
  }

  // Row-major, on the call's device. Null if there is no memory.
  Owned* allocate(int32_t dtype, int rank, const int64_t* shape, void*& data) {
    int64_t strides[OPC_MAX_RANK];
    int64_t stride = 1;
    for (int d = rank - 1; d >= 0; --d) {
      strides[d] = stride;
      stride *= shape[d] > 0 ? shape[d] : 1;
    }
    Owned* owned = own(nullptr);
    const int32_t type = onGpu() ? aoti_torch_device_type_cuda() : aoti_torch_device_type_cpu();
    if (aoti_torch_empty_strided(rank, shape, strides, dtype, type, device_.device_id, &owned->tensor) != 0)
      return nullptr;
    torch_get_mutable_data_ptr(owned->tensor, &data);
    return owned;
  }

  static void* allocateOutput(void* user, size_t output, size_t item, int32_t type, int32_t rank, const int64_t* shape,
                              size_t) {
    Call& call = *static_cast<Call*>(user);
    void* data = nullptr;
    for (const Dtype& dtype : dtypes()) {
      if (dtype.type == type) call.results_[output][item] = call.allocate(dtype.number, rank, shape, data);
    }
    if (call.results_[output][item] == nullptr) {
      call.refuse(call.op_.outputs[output].name,
                  std::string("could not be allocated as a tensor of ") + call.op_.library->types[type].name);
    }
    return data;
  }

  // PyTorch aligns every tensor to 64 bytes on the CPU, and to 256 on a GPU. There it keeps freed memory for the stream
  // that took it, or for the graph that is being captured.
  static void* allocateScratch(void* user, size_t bytes) {
    const auto size = static_cast<int64_t>(bytes);
    void* data = nullptr;
    if (Owned* owned = static_cast<Call*>(user)->allocate(aoti_torch_dtype_uint8(), 1, &size, data))
      owned->scratch = data;
    return data;
  }

  static void releaseScratch(void* user, void* memory) {
    for (Owned* owned = static_cast<Call*>(user)->owned_; owned != nullptr && memory != nullptr; owned = owned->next) {
      if (owned->scratch != memory) continue;
      aoti_torch_delete_tensor_object(owned->tensor);
      *owned = {nullptr, nullptr, owned->next};
      return;
    }
  }

  static void parallelFor(void*, int64_t count, void (*task)(void*, int64_t), void* closure) {
    auto tasks = [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) task(closure, i);
    };
    const auto run = [](int64_t begin, int64_t end, void* own) { (*static_cast<decltype(tasks)*>(own))(begin, end); };
    torch_parallel_for(0, count, 1, run, &tasks);
  }

  opc_context lend() {
    uint32_t threads = 1;
    torch_get_num_threads(&threads);
    opc_context context = {};
    context.size = sizeof(context);
    context.user = this;
    context.allocate = allocateScratch;
    context.release = releaseScratch;
    context.parallel_for = parallelFor;
    context.threads = static_cast<int32_t>(threads);
    context.allocate_output = allocateOutput;
    context.stream = stream_;
    context.allocate_device = [](void* user, int32_t, size_t bytes) { return allocateScratch(user, bytes); };
    context.release_device = releaseScratch;
    context.allocate_device_output = [](void* user, int32_t, auto... request) {
      return allocateOutput(user, request...);
    };
    return context;
  }

  StableIValue result(size_t output, size_t count) {
    const auto handOver = [&](size_t item) {
      AtenTensorHandle& tensor = results_[output][item]->tensor;
      return box(lent_ ? tensor : std::exchange(tensor, nullptr));
    };
    if (!rt::has(op_.outputs[output], OPC_ARGUMENT_LIST)) return handOver(0);
    if (lent_) {
      auto* items = arena_.take<StableIValue>(count);
      for (size_t item = 0; item < count; ++item) items[item] = handOver(item);
      return box(&(*arena_.take<Values>(1) = {items, count}));
    }
    StableListHandle list = nullptr;
    if (torch_new_list_reserve_size(count, &list) != 0) throw std::bad_alloc();
    for (size_t item = 0; item < count; ++item) torch_list_push_back(list, handOver(item));
    return box(list);
  }

  const opc_op& op_;
  bool lent_;
  rt::Arena arena_;
  Owned* owned_ = nullptr;
  Given* given_ = nullptr;  // in the order of the schema
  Given** lastGiven_ = &given_;
  DLDevice device_ = {kDLCPU, 0};
  void* stream_ = nullptr;
  opc_inputs* inputs_ = nullptr;
  opc_value* attributes_ = nullptr;
  Owned*** results_ = nullptr;  // by output, then by item
  std::string fault_;
  opc_error error_;
};

}  // namespace opc::pytorch

#endif

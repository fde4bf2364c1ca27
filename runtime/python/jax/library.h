// A library has one XLA FFI handler for each platform. They use only XLA's C interface, so the binary links to nothing
// of JAX.
#ifndef OPC_RUNTIME_PYTHON_JAX_LIBRARY_H
#define OPC_RUNTIME_PYTHON_JAX_LIBRARY_H

#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/call/device_error.h"
#include "runtime/python/jax/platform.h"
#include "xla/ffi/api/c_api.h"

namespace opc::hosted {

inline XLA_FFI_Error* failure(const XLA_FFI_CallFrame& frame, opc_status status, const char* message) {
  const XLA_FFI_Error_Code code = status == OPC_OUT_OF_MEMORY     ? XLA_FFI_Error_Code_RESOURCE_EXHAUSTED
                                  : status == OPC_NOT_IMPLEMENTED ? XLA_FFI_Error_Code_UNIMPLEMENTED
                                  : status == OPC_KERNEL_FAILED || status == OPC_DEVICE_FAILED
                                      ? XLA_FFI_Error_Code_INTERNAL
                                      : XLA_FFI_Error_Code_INVALID_ARGUMENT;
  XLA_FFI_Error_Create_Args args = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message, code};
  return frame.api->XLA_FFI_Error_Create(&args);
}

inline bool hasOnly(const XLA_FFI_Attrs& attributes, std::string_view name) {
  return attributes.size == 1 && std::string_view(attributes.names[0]->ptr, attributes.names[0]->len) == name;
}

// The call's only attribute is an array of words, which `describe` in _jax_launch.py writes. A saved program may
// bring one that was written for another build, so the constructor throws std::invalid_argument if it does not fit.
class Call {
 public:
  Call(XLA_FFI_CallFrame& frame, Platform& platform)
      : frame_(frame),
        platform_(platform),
        next_(wordsOf(frame.attrs)),
        op_(opNamed(text())),
        attributes_(op_.attribute_count) {
    readAttributes();
    const size_t savedInputs = word();
    for (size_t i = 0; i < savedInputs; ++i) {
      inputCounts_.push_back(readArgument(op_.inputs, op_.input_count, i));
      for (size_t item = 0; item < inputCounts_.back(); ++item) inputs_.push_back(takeInput(op_.inputs[i]));
    }
    inputCounts_.resize(op_.input_count);  // those that were added since are absent
    if (static_cast<size_t>(word()) != op_.output_count) changed("the number of outputs");
    for (size_t i = 0; i < op_.output_count; ++i) {
      outputCounts_.push_back(readArgument(op_.outputs, op_.output_count, i));
      for (size_t item = 0; item < outputCounts_.back(); ++item) outputs_.push_back(takeResult(op_.outputs[i]));
    }
  }

  opc_status run(opc_error& error) {
    opc_context context = {};
    context.size = sizeof(context);
    platform_.lendTo(context);
    const opc_status status =
        library()->run(&op_, &context, attributes_.data(), grouped<opc_inputs>(inputs_, inputCounts_).data(),
                       grouped<opc_outputs>(outputs_, outputCounts_).data(), &error);
    if (status != OPC_OK) return status;
    for (const StandIn& standIn : standIns_) {
      if (standIn.written == nullptr || platform_.narrow(*standIn.buffer, standIn.values)) continue;
      std::snprintf(error.message, sizeof(error.message),
                    "%s: %s has a value that does not fit 32 bits: turn on jax_enable_x64", op_.name,
                    standIn.written->name);
      return OPC_INVALID_ARGUMENT;
    }
    return OPC_OK;
  }

 private:
  // The 64-bit integers that a buffer of 32-bit ones stands for.
  struct StandIn {
    const XLA_FFI_Buffer* buffer;
    const opc_argument* written;
    const void* values;
  };

  int64_t word() { return *next_++; }

  const void* bytes(size_t count) {
    const int64_t* start = next_;
    next_ += (count + 7) / 8;
    return start;
  }

  std::string_view text() {
    const size_t size = word();
    return {static_cast<const char*>(bytes(size)), size};
  }

  static const int64_t* wordsOf(const XLA_FFI_Attrs& attributes) {
    if (!hasOnly(attributes, "named_call") && !hasOnly(attributes, "reporting_call")) {
      throw std::invalid_argument(std::string(library()->package) + ": the call does not name its op: trace it again");
    }
    return static_cast<const int64_t*>(static_cast<const XLA_FFI_Array*>(attributes.attrs[0])->data);
  }

  static const opc_op& opNamed(std::string_view name) {
    for (size_t i = 0; i < library()->op_count; ++i) {
      if (library()->ops[i].name == name) return library()->ops[i];
    }
    throw std::invalid_argument(std::string(library()->package) + " has no op " + std::string(name));
  }

  [[noreturn]] void changed(std::string_view part) const {
    throw std::invalid_argument(std::string(op_.name) + ": " + std::string(part) +
                                " has changed since this call was traced");
  }

  void readAttributes() {
    for (int64_t left = word(); left > 0; --left) {
      const std::string_view name = text();
      size_t i = 0;
      while (i < op_.attribute_count && op_.attributes[i].name != name) ++i;
      if (i == op_.attribute_count || op_.attributes[i].of != word()) changed(name);
      attributes_[i] = readAttribute(op_.attributes[i].of);
    }
  }

  // Gives the number of its tensors.
  size_t readArgument(const opc_argument* arguments, size_t count, size_t i) {
    const std::string_view name = text();
    if (i >= count || arguments[i].name != name || (arguments[i].flags & OPC_ARGUMENT_REF) != word()) changed(name);
    return word();
  }

  opc_value readAttribute(opc_class of) {
    const size_t count = word();
    if (of == OPC_CLASS_STRING) {
      for (opc_string& string : strings_.emplace_back(count)) {
        string.size = word();
        string.data = static_cast<const char*>(bytes(string.size));
      }
      return {strings_.back().data(), count, true};
    }
    if (of == OPC_CLASS_SHAPE) {
      for (opc_shape& shape : shapes_.emplace_back(count)) {
        shape.ndim = static_cast<int32_t>(word());
        shape.sizes = static_cast<const int64_t*>(bytes(shape.ndim < 0 ? 0 : shape.ndim * sizeof(int64_t)));
      }
      return {shapes_.back().data(), count, true};
    }
    return {bytes(word()), count, true};
  }

  static bool standsIn(const XLA_FFI_Buffer& buffer, opc_type type) {
    return (buffer.dtype == XLA_FFI_DataType_S32 || buffer.dtype == XLA_FFI_DataType_U32) &&
           library()->types[type].bytes == 8;
  }

  DLTensor view(const XLA_FFI_Buffer& buffer, opc_type type, const opc_argument* written) {
    void* data = buffer.data;
    if (standsIn(buffer, type)) {
      data = platform_.scratch(countOf(buffer) * sizeof(int64_t));
      standIns_.push_back({&buffer, written, data});
    }
    return tensorOf(data, platform_.place().device(), type, static_cast<int>(buffer.rank), buffer.dims);
  }

  DLTensor takeResult(const opc_argument& argument) {
    const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(frame_.rets.rets[resultsTaken_++]);
    return view(buffer, static_cast<opc_type>(word()), &argument);
  }

  // A ref is a result too, which XLA puts in the argument's own memory.
  DLTensor takeInput(const opc_argument& argument) {
    const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(frame_.args.args[inputs_.size()]);
    const auto type = static_cast<opc_type>(*next_);
    const DLTensor tensor = has(argument, OPC_ARGUMENT_REF) ? takeResult(argument) : view(buffer, word(), nullptr);
    const size_t count = countOf(buffer);
    if (standsIn(buffer, type)) {
      platform_.widen(buffer, tensor.data);
    } else if (tensor.data != buffer.data && count > 0) {
      platform_.place().copy(tensor.data, buffer.data, count * library()->types[type].bytes);
    }
    return tensor;
  }

  XLA_FFI_CallFrame& frame_;
  Platform& platform_;
  const int64_t* next_;
  const opc_op& op_;
  std::vector<opc_value> attributes_;
  std::vector<std::vector<opc_string>> strings_;
  std::vector<std::vector<opc_shape>> shapes_;
  std::vector<DLTensor> inputs_;
  std::vector<DLTensor> outputs_;
  std::vector<size_t> inputCounts_;
  std::vector<size_t> outputCounts_;
  std::vector<StandIn> standIns_;
  size_t resultsTaken_ = 0;
};

// As REPORT in _jax_launch.py.
struct Report {
  opc_status status;
  opc_error error;
};

// If only one of the devices that share a call failed, the others would wait for it forever. So a `reporting_call`
// writes its outcome to its last result. Once they agree on one, a `raise_report` takes it as its first argument.
inline XLA_FFI_Error* serve(XLA_FFI_CallFrame& frame, Platform& platform) {
  const auto dataOf = [](void* buffer) { return static_cast<const XLA_FFI_Buffer*>(buffer)->data; };
  Report report = {};
  if (hasOnly(frame.attrs, "raise_report")) {
    platform.read(&report, dataOf(frame.args.args[0]), sizeof(report));
  } else {
    report.status = Call(frame, platform).run(report.error);
  }
  if (!hasOnly(frame.attrs, "reporting_call"))
    return report.status == OPC_OK ? nullptr : failure(frame, report.status, report.error.message);
  platform.write(dataOf(frame.rets.rets[frame.rets.size - 1]), &report, sizeof(report));
  return nullptr;
}

// Answers XLA's question about a handler, or else runs the call.
template <class Run>
XLA_FFI_Error* handle(XLA_FFI_CallFrame& frame, const Run& run) {
  if (frame.extension_start != nullptr && frame.extension_start->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata& metadata = *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame.extension_start)->metadata;
    metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    // Not for command buffers: a replay would use scratch that XLA has taken back, and would report no fault.
    metadata.traits = 0;
    metadata.state_type_id = XLA_FFI_UNKNOWN_TYPE_ID;
    return nullptr;
  }
  try {
    return run();
  } catch (const rt::DeviceError& error) {
    return failure(frame, error.status, (std::string(library()->package) + ": " + error.message).c_str());
  } catch (const std::invalid_argument& fault) {
    return failure(frame, OPC_INVALID_ARGUMENT, fault.what());
  } catch (const std::exception& exception) {
    return failure(frame, OPC_OUT_OF_MEMORY, exception.what());
  }
}

}  // namespace opc::hosted

extern "C" OPC_EXPORT XLA_FFI_Error* opc_hosted_handler(XLA_FFI_CallFrame* frame) {
  return opc::hosted::handle(*frame, [&] {
    opc::hosted::CpuPlatform platform(*frame);
    return opc::hosted::serve(*frame, platform);
  });
}

// For the platform CUDA, if the library has no kernels for it.
extern "C" OPC_EXPORT XLA_FFI_Error* opc_hosted_refusal(XLA_FFI_CallFrame* frame) {
  return opc::hosted::handle(*frame, []() -> XLA_FFI_Error* {
    throw std::invalid_argument(
        std::string(opc::hosted::library()->package) +
        ": the call is on a GPU, but the kernels run on the CPU; build them with --device cpu,cuda");
  });
}

#endif

// Runs the calls that entry.h takes from XLA. Include it in one file.
#ifndef OPC_RUNTIME_PYTHON_JAX_LIBRARY_H
#define OPC_RUNTIME_PYTHON_JAX_LIBRARY_H

#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/call/device_error.h"
#include "runtime/python/jax/platform.h"

namespace opc::hosted {

// The call's only attribute is an array of words, which `describe` in _jax_launch.py writes. A saved program may
// bring one that was written for another build, so the constructor throws std::invalid_argument if it does not fit.
class Call {
 public:
  Call(const opc_library& library, const Frame& frame, Platform& platform)
      : library_(library),
        frame_(frame),
        platform_(platform),
        next_(words()),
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
        library_.run(&op_, &context, attributes_.data(), grouped<opc_inputs>(inputs_, inputCounts_).data(),
                     grouped<opc_outputs>(outputs_, outputCounts_).data(), &error);
    if (status != OPC_OK) return status;
    for (const StandIn& standIn : standIns_) {
      if (standIn.written == nullptr || platform_.narrow(standIn.buffer, standIn.values)) continue;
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
    Buffer buffer;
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

  const int64_t* words() const {
    if (!frame_.hasOnly("named_call") && !frame_.hasOnly("reporting_call")) {
      throw std::invalid_argument(std::string(library_.package) + ": the call does not name its op: trace it again");
    }
    return frame_.words();
  }

  const opc_op& opNamed(std::string_view name) const {
    for (size_t i = 0; i < library_.op_count; ++i) {
      if (library_.ops[i].name == name) return library_.ops[i];
    }
    throw std::invalid_argument(std::string(library_.package) + " has no op " + std::string(name));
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

  bool standsIn(const Buffer& buffer, opc_type type) const {
    return buffer.type != Buffer::Type::Other && library_.types[type].bytes == 8;
  }

  DLTensor view(const Buffer& buffer, opc_type type, const opc_argument* written) {
    void* data = buffer.data;
    if (standsIn(buffer, type)) {
      data = platform_.scratch(countOf(buffer) * sizeof(int64_t));
      standIns_.push_back({buffer, written, data});
    }
    return tensorOf(op_, data, platform_.place().device(), type, buffer.rank, buffer.sizes);
  }

  DLTensor takeResult(const opc_argument& argument) {
    const Buffer buffer = frame_.result(resultsTaken_++);
    return view(buffer, static_cast<opc_type>(word()), &argument);
  }

  // A scalar that stands for every element. Its type is inverted, and followed by the shape.
  DLTensor takeRepeated(const Buffer& scalar) {
    static int64_t strides[OPC_MAX_RANK] = {};
    const auto type = static_cast<opc_type>(~word());
    const auto rank = static_cast<int>(word());
    const auto* sizes = static_cast<const int64_t*>(bytes(rank * sizeof(int64_t)));
    DLTensor tensor = tensorOf(op_, scalar.data, platform_.place().device(), type, rank, sizes);
    tensor.strides = strides;
    return tensor;
  }

  // A ref is a result too, which XLA puts in the argument's own memory.
  DLTensor takeInput(const opc_argument& argument) {
    const Buffer buffer = frame_.argument(inputs_.size());
    if (*next_ < 0) return takeRepeated(buffer);
    const auto type = static_cast<opc_type>(*next_);
    const DLTensor tensor = has(argument, OPC_ARGUMENT_REF) ? takeResult(argument) : view(buffer, word(), nullptr);
    const size_t count = countOf(buffer);
    if (standsIn(buffer, type)) {
      platform_.widen(buffer, tensor.data);
    } else if (tensor.data != buffer.data && count > 0) {
      platform_.place().copy(tensor.data, buffer.data, count * library_.types[type].bytes);
    }
    return tensor;
  }

  const opc_library& library_;
  const Frame& frame_;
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
inline opc_status serve(const opc_library& library, const Frame& frame, Platform& platform, opc_error& error) {
  Report report = {};
  if (frame.hasOnly("raise_report")) {
    platform.read(&report, frame.argument(0).data, sizeof(report));
  } else {
    report.status = Call(library, frame, platform).run(report.error);
  }
  if (frame.hasOnly("reporting_call")) {
    platform.write(frame.result(frame.resultCount() - 1).data, &report, sizeof(report));
    return OPC_OK;
  }
  if (report.status != OPC_OK) error = report.error;
  return report.status;
}

template <class... Texts>
opc_status failure(opc_status status, opc_error& error, const Texts&... texts) {
  error.message[0] = '\0';
  (std::strncat(error.message, texts, sizeof(error.message) - 1 - std::strlen(error.message)), ...);
  return status;
}

template <class OnePlatform>
opc_status serveOn(const opc_library& library, const Frame& frame, opc_error& error) {
  try {
    OnePlatform platform(frame);
    return serve(library, frame, platform, error);
  } catch (const rt::DeviceError& fault) {
    return failure(fault.status, error, library.package, ": ", fault.message);
  } catch (const std::invalid_argument& fault) {
    return failure(OPC_INVALID_ARGUMENT, error, fault.what());
  } catch (const std::exception& exception) {
    return failure(OPC_OUT_OF_MEMORY, error, exception.what());
  }
}

opc_status serveOnCpu(const opc_library& library, const Frame& frame, opc_error& error) {
  return serveOn<CpuPlatform>(library, frame, error);
}

opc_status refuseGpu(const opc_library& library, const Frame&, opc_error& error) {
  return failure(OPC_INVALID_ARGUMENT, error, library.package,
                 ": the call is on a GPU, but the kernels run on the CPU; build them with --device cpu,cuda");
}

}  // namespace opc::hosted

#endif

// Faults between exceptions and TensorFlow's statuses.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_STATUS_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_STATUS_H

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "runtime/call/device_error.h"
#include "runtime/python/tensorflow/stable.h"

namespace opc::hosted {

struct Fault {
  TF_Code code;
  std::string message;
};

inline Fault faultOf(opc_status status, const std::string& message) {
  return {status == OPC_OUT_OF_MEMORY                                  ? TF_RESOURCE_EXHAUSTED
          : status == OPC_NOT_IMPLEMENTED                              ? TF_UNIMPLEMENTED
          : status == OPC_KERNEL_FAILED || status == OPC_DEVICE_FAILED ? TF_INTERNAL
                                                                       : TF_INVALID_ARGUMENT,
          message};
}

// No exception may reach TensorFlow. A std::invalid_argument gets the op's name in front.
template <class Work>
std::optional<Fault> guarded(const char* op, const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Fault& fault) {
    return fault;
  } catch (const rt::DeviceError& error) {
    return faultOf(error.status, std::string(op) + ": " + error.message);
  } catch (const std::invalid_argument& fault) {
    return faultOf(OPC_INVALID_ARGUMENT, std::string(op) + ": " + fault.what());
  } catch (const std::exception&) {
    return faultOf(OPC_OUT_OF_MEMORY, std::string(op) + ": out of memory");
  }
}

class Status {
 public:
  Status() = default;
  explicit Status(const Fault& fault) { TF_SetStatus(get(), fault.code, fault.message.c_str()); }

  TF_Status* get() const { return status_.get(); }

  void check() const {
    if (TF_GetCode(get()) != TF_OK) throw Fault{TF_GetCode(get()), TF_Message(get())};
  }

 private:
  std::unique_ptr<TF_Status, void (*)(TF_Status*)> status_{TF_NewStatus(), TF_DeleteStatus};
};

}  // namespace opc::hosted

#endif

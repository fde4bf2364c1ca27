// Faults between exceptions and the statuses of TensorFlow's C++ interface.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_STATUS_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_STATUS_H

#include "runtime/python/tensorflow/status.h"
#include "tensorflow/core/platform/status.h"

namespace opc::hosted {

namespace tf = ::tensorflow;

inline void check(const absl::Status& status) {
  if (!status.ok()) throw Fault{static_cast<TF_Code>(status.code()), std::string(status.message())};
}

inline absl::Status statusOf(const std::optional<Fault>& fault) {
  return fault ? absl::Status(static_cast<absl::StatusCode>(fault->code), fault->message) : absl::OkStatus();
}

}  // namespace opc::hosted

#endif

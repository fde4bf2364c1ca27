#include "driver/tensorflow_inputs.h"

#include "support/files.h"

namespace opc::driver {

void checkTensorFlowInputs(Session&, std::span<const Input>) {
  throw EnvironmentError("checking TensorFlow's formats is not implemented yet");
}

void checkTensorFlowParts(Session&, const Signature&) {}

}  // namespace opc::driver

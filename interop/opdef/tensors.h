// What TensorFlow makes of a TensorShapeProto or a TensorProto once it is used.
#pragma once

#include <string>

#include "interop/proto/message.h"

namespace opc::interop {

// Why the message describes no shape, or no tensor; empty if it does.
std::string faultOfShape(const proto::Message& shape);
std::string faultOfTensor(const proto::Message& tensor);

// Whether the two give the same tensor, however they spell it.
bool sameTensor(const proto::Message& a, const proto::Message& b);

}  // namespace opc::interop

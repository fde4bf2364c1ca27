#pragma once

#include <string_view>

#include "interop/proto/message.h"

namespace opc::interop::proto {

// Sets a bool, number or enum from its token in standard protobuf text. False if the field cannot have that value.
bool readScalar(std::string_view token, bool negative, Field& field);

}  // namespace opc::interop::proto

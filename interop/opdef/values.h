// Attribute values to and from TensorFlow's AttrValue message.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "diagnostics/diagnostic.h"
#include "interop/proto/message.h"
#include "signature/signature.h"

namespace opc::interop {

// Reads a field whose message is an AttrValue. `role` says what the value is to the attribute, for messages.
std::optional<AttrValue> readAttrValue(const proto::Field& written, AttrType type, std::string_view role,
                                       Diagnostics& diagnostics);

// Kind::Invalid, after a report, for what no tensor holds.
Kind readDataType(int64_t number, Span span, Diagnostics& diagnostics);

// The value must have one of TensorFlow's own attribute types, and any protobuf text in it must be valid.
proto::Message writeAttrValue(const AttrValue& value, AttrType type);

// Checks the protobuf text in a value from the op language, and puts it in the form that readAttrValue gives.
void normaliseProtoValues(AttrValue& value, AttrType type, Diagnostics& diagnostics);

}  // namespace opc::interop

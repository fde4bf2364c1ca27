// Reads protobuf's standard text format.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "diagnostics/diagnostic.h"
#include "interop/proto/message.h"

namespace opc::interop::proto {

// Hands over each field of the file's outermost message that has no fault. A syntax error ends the reading.
void parseFile(const Sources& sources, FileId file, Type type, Diagnostics& diagnostics,
               const std::function<void(const Field&)>& take);

// Reads the contents of the string at `span`, where every fault is reported.
std::optional<Message> parseString(std::string_view text, Span span, Type type, Diagnostics& diagnostics);

}  // namespace opc::interop::proto

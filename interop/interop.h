// TensorFlow's formats, to and from signatures. C++ sources are read by cpp/sources.h, and schemas by torch/.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "signature/signature.h"

namespace opc::interop {

// Whether the start of a `.pbtxt` file is that of an OpList, rather than of a GraphDef or some other message.
bool looksLikeOpList(std::string_view text);

// Reads and validates OpList text. Ops with errors are left out.
std::vector<Signature> readOpList(const Sources& sources, FileId file, Diagnostics& diagnostics);

// Validates what an op of a `.op` file holds in a framework's terms: @tf, @torch and defaults in protobuf text.
// The functions below take only signatures that have passed.
void checkFrameworkParts(const Signature& signature, Diagnostics& diagnostics);

// OpList text. An op that no OpDef can hold is reported and left out.
std::string writeOpList(std::span<const Signature> signatures, Diagnostics& diagnostics);

// A `.op` file that declares signatures read from a framework's formats.
std::string writeOpFile(std::span<const Signature> signatures, std::string_view package);

}  // namespace opc::interop

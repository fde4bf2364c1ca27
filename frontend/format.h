// The one layout of the op language.
#pragma once

#include <optional>
#include <string>

#include "diagnostics/diagnostic.h"

namespace opc::syntax {

// The text of the file with the same tokens and comments, in UTF-8 without a byte order mark and with LF line ends.
// Gives nothing if the file has syntax errors, which are reported. Imports are not read.
std::optional<std::string> formatFile(const Sources& sources, FileId id, Diagnostics& diagnostics);

}  // namespace opc::syntax

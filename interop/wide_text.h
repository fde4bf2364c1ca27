// Files that were saved as UTF-16 or UTF-32. Read byte by byte, they would seem to declare nothing.
#pragma once

#include <string>
#include <string_view>

#include "diagnostics/diagnostic.h"

namespace opc::interop {

bool isWide(std::string_view text);

// The ASCII characters of a wide text, which are enough to tell what sort of file it is.
std::string asciiOf(std::string_view text);

// The error for such a file.
Diagnostic wideTextFault(FileId file, std::string_view text);

}  // namespace opc::interop

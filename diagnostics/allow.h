#pragma once

#include <set>
#include <string_view>

#include "diagnostics/lines.h"

namespace opc {

// The codes of a comment `// opc: allow code, code` (or `# ...`) that ends this line or is all of the line above.
std::set<std::string_view> codesAllowedAt(const Lines& lines, uint32_t line);

}  // namespace opc

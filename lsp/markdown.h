// Putting a user's text into Markdown, so that it shows as it was written.
#pragma once

#include <string>
#include <string_view>

namespace opc::lsp {

std::string fenced(std::string_view code, std::string_view language);

// Keeps lists and what is marked as code, but `a*b*c` is a product and `f[T](x)` a call.
std::string escapedProse(std::string_view text);

}  // namespace opc::lsp

#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace opc::lsp {

// The absolute path of a `file:` URI on this machine. Any other, such as that of an untitled buffer, has none.
std::optional<std::filesystem::path> pathOf(std::string_view uri);

}  // namespace opc::lsp

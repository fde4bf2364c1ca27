#pragma once

#include <string_view>

namespace opc {

// A file that the build put into the program; see opc_embed in cmake/Layers.cmake.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

}  // namespace opc

#include "lsp/uri.h"

#include <charconv>
#include <string>

namespace opc::lsp {

std::optional<std::filesystem::path> pathOf(std::string_view uri) {
  const auto take = [&](std::string_view start) {
    const bool found = uri.starts_with(start);
    if (found) uri.remove_prefix(start.size());
    return found;
  };
  if (!take("file:")) return std::nullopt;
  if (take("//")) take("localhost");
  if (!uri.starts_with('/')) return std::nullopt;
  uri = uri.substr(0, uri.find_first_of("?#"));
  std::string path;
  for (size_t at = 0; at < uri.size(); ++at) {
    unsigned char byte = uri[at];
    if (byte == '%') {
      const std::string_view digits = uri.substr(at + 1, 2);
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
      if (end - digits.data() != 2) return std::nullopt;
      at += 2;
    }
    if (byte == 0) return std::nullopt;
    path += static_cast<char>(byte);
  }
  return std::filesystem::path(path).lexically_normal();
}

}  // namespace opc::lsp

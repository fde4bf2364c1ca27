#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace opc {

// Wrong usage, or a missing file or tool: the user's input is not at fault. The command exits with status 2.
struct EnvironmentError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Reads at most `most` bytes. Pipes work too.
std::string readFile(const std::filesystem::path& path, size_t most = std::string::npos);
// Not /dev/stdin, which cannot be opened if it is a socket, as it is under some editors.
std::string readStandardInput(size_t most);

// Replaces the file atomically, creating its folder. A file that holds `text` already is left untouched.
void writeFile(const std::filesystem::path& path, std::string_view text);
// The same for a program or a library.
void writeExecutable(const std::filesystem::path& path, std::string_view bytes);

}  // namespace opc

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

// While one lives, those two call it first, and it may throw to keep the file as it is.
class WriteWatcher {
 public:
  WriteWatcher();
  WriteWatcher(const WriteWatcher&) = delete;
  WriteWatcher& operator=(const WriteWatcher&) = delete;
  virtual ~WriteWatcher();

  virtual void beforeWrite(const std::filesystem::path& path) = 0;

 private:
  WriteWatcher* outer_;
};

}  // namespace opc

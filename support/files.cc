#include "support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace opc {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void fail(std::string_view action, const fs::path& path, int error) {
  throw EnvironmentError(fmt::format("cannot {} {}: {}", action, path.string(), std::strerror(error)));
}

// Returns errno, or 0.
int writeWhole(const fs::path& path, std::string_view text) {
  const File file(std::fopen(path.c_str(), "wbe"));
  const bool written =
      file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() && std::fflush(file.get()) == 0;
  return written ? 0 : errno;
}

}  // namespace

std::string readFile(const fs::path& path, size_t most) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail("read", path, errno);
  std::string text;
  std::error_code noSize;
  if (const auto size = fs::file_size(path, noSize); !noSize) text.reserve(std::min<size_t>(size, most));
  std::array<char, 1 << 16> block;
  while (const size_t got = std::fread(block.data(), 1, std::min(block.size(), most - text.size()), file.get())) {
    text.append(block.data(), got);
  }
  if (std::ferror(file.get()) != 0) fail("read", path, errno);
  return text;
}

void writeFile(const fs::path& path, std::string_view text) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {  // renaming would replace a pipe or a device
    if (const int failure = writeWhole(path, text)) fail("write", path, failure);
    return;
  }
  if (fs::exists(status) && fs::file_size(path, error) == text.size() && readFile(path) == text) return;

  const fs::path target = fs::exists(status) ? fs::canonical(path) : fs::absolute(path);
  fs::create_directories(target.parent_path(), error);
  if (error) fail("create", target.parent_path(), error.value());
  const fs::path draft = target.parent_path() / fmt::format(".{}.{}.tmp", target.filename().string(), getpid());
  int failure = writeWhole(draft, text);
  if (failure == 0 && fs::exists(status)) fs::permissions(draft, status.permissions(), error);
  if (failure == 0 && std::rename(draft.c_str(), target.c_str()) != 0) failure = errno;
  if (failure != 0) {
    fs::remove(draft, error);
    fail("write", path, failure);
  }
}

}  // namespace opc

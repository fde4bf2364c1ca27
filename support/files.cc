#include "support/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>
#include <utility>

#include "support/signals.h"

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

void readInto(std::string& text, std::FILE* file, const fs::path& name, size_t most) {
  std::array<char, 1 << 16> block;
  while (const size_t got = std::fread(block.data(), 1, std::min(block.size(), most - text.size()), file)) {
    text.append(block.data(), got);
  }
  if (std::ferror(file) != 0) fail("read", name, errno);
}

// Returns errno, or 0.
int writeWhole(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
  return 0;
}

// A reader that has seen enough is no failure.
int writeToDevice(const fs::path& path, std::string_view text) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  const int failure = writeWhole(descriptor, text);
  close(descriptor);
  return failure == EPIPE ? 0 : failure;
}

// The next version of a file. Where the file system allows, it has no name until it is whole, so that not even a
// killed process leaves a part behind.
class Draft {
 public:
  Draft(const fs::path& target, mode_t mode)
      : target_(target), name_(target.parent_path() / fmt::format(".opc-{:08x}.tmp", std::random_device()())) {
    if (access(kDescriptors, X_OK) == 0)
      descriptor_ = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor_ >= 0) return;
    descriptor_ = open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    named_ = descriptor_ >= 0;
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (descriptor_ >= 0) close(descriptor_);
    if (named_) unlink(name_.c_str());
  }

  // Negative if errno says why there is none.
  int descriptor() const { return descriptor_; }

  // Returns errno, or 0.
  int publish() {
    const std::string self = kDescriptors + std::to_string(descriptor_);
    named_ = named_ || linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) == 0;
    // Some file systems find out that they are full only as a file is closed.
    if (!named_ || close(std::exchange(descriptor_, -1)) != 0 || std::rename(name_.c_str(), target_.c_str()) != 0)
      return errno;
    named_ = false;
    return 0;
  }

 private:
  static constexpr const char* kDescriptors = "/proc/self/fd/";

  SignalDelay delay_;
  fs::path target_;
  fs::path name_;
  int descriptor_ = -1;
  bool named_ = false;
};

// As far as this user may: root, in a container say, can keep both owner and group, and others perhaps the group.
void keepOwner(const fs::path& original, int descriptor) {
  struct stat status = {};
  if (stat(original.c_str(), &status) != 0) return;
  for (const uid_t owner : {status.st_uid, geteuid()}) {
    if (fchown(descriptor, owner, status.st_gid) == 0) return;
  }
}

WriteWatcher* watcher = nullptr;

void replace(const fs::path& path, std::string_view text, bool executable) {
  if (watcher != nullptr) watcher->beforeWrite(path);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const bool exists = fs::exists(status);
  if (exists && !fs::is_regular_file(status)) {  // renaming would replace a pipe or a device
    if (const int failure = writeToDevice(path, text)) fail("write", path, failure);
    return;
  }
  const fs::perms kept = status.permissions() | (executable ? fs::perms::owner_all : fs::perms::none);
  if (exists && kept == status.permissions() && fs::file_size(path, error) == text.size() && readFile(path) == text)
    return;

  const fs::path target = exists ? fs::canonical(path) : fs::absolute(path);
  fs::create_directories(target.parent_path(), error);
  if (error) fail("create", target.parent_path(), error.value());
  Draft draft(target, executable ? 0777 : 0666);
  if (draft.descriptor() < 0) fail("write", path, errno);
  if (exists) {
    keepOwner(target, draft.descriptor());
    fchmod(draft.descriptor(), static_cast<mode_t>(kept));
  }
  if (const int failure = writeWhole(draft.descriptor(), text)) fail("write", path, failure);
  if (const int failure = draft.publish()) fail("write", path, failure);
}

}  // namespace

std::string readFile(const fs::path& path, size_t most) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail("read", path, errno);
  std::string text;
  std::error_code noSize;
  if (const auto size = fs::file_size(path, noSize); !noSize) text.reserve(std::min<size_t>(size, most));
  readInto(text, file.get(), path, most);
  return text;
}

std::string readStandardInput(size_t most) {
  std::string text;
  readInto(text, stdin, "standard input", most);
  return text;
}

void writeFile(const fs::path& path, std::string_view text) { replace(path, text, false); }

void writeExecutable(const fs::path& path, std::string_view bytes) { replace(path, bytes, true); }

WriteWatcher::WriteWatcher() : outer_(std::exchange(watcher, this)) {}

WriteWatcher::~WriteWatcher() { watcher = outer_; }

}  // namespace opc

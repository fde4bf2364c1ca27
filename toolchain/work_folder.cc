#include "toolchain/work_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/files.h"
#include "toolchain/process.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "opc-work-";
constexpr std::string_view kUnique = "XXXXXX";
// Tells a folder of opc's from one of the user's with a like name. It is made once the folder is locked.
constexpr const char* kMark = ".removed-when-unlocked";

int openFolder(const fs::path& path) { return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC); }

void removeAbandoned(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (!entry->path().filename().native().starts_with(kPrefix)) continue;
    const int folder = openFolder(entry->path());
    if (folder < 0) continue;
    struct stat status = {};
    if (fstat(folder, &status) == 0 && status.st_uid == geteuid() && faccessat(folder, kMark, F_OK, 0) == 0 &&
        flock(folder, LOCK_EX | LOCK_NB) == 0) {
      fs::remove_all(entry->path(), error);
    }
    close(folder);
  }
}

}  // namespace

WorkFolder::WorkFolder() {
  const std::string named = environmentVariable("TMPDIR");
  const fs::path parent = fs::absolute(named.empty() ? "/tmp" : named);
  removeAbandoned(parent);
  std::string name = fmt::format("{}{}", (parent / kPrefix).string(), kUnique);
  if (mkdtemp(name.data()) == nullptr) {
    throw EnvironmentError(fmt::format("cannot create a folder in {}: {}; $TMPDIR chooses the place", parent.string(),
                                       std::strerror(errno)));
  }
  path_ = name;
  lock_ = openFolder(path_);
  if (lock_ >= 0 && flock(lock_, LOCK_EX) == 0) mkdirat(lock_, kMark, S_IRWXU);
}

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  if (lock_ >= 0) close(lock_);
}

}  // namespace opc::toolchain

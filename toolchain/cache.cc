#include "toolchain/cache.h"

#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "diagnostics/text.h"
#include "support/files.h"
#include "toolchain/process.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMostBytes = uintmax_t{256} << 20;
constexpr auto kInUseFor = std::chrono::minutes(10);
constexpr size_t kHashSize = 32;
constexpr std::string_view kTrailer = "\nopc sources\n";

std::string hashOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> tryRead(const fs::path& path) {
  try {
    return readFile(path);
  } catch (const EnvironmentError&) {
    return std::nullopt;
  }
}

fs::path cacheHome() {
  if (fs::path named = environmentVariable("XDG_CACHE_HOME"); named.is_absolute()) return named;
  if (const fs::path home = environmentVariable("HOME"); home.is_absolute()) return home / ".cache";
  if (const passwd* user = getpwuid(geteuid())) return fs::path(user->pw_dir) / ".cache";
  return "~/.cache";
}

// Says why not, or nothing.
std::string makePrivateFolder(const fs::path& folder) {
  if (!folder.is_absolute()) return "there is no home folder";
  std::error_code error;
  fs::create_directories(folder.parent_path(), error);
  if (error) return error.message();
  struct stat status = {};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || stat(folder.c_str(), &status) != 0) {
    return std::strerror(errno);
  }
  if (!S_ISDIR(status.st_mode)) return "it is not a folder";
  if (status.st_uid != geteuid()) return "it belongs to another user";
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return "other users can write to it, so remove it";
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) chmod(folder.c_str(), status.st_mode & S_IRWXU);
  return "";
}

struct Stamp {
  std::string hash;  // changes whenever the file does, also if its size and its time of writing are kept
  std::chrono::system_clock::time_point changed;
};

Stamp stampOf(const fs::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return {hashOf("missing")};
  const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  return {hashOf(fmt::format("{} {} {} {}", status.st_dev, status.st_ino, status.st_size, changed.count())),
          std::chrono::system_clock::time_point(std::chrono::floor<std::chrono::system_clock::duration>(changed))};
}

// Each source is its stamp, the hash of its text, its path and a zero byte. The stamp saves reading it.
bool sourcesAreUnchanged(std::string_view list) {
  while (!list.empty()) {
    const std::string_view source = list.substr(0, list.find('\0'));
    if (source.size() <= 2 * kHashSize) return false;
    const fs::path path = source.substr(2 * kHashSize);
    if (!source.starts_with(stampOf(path).hash)) {
      std::error_code ignored;
      const auto text = fs::is_regular_file(path, ignored) ? tryRead(path) : std::nullopt;
      if (!text || !source.substr(kHashSize).starts_with(hashOf(*text))) return false;
    }
    list.remove_prefix(std::min(source.size() + 1, list.size()));
  }
  return true;
}

}  // namespace

CacheKey& CacheKey::add(std::string_view part) {
  text_ = hashOf(text_ + hashOf(part));
  return *this;
}

Cache::Cache() : folder_(cacheHome() / "opc" / "kernels"), obstacle_(makePrivateFolder(folder_)) {}

std::optional<std::string> Cache::load(const CacheKey& key) const {
  std::error_code ignored;
  if (!obstacle_.empty() || !fs::is_regular_file(pathOf(key), ignored)) return std::nullopt;
  fs::last_write_time(pathOf(key), fs::file_time_type::clock::now(), ignored);
  std::optional<std::string> entry = tryRead(pathOf(key));
  if (!entry || entry->size() < kHashSize) return std::nullopt;
  const std::string_view hashed = std::string_view(*entry).substr(0, entry->size() - kHashSize);
  const size_t trailer = hashed.rfind(kTrailer);
  if (!entry->ends_with(CacheKey(key).add(hashed).text()) || trailer == std::string_view::npos ||
      !sourcesAreUnchanged(hashed.substr(trailer + kTrailer.size()))) {
    return std::nullopt;
  }
  entry->resize(trailer);
  return entry;
}

bool Cache::store(const CacheKey& key, std::string bytes, std::span<const fs::path> sources,
                  std::span<const fs::path> missing) {
  std::error_code ignored;
  const std::string unknown(kHashSize, '?');
  bytes += kTrailer;
  for (const fs::path& source : sources) {
    const std::optional<std::string> text = tryRead(source);
    const Stamp stamp = stampOf(source);
    // The compiler may have read an earlier version.
    const bool inDoubt = !text || (made_ < stamp.changed && stamp.changed <= std::chrono::system_clock::now());
    bytes += (inDoubt ? unknown + unknown : stamp.hash + hashOf(*text)) + source.string() + '\0';
  }
  for (const fs::path& path : missing) bytes += stampOf("").hash + unknown + path.string() + '\0';
  try {
    if (!obstacle_.empty()) throw EnvironmentError(obstacle_);
    if (const auto status = fs::symlink_status(pathOf(key), ignored);
        fs::exists(status) && !fs::is_regular_file(status))
      fs::remove_all(pathOf(key), ignored);
    if (!std::exchange(trimmed_, true)) trim();
    writeExecutable(pathOf(key), bytes + CacheKey(key).add(bytes).text());
    return true;
  } catch (const std::runtime_error& error) {
    if (!std::exchange(complained_, true)) {
      const std::string reason = fmt::format("going on without the cache in {}: {}; $XDG_CACHE_HOME chooses the place",
                                             folder_.string(), error.what());
      std::fputs(renderComplaint(reason).c_str(), stderr);
    }
    return false;
  }
}

void Cache::trim() const {
  const auto now = fs::file_time_type::clock::now();
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  uintmax_t total = 0;
  std::error_code error;  // another run may remove anything at any time
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, error)) {
    const auto used = entry.last_write_time(error);
    if (error) continue;
    if (const uintmax_t size = entry.file_size(error); !error) {
      entries.emplace_back(used, size, entry.path());
      total += size;
    }
  }
  std::ranges::sort(entries);
  for (const auto& [used, size, path] : entries) {
    if (total <= kMostBytes || now - used < kInUseFor) break;
    fs::remove(path, error);
    total -= size;
  }
}

}  // namespace opc::toolchain

#include "driver/cache.h"

#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <tuple>
#include <vector>

#include "driver/process.h"
#include "support/files.h"

namespace opc::driver {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMostBytes = uintmax_t{256} << 20;
constexpr auto kInUseFor = std::chrono::minutes(10);
constexpr auto kAbandonedAfter = std::chrono::hours(6);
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
  throw EnvironmentError("there is no home folder for the cache of kernels: set $XDG_CACHE_HOME");
}

// Each source is its hash, its path and a zero byte.
bool sourcesAreUnchanged(std::string_view list) {
  while (!list.empty()) {
    const std::string_view source = list.substr(0, list.find('\0'));
    const auto text = source.size() > kHashSize ? tryRead(source.substr(kHashSize)) : std::nullopt;
    if (!text || !source.starts_with(hashOf(*text))) return false;
    list.remove_prefix(std::min(source.size() + 1, list.size()));
  }
  return true;
}

}  // namespace

CacheKey& CacheKey::add(std::string_view part) {
  text_ = hashOf(text_ + hashOf(part));
  return *this;
}

Cache::Cache() : folder_(cacheHome() / "opc" / "kernels") {
  const auto refuse = [&](std::string_view why) {
    throw EnvironmentError(
        fmt::format("cannot keep kernels in {}: {}; $XDG_CACHE_HOME chooses the place", folder_.string(), why));
  };
  std::error_code error;
  fs::create_directories(folder_.parent_path(), error);
  if (error) refuse(error.message());
  struct stat status = {};
  if ((mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) || stat(folder_.c_str(), &status) != 0) {
    refuse(std::strerror(errno));
  }
  if (!S_ISDIR(status.st_mode)) refuse("it is not a folder");
  if (status.st_uid != geteuid()) refuse("it belongs to another user");
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) refuse("other users can write to it, so remove it");
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) chmod(folder_.c_str(), status.st_mode & S_IRWXU);
}

bool Cache::holds(const CacheKey& key) const {
  std::error_code ignored;
  fs::last_write_time(pathOf(key), fs::file_time_type::clock::now(), ignored);
  const auto entry = tryRead(pathOf(key));
  if (!entry || entry->size() < kHashSize || access(pathOf(key).c_str(), X_OK) != 0) return false;
  const std::string_view hashed = std::string_view(*entry).substr(0, entry->size() - kHashSize);
  const size_t trailer = hashed.rfind(kTrailer);
  return entry->ends_with(CacheKey(key).add(hashed).text()) && trailer != std::string_view::npos &&
         sourcesAreUnchanged(hashed.substr(trailer + kTrailer.size()));
}

void Cache::store(const CacheKey& key, const fs::path& file, std::span<const fs::path> sources) const {
  std::string entry = readFile(file);
  entry += kTrailer;
  for (const fs::path& source : sources) entry += hashOf(readFile(source)) + fs::absolute(source).string() + '\0';
  writeFile(file, entry + CacheKey(key).add(entry).text());
  std::error_code error;
  fs::permissions(file, fs::perms::owner_all, error);
  if (!error) fs::rename(file, pathOf(key), error);
  if (error) throw EnvironmentError(fmt::format("cannot write {}: {}", pathOf(key).string(), error.message()));
}

void Cache::trim() const {
  const auto now = fs::file_time_type::clock::now();
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  uintmax_t total = 0;
  std::error_code error;  // another run may remove anything at any time
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, error)) {
    const auto used = entry.last_write_time(error);
    if (error) continue;
    if (entry.path().filename().string().starts_with(TemporaryFolder::kPrefix)) {
      if (now - used > kAbandonedAfter) fs::remove_all(entry.path(), error);
    } else if (const uintmax_t size = entry.file_size(error); !error) {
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

}  // namespace opc::driver

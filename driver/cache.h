// Compiled kernels that are kept between runs, in $XDG_CACHE_HOME/opc/kernels.
//
// An entry is one file, an object or a program, and appears by an atomic rename. A trailer, which linkers and loaders
// ignore, holds its hash and those of the user's files that went into it. So there is nothing to lock.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace opc::driver {

class CacheKey {
 public:
  CacheKey& add(std::string_view part);
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

class Cache {
 public:
  // Throws EnvironmentError unless the folder can be made private to the user.
  Cache();

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path pathOf(const CacheKey& key) const { return folder_ / key.text(); }

  // Whether the entry is there, whole and up to date. It then stays for some minutes at least.
  bool holds(const CacheKey& key) const;
  // Moves in a file from a TemporaryFolder in folder(). The entry is stale once one of `sources` changes.
  void store(const CacheKey& key, const std::filesystem::path& file,
             std::span<const std::filesystem::path> sources = {}) const;
  // Removes the entries that were used longest ago while there are too many bytes, and what killed runs left.
  void trim() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace opc::driver

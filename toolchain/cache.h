// Compiled kernels that are kept between runs, in $XDG_CACHE_HOME/opc/kernels.
//
// An entry is one file, an object or a program, and appears by an atomic rename. A trailer, which linkers and loaders
// ignore, holds its hash and those of the other files that went into it. So there is nothing to lock.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace opc::toolchain {

class CacheKey {
 public:
  CacheKey& add(std::string_view part);
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// If its folder cannot be made private to the user, it holds nothing. It never fails: if an entry cannot be stored, it
// says why on standard error, once.
class Cache {
 public:
  Cache();

  std::filesystem::path pathOf(const CacheKey& key) const { return folder_ / key.text(); }

  // What was stored, if the entry is there, whole and up to date. It then stays for some minutes at least.
  std::optional<std::string> load(const CacheKey& key) const;
  // The entry is stale once one of `sources` changes, or at once if one has since this object was made. It is also
  // stale once one of `missing` appears. A relative path is sought from the folder of the command that loads it.
  bool store(const CacheKey& key, std::string bytes, std::span<const std::filesystem::path> sources = {},
             std::span<const std::filesystem::path> missing = {});

 private:
  // Removes the entries that were used longest ago while there are too many bytes.
  void trim() const;

  std::chrono::system_clock::time_point made_ = std::chrono::system_clock::now();
  std::filesystem::path folder_;
  std::string obstacle_;  // why the folder cannot be used
  bool complained_ = false;
  bool trimmed_ = false;
};

}  // namespace opc::toolchain

// Compiles and links a library's units in a work folder, taking what it can from the cache.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "toolchain/cache.h"
#include "toolchain/toolchain.h"
#include "toolchain/work_folder.h"

namespace opc::toolchain {

struct Compilation {
  bindings::Unit unit;
  Command flags;
};

// Whose time counts most, when the ops of a module are divided among runs of the compiler.
enum class Favoured : uint8_t { ThisBuild, Rebuilds };

struct Objects {
  std::vector<std::filesystem::path> files;
  // What the flags name, and what the compiler listed as read that is not opc's.
  std::vector<std::filesystem::path> usersFiles;
};

struct LinkedProgram {
  std::filesystem::path file;
  std::vector<std::filesystem::path> sources;  // what went into it from outside, the system's libraries too
};

// The functions throw EnvironmentError if a tool is missing or fails.
class Workshop {
 public:
  explicit Workshop(const Target& target);

  Cache& cache() { return cache_; }
  const Toolchain& toolchain() const { return toolchain_; }
  // The start of every key: opc's version, the compiler and its flags.
  CacheKey key() const { return key_; }
  // It is made when first asked for.
  const std::filesystem::path& folder();

  // `generated` has been written to the folder `sources`. An object that mentions that folder, as debug information
  // does, is reused only by builds that name the same `place`.
  // Each unit, or group of its parts, is cached by the code that the compiler sees of it; hand-written kernels are not.
  Objects compile(std::span<const Compilation> compilations, const std::filesystem::path& sources,
                  std::span<const SourceText> generated, std::string_view place,
                  Favoured favoured = Favoured::ThisBuild);
  // Gives a library in folder(). Its run path has only the folders that a flag asks for.
  std::filesystem::path link(std::span<const std::filesystem::path> objects, const std::filesystem::path& name,
                             const Command& flags);
  // Gives a program in folder(), for this machine alone.
  LinkedProgram linkProgram(const Objects& objects, Command flags);

 private:
  std::filesystem::path runLinker(std::span<const std::filesystem::path> objects, const std::filesystem::path& name,
                                  const Command& flags);

  Toolchain toolchain_;
  CacheKey key_;
  Cache cache_;
  std::optional<WorkFolder> folder_;
  size_t objectCount_ = 0;
};

}  // namespace opc::toolchain

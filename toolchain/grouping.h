// Chooses the parts of a source that one compiler takes together. Each run of a compiler repeats some work: it reads
// the runtime and instantiates its templates, which takes about as long as a small op.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace opc::toolchain {

struct Part {
  std::string name;
  size_t bytes;
};

// The names in each group. A group has one part, or at most `mostBytes`. The groups depend on nothing but these
// arguments, and a part that comes, goes or grows leaves all groups alone but its own.
std::vector<std::vector<std::string>> groupParts(std::span<const Part> parts, size_t mostBytes);

}  // namespace opc::toolchain

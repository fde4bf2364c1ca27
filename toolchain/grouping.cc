#include "toolchain/grouping.h"

#include <algorithm>
#include <utility>

#include "toolchain/cache.h"

namespace opc::toolchain {
namespace {

using Placed = std::pair<uint64_t, const Part*>;  // by the hash of its name

// The hashes agree above `bit`, and are sorted. Parts that are too much for a group are halved by that bit.
void divide(std::span<const Placed> parts, uint64_t bit, size_t mostBytes,
            std::vector<std::vector<std::string>>& groups) {
  if (parts.empty()) return;
  size_t bytes = 0;
  for (const auto& [hash, part] : parts) bytes += part->bytes;
  if (parts.size() == 1 || bytes <= mostBytes || bit == 0) {
    groups.emplace_back();
    for (const auto& [hash, part] : parts) groups.back().push_back(part->name);
    return;
  }
  const auto middle = std::ranges::partition_point(parts, [&](const Placed& each) { return (each.first & bit) == 0; });
  divide({parts.begin(), middle}, bit >> 1, mostBytes, groups);
  divide({middle, parts.end()}, bit >> 1, mostBytes, groups);
}

}  // namespace

std::vector<std::vector<std::string>> groupParts(std::span<const Part> parts, size_t mostBytes) {
  std::vector<Placed> placed;
  placed.reserve(parts.size());
  for (const Part& part : parts)
    placed.emplace_back(std::stoull(CacheKey().add(part.name).text().substr(0, 16), nullptr, 16), &part);
  std::ranges::sort(placed);
  std::vector<std::vector<std::string>> groups;
  divide(placed, uint64_t{1} << 63, mostBytes, groups);
  return groups;
}

}  // namespace opc::toolchain

#include "runtime/cuda/shape.h"

#include <algorithm>
#include <cmath>

namespace opc::rt::cuda {
namespace {

// Sizes are doubles here, which cannot overflow.
constexpr double kMostBlocks = 0x7fffffff;
constexpr double kThreadsPerProcessor = 2048;
constexpr int kLogWarp = 5;
constexpr int kLogBlock = 8;
constexpr int kLogRowBlock = 9;
constexpr int kLogSweepBlock = 10;
static_assert(1 << kLogSweepBlock == device::Teams::kMostForSweeps);
static_assert(1 << kLogBlock == device::Teams::kMostThreads && 1 << kLogRowBlock == device::Teams::kMostForRows);
// Two threads fill a sector with each access, and sixteen steps pay for a thread's part in a join.
constexpr int kLogSmallestTeam = 1;
constexpr double kStepsPerThread = 16;
// With this many threads for each that the GPU holds, a thread may as well take more steps and start only once.
constexpr double kMostWaves = 8;

int logAtLeast(double count) { return count <= 1 ? 0 : static_cast<int>(std::ceil(std::log2(count))); }
double twoTo(int64_t log) { return std::ldexp(1.0, static_cast<int>(log)); }

Shape inBlocks(device::Teams teams, int logThreads) {
  logThreads = std::min(logThreads, logAtLeast(static_cast<double>(teams.points)) + static_cast<int>(teams.logSize));
  logThreads = std::max({logThreads, kLogWarp, static_cast<int>(teams.logSize + teams.logStride)});
  const double groups = std::ceil(static_cast<double>(teams.points) / twoTo(logThreads - teams.logSize));
  return {teams, static_cast<unsigned>(std::min(groups * static_cast<double>(teams.parts), kMostBlocks)),
          1U << logThreads};
}

// They must be at least half full. If they are too few for the GPU, a long reduction does better split among teams.
Shape inTiles(const std::vector<int64_t>& extents, int processors) {
  constexpr int64_t kLongReduction = 1024;
  const size_t rows = extents.size() - 3;
  double tiles = 1;
  for (size_t d = 0; d < rows + 2; ++d)
    tiles *= std::ceil(static_cast<double>(extents[d]) / (d < rows ? 1 : device::Tile::kSide));
  const bool areFull =
      2 * std::min(extents[rows], extents[rows + 1]) >= device::Tile::kSide && extents.back() >= device::Tile::kDepth;
  Shape shape{{}, 0, device::Teams::kMostThreads};
  shape.teams.points = static_cast<int64_t>(std::min(tiles, 0x1p62));
  if (areFull && (2 * tiles >= processors || extents.back() < kLongReduction))
    shape.blocks = static_cast<unsigned>(std::min(tiles, kMostBlocks));
  return shape;
}

}  // namespace

Shape shapeOf(const Kernel& kernel, bool interleaved, double largestTensor, int processors) {
  if (kernel.dealing == Dealing::Tiles) return inTiles(kernel.outer, processors);
  const double capacity = processors * kThreadsPerProcessor;
  double points = 1;
  for (const int64_t extent : kernel.outer) points *= static_cast<double>(extent);
  device::Teams teams{};
  teams.parts = 1;
  teams.points = static_cast<int64_t>(std::min(points, 0x1p62));
  if (points == 0) return {teams, 0, 0};

  double steps = 1;
  for (const int64_t& extent : kernel.nest) {
    const double lanes = &extent == &kernel.nest.back() ? kernel.lanes : 1;
    // A loop of unknown length is taken to be long enough for all idle threads, but to walk no tensor twice.
    const double guess = std::clamp(capacity / points / steps, 8.0, std::max(largestTensor / lanes, twoTo(kLogBlock)));
    steps *= extent == Kernel::kUnknown ? guess : std::ceil(static_cast<double>(extent) / lanes);
  }
  if (kernel.dealing == Dealing::Grid) {
    const int logThreads = std::clamp(logAtLeast(steps), kLogWarp, kLogBlock);
    const double threads = std::ceil(steps / std::ceil(std::max(steps, 1.0) / (kMostWaves * capacity)));
    return {teams, static_cast<unsigned>(std::ceil(threads / twoTo(logThreads))), 1U << logThreads};
  }
  if (kernel.dealing == Dealing::Sweeps) {
    teams.logSize = kLogSweepBlock;
    if (interleaved || points < processors) return {teams, 0, 0};
    return inBlocks(teams, 0);
  }
  if (kernel.dealing == Dealing::Chains) {
    teams.logSize = std::min(logAtLeast(steps), kLogBlock);
    return inBlocks(teams, teams.logSize > kLogWarp ? 0 : kLogBlock);
  }

  const bool holds = kernel.dealing == Dealing::Rows;
  if (interleaved) teams.logStride = std::min(logAtLeast(points), kLogWarp);
  const int largest = interleaved ? kLogBlock - static_cast<int>(teams.logStride) : holds ? kLogRowBlock : kLogBlock;
  const int useful = std::min(logAtLeast(steps), largest);
  int logSize = interleaved ? 0 : std::max(kLogSmallestTeam, holds ? 0 : logAtLeast(steps / kStepsPerThread));
  logSize = std::min(std::max(logSize, logAtLeast(capacity / points)), useful);
  if (holds) logSize = std::max(logSize, logAtLeast(steps / kernel.slots));
  if (logSize > largest) return {teams, 0, 0};
  teams.logSize = logSize;
  if (kernel.splits && logSize + teams.logStride == kLogBlock) {
    teams.parts = static_cast<int64_t>(std::max(1.0, std::min(capacity / points, steps / 2) / twoTo(logSize)));
  }
  return inBlocks(teams, kLogBlock);
}

// Smaller blocks are chosen only where one is enough, or where each is the team of a chain.
Shape inFullBlocks(Shape shape, Dealing dealing) {
  if (shape.threads >= 1U << kLogBlock) return shape;
  if (dealing == Dealing::Chains && shape.teams.logSize > kLogWarp) shape.teams.logSize = kLogBlock;
  shape.threads = 1U << kLogBlock;
  return shape;
}

Shape shapeOfMerge(const Shape& split) {
  device::Teams teams = split.teams;
  teams.merged = teams.parts;
  teams.parts = 1;
  teams.logSize = std::min<int64_t>(teams.logSize, logAtLeast(static_cast<double>(teams.merged)));
  return inBlocks(teams, kLogBlock);
}

}  // namespace opc::rt::cuda

// Which threads work on which point of a launch's outer loops, and how they join their reductions.
#ifndef OPC_RUNTIME_CUDA_DEVICE_TEAM_CUH
#define OPC_RUNTIME_CUDA_DEVICE_TEAM_CUH

#include "runtime/cuda/device/arguments.cuh"

namespace opc::device {

// All threads of a launch that has no outer loops and joins nothing.
class WholeGrid {
 public:
  OPC_DEVICE explicit WholeGrid(const Header& header, Block block = {}) : teams_(header.teams), block_(block) {}

  OPC_DEVICE int64_t member() const { return int64_t{block_.number} * blockDim.x + threadIdx.x; }
  OPC_DEVICE int64_t members() const { return int64_t{block_.count} * blockDim.x; }
  OPC_DEVICE bool leads() const { return member() == 0; }
  OPC_DEVICE bool takesSteps() const { return true; }
  OPC_DEVICE bool isPacked() const { return teams_.packed != 0; }

 private:
  const Teams& teams_;
  Block block_;
};

template <int Count>
struct Words {
  uint32_t of[Count];
};

// All teams of a block go through their points in step, so that they may meet at barriers. One that has run out of
// points repeats the last, but takes no steps and never leads.
// With `OwnPace` they may part ways within a point; a team is then at most a warp, or else the whole block.
template <int Loops, bool OwnPace = false>
class Team {
 public:
  OPC_DEVICE Team(const Header& header, const Numbers<Loops>& extents, Block block = {})
      : teams_(header.teams),
        block_(block),
        extents_(extents),
        logSize_(static_cast<int>(teams_.logSize)),
        logStride_(static_cast<int>(teams_.logStride)),
        parts_(static_cast<uint32_t>(teams_.parts)),
        inBlock_(threadIdx.x >> logStride_ & (size() - 1)) {
    points_ = Loops > 0 ? extents[0] : 1;
#pragma unroll
    for (int d = 1; d < Loops; ++d) points_ = timesExtent(points_, extents[d]);
    blockStart_ = int64_t{parts_ == 1 ? block_.number : block_.number / parts_} * teamsInBlock();
  }

  // Moves to the next point, if any team of the block has one.
  OPC_DEVICE bool next() {
    if (blockStart_ >= points_) return false;
    active_ = blockStart_ + placeInBlock() < points_;
    point_ = active_ ? blockStart_ + placeInBlock() : points_ - 1;
    blockStart_ += int64_t{parts_ == 1 ? block_.count : 0x7fffffff} * teamsInBlock();
    int64_t rest = point_;
#pragma unroll
    for (int d = Loops - 1; d >= 0; --d) counters_.of[d] = d > 0 ? takeDigit(rest, extents_[d]) : rest;
    return true;
  }

  // Lets a team that has no points left take steps again, for what it leaves at its end.
  OPC_DEVICE void wake() { active_ = true; }

  OPC_DEVICE int64_t operator[](int loop) const { return counters_[loop]; }
  // A number that orders the iterations of all points, given one for those of this point.
  OPC_DEVICE uint64_t iteration(int64_t own) const {
    return (static_cast<uint64_t>(point_) << 32) + (own < 0xffffffff ? own : 0xffffffff);
  }
  OPC_DEVICE int64_t number() const { return int64_t{block_.number} * teamsInBlock() + placeInBlock(); }
  OPC_DEVICE int64_t member() const { return (int64_t{part()} << logSize_) + inBlock_; }
  OPC_DEVICE int64_t members() const { return int64_t{parts_} << logSize_; }
  OPC_DEVICE bool isActive() const { return active_; }
  OPC_DEVICE bool leads() const { return active_ && member() == 0; }
  OPC_DEVICE bool takesSteps() const { return active_ && teams_.merged == 0; }
  OPC_DEVICE bool isPacked() const { return teams_.packed != 0; }
  // Whether what it joins is only a part of the point's, which the next launch merges.
  OPC_DEVICE bool isPartial() const { return parts_ > 1; }

  // Waits for the team's writes, and tells whether any member passes true.
  OPC_DEVICE bool meet(bool raised = false) const {
    static_assert(OwnPace);
    if (size() > 32) return __syncthreads_or(raised) != 0;
    __syncwarp(mask());
    return __any_sync(mask(), raised) != 0;
  }

  // Gives every member the result of all.
  template <class Accumulator>
  OPC_DEVICE void join(Accumulator& accumulator) const {
    accumulator.close();
    accumulator.state = merged<Accumulator>(accumulator.state);
  }

  // The same in a launch that may be split. Each accumulator has its own `slot`.
  template <class Accumulator>
  OPC_DEVICE void joinParts(Accumulator& accumulator, int slot) const {
    using State = typename Accumulator::State;
    using Stored = Words<sizeof(State) / 4>;
    static_assert(sizeof(State) <= Teams::kStateBytes);
    const int64_t parts = parts_ > 1 ? parts_ : teams_.merged;
    const auto partial = [&](int64_t part) {
      return reinterpret_cast<Stored*>(teams_.partials + slot * teams_.points * parts * Teams::kStateBytes) +
             (logStride_ > 0 ? part * teams_.points + point_ : point_ * parts + part);
    };
    accumulator.close();
    for (int64_t i = inBlock_; i < teams_.merged; i += size()) {
      accumulator.state = Accumulator::merge(accumulator.state, asType<State>(*partial(i)));
    }
    accumulator.state = merged<Accumulator>(accumulator.state);
    if (parts_ > 1 && active_ && inBlock_ == 0) *partial(part()) = asType<Stored>(accumulator.state);
  }

 private:
  OPC_DEVICE int size() const { return 1 << logSize_; }
  OPC_DEVICE int stride() const { return 1 << logStride_; }
  OPC_DEVICE int span() const { return size() << logStride_; }  // the threads of teams that take turns
  OPC_DEVICE uint32_t part() const { return parts_ == 1 ? 0 : block_.number % parts_; }
  OPC_DEVICE int teamsInBlock() const { return blockDim.x >> logSize_; }
  OPC_DEVICE int placeInBlock() const {
    return (threadIdx.x >> logSize_ >> logStride_ << logStride_) + (threadIdx.x & (stride() - 1));
  }
  OPC_DEVICE uint32_t mask() const {
    return !OwnPace || size() >= 32 ? ~0U : ((1U << size()) - 1) << (threadIdx.x & (32 - size()));
  }

  // Among members that are fewer than `reach` threads apart.
  template <class Accumulator, class State>
  OPC_DEVICE State mergedInWarp(State state, int reach) const {
    const auto exchange = [&](int distance) {
      auto words = asType<Words<sizeof(State) / 4>>(state);
#pragma unroll
      for (uint32_t& word : words.of) word = __shfl_xor_sync(mask(), word, distance);
      state = Accumulator::merge(state, asType<State>(words));
    };
#pragma unroll 1
    for (int distance = stride(); distance < reach && distance < 32; distance *= 2) exchange(distance);
    return state;
  }

  template <int Count>
  OPC_DEVICE static Words<Count>* sharedWords() {
    __shared__ Words<Count> words[Teams::kMostThreads];
    return words;
  }

  // Each warp leaves its result for each of its teams in shared memory, and then every warp merges them all.
  template <class Accumulator, class State>
  OPC_DEVICE State merged(State state) const {
    state = mergedInWarp<Accumulator>(state, span());
    if (span() <= 32) return state;
    auto* const shared = sharedWords<sizeof(State) / 4>();
    const int lane = threadIdx.x % 32;
    const int warps = span() / 32;
    const int firstWarp = threadIdx.x / 32 & -warps;
    __syncthreads();
    if (lane < stride()) shared[(threadIdx.x / 32 << logStride_) + lane] = asType<Words<sizeof(State) / 4>>(state);
    __syncthreads();
    // The results of a span's warps lie as its threads do: the teams' alternate.
    const int results = warps << logStride_;
    const auto* const own = shared + (firstWarp << logStride_);
    state = asType<State>(own[lane & (results - 1)]);
#pragma unroll 1
    for (int next = lane + 32; next < results; next += 32) state = Accumulator::merge(state, asType<State>(own[next]));
    return mergedInWarp<Accumulator>(state, results);
  }

  const Teams& teams_;
  Block block_;
  Numbers<Loops> extents_;
  int logSize_;
  int logStride_;
  uint32_t parts_;
  int inBlock_;  // its number among the team's threads in this block
  int64_t points_;
  int64_t blockStart_;
  int64_t point_ = 0;
  bool active_ = false;
  Numbers<Loops> counters_;
};

}  // namespace opc::device

#endif

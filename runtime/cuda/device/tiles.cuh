// A reduction over two sets of rows, as in a product of matrices. A block computes a tile of results. It goes along the
// reduction in slices, and keeps each slice of its rows and of its columns in shared memory, where many results use it.
#ifndef OPC_RUNTIME_CUDA_DEVICE_TILES_CUH
#define OPC_RUNTIME_CUDA_DEVICE_TILES_CUH

#include "runtime/cuda/device/arguments.cuh"

namespace opc::device {

// A slice of one operand, by step and by row or column. The padding spreads a column over the banks.
template <class T>
struct alignas(16) Slice {
  T of[Tile::kDepth][Tile::kSide + 4];
};

// An element of a slice that a thread is to fill. Past the end of a loop it repeats the last iteration.
struct Cell {
  int depth;
  int place;
  int64_t step;   // the counter of the reduction
  int64_t index;  // and that of the rows or the columns
};

// The last three extents are those of the rows, the columns and the reduction.
template <int Loops>
class Tiles {
 public:
  static constexpr int kRows = Loops - 3;
  static constexpr int kColumns = Loops - 2;

  OPC_DEVICE Tiles(const Header& header, const Numbers<Loops>& extents, Block block = {})
      : teams_(header.teams), extents_(extents), blocks_(block.count), next_(block.number) {}

  OPC_DEVICE bool next() {
    if (next_ >= teams_.points) return false;
    int64_t rest = next_;
    next_ += blocks_;
#pragma unroll
    for (int d = kColumns; d >= 0; --d) {
      const int side = d < kRows ? 1 : Tile::kSide;
      starts_.of[d] = takeDigit(rest, (extents_[d] + side - 1) / side) * side;
    }
    return true;
  }

  OPC_DEVICE int64_t operator[](int loop) const { return starts_[loop]; }
  OPC_DEVICE int64_t length() const { return extents_[Loops - 1]; }
  OPC_DEVICE int depthFrom(int64_t start) const {
    return length() - start < Tile::kDepth ? static_cast<int>(length() - start) : Tile::kDepth;
  }

  // Neighbouring threads go along the reduction if the host has set that side's bit of `packed`.
  template <int Side>
  OPC_DEVICE Cell cell(int64_t start, int number) const {
    const int flat = threadIdx.x + number * Teams::kMostThreads;
    const bool alongSteps = (teams_.packed >> (Side - kRows) & 1) != 0;
    const int depth = alongSteps ? flat % Tile::kDepth : flat / Tile::kSide;
    const int place = alongSteps ? flat / Tile::kDepth : flat % Tile::kSide;
    return {depth, place, plain::extreme<false>(start + depth, length() - 1),
            plain::extreme<false>(starts_[Side] + place, extents_[Side] - 1)};
  }

  // Of the thread's own results.
  OPC_DEVICE int row(int own) const { return threadIdx.x / (Tile::kSide / Tile::kOwn) * Tile::kOwn + own; }
  OPC_DEVICE int column(int own) const { return threadIdx.x % (Tile::kSide / Tile::kOwn) * Tile::kOwn + own; }
  OPC_DEVICE bool has(int ownRow, int ownColumn) const {
    return starts_[kRows] + row(ownRow) < extents_[kRows] && starts_[kColumns] + column(ownColumn) < extents_[kColumns];
  }

 private:
  const Teams& teams_;
  const Numbers<Loops>& extents_;
  uint32_t blocks_;
  int64_t next_;
  Numbers<Loops - 1> starts_;
};

template <class Accumulator>
OPC_DEVICE void settleAll(Accumulator (&accumulators)[Tile::kOwn][Tile::kOwn]) {
#pragma unroll
  for (int own = 0; own < Tile::kOwn * Tile::kOwn; ++own) accumulators[own / Tile::kOwn][own % Tile::kOwn].settle();
}

}  // namespace opc::device

#endif

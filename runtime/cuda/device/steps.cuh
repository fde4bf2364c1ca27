// The steps in which a team goes through a nest of loops. In each, a thread has N lanes of the innermost loop.
// With `Whole`, the host has seen that all steps have all their lanes, that rows are dense and aligned, that the batch
// has at most two dimensions, and that counters fit an int. A kernel then has no tests for the other cases.
#ifndef OPC_RUNTIME_CUDA_DEVICE_STEPS_CUH
#define OPC_RUNTIME_CUDA_DEVICE_STEPS_CUH

#include "runtime/cuda/device/arguments.cuh"

namespace opc::device {

// N elements in registers, as they would lie in memory.
template <class T, int N>
class Pack {
 public:
  static constexpr int kBytes = N * sizeof(T);
  static constexpr int kAccessBytes = kBytes < 16 ? kBytes : 16;

  OPC_DEVICE Scalar<T> operator[](int lane) const {
    if constexpr (sizeof(T) < 4) {
      const auto bits = static_cast<BitsOf<T>>(words_[lane * sizeof(T) / 4] >> (lane * sizeof(T) % 4 * 8));
      return bitcast<T>(scalar(bits));
    } else {
      Element element;
#pragma unroll
      for (int i = 0; i < kElementWords; ++i) element.words[i] = words_[lane * kElementWords + i];
      return asType<T>(element);
    }
  }

  // A lane of under four bytes can be set only once.
  OPC_DEVICE void set(int lane, T value) {
    if constexpr (sizeof(T) < 4) {
      words_[lane * sizeof(T) / 4] |= uint32_t{asType<BitsOf<T>>(value)} << (lane * sizeof(T) % 4 * 8);
    } else {
      const auto element = asType<Element>(value);
#pragma unroll
      for (int i = 0; i < kElementWords; ++i) words_[lane * kElementWords + i] = element.words[i];
    }
  }

  OPC_DEVICE void add(int lane, T value) { set(lane, (*this)[lane] + value); }

  // These two need an address that is a multiple of kAccessBytes.
  template <bool ReadOnly>
  OPC_DEVICE void loadFrom(const T* address) {
    if constexpr (kBytes < 4) {
      words_[0] = *reinterpret_cast<const Either<kBytes == 1, uint8_t, uint16_t>*>(address);
    } else {
#pragma unroll
      for (int i = 0; i < kWords; i += kAccessWords) {
        const auto* const from = reinterpret_cast<const Vector*>(address) + i / kAccessWords;
        const auto access = asType<Access>(ReadOnly ? __ldg(from) : *from);
#pragma unroll
        for (int k = 0; k < kAccessWords; ++k) words_[i + k] = access.words[k];
      }
    }
  }

  OPC_DEVICE void storeTo(T* address) const {
    if constexpr (kBytes < 4) {
      *reinterpret_cast<Either<kBytes == 1, uint8_t, uint16_t>*>(address) = words_[0];
    } else {
#pragma unroll
      for (int i = 0; i < kWords; i += kAccessWords) {
        Access access;
#pragma unroll
        for (int k = 0; k < kAccessWords; ++k) access.words[k] = words_[i + k];
        reinterpret_cast<Access*>(address)[i / kAccessWords] = access;
      }
    }
  }

 private:
  static constexpr int kWords = (kBytes + 3) / 4;
  static constexpr int kElementWords = (sizeof(T) + 3) / 4;
  static constexpr int kAccessWords = (kAccessBytes + 3) / 4;
  struct Element {
    uint32_t words[kElementWords];
  };
  struct alignas(4 * kAccessWords) Access {
    uint32_t words[kAccessWords];
  };
  using Vector = Either<kAccessWords == 4, uint4, Either<kAccessWords == 2, uint2, uint32_t>>;

  uint32_t words_[kWords] = {};
};

// The dimension of a view along which lanes move, from the subscript that it is given. Unless `Shifted`, that is 0, so
// the host knows how the address is aligned.
template <int Dimension, bool Shifted = false>
struct Along {};

// The lanes of one step.
template <int N, int Loops, bool Whole, class Count>
struct Lanes {
  Numbers<Loops - 1> outer;  // the counters of the other loops
  int64_t rowStart;          // how many iterations come before this row of the innermost loop
  Count first;
  Count spacing;
  int count;

  OPC_DEVICE bool has(int lane) const { return Whole || lane == 0 || lane < count; }
  // A lane that does not exist repeats the first, so that its loads stay in range.
  OPC_DEVICE int64_t operator[](int lane) const { return has(lane) ? first + lane * spacing : first; }
  OPC_DEVICE int64_t iteration(int lane) const { return rowStart + (*this)[lane]; }

  template <int D, bool Shifted, class T, int Rank>
  OPC_DEVICE auto read(Along<D, Shifted> along, const View<T, Rank>& view, const Numbers<Rank>& start) const {
    return readFrom(along, view, start, [](int) { return true; });
  }

  template <int D, bool Shifted, class T, int Rank>
  OPC_DEVICE auto readOrZero(Along<D, Shifted> along, const View<T, Rank>& view, const Numbers<Rank>& start) const {
    const auto inRange = [&](int lane) {
      return static_cast<uint64_t>(start[D]) + first + lane * spacing < static_cast<uint64_t>(view.sizes[D]);
    };
    const bool missesRow = Whole && view.sizes[D] >= N && !inRange(0) && !inRange(N - 1);
    if (missesRow || !view.contains(start, D)) return decltype(read(along, view, start)){};
    return readFrom(along, view, start, inRange);
  }

  template <int D, bool Shifted, class T, int Rank>
  OPC_DEVICE void write(Along<D, Shifted>, View<T, Rank> view, const Numbers<Rank>& start,
                        const Pack<T, N>& pack) const {
    T* const address = addressIn<D>(view, start);
    if (fitsOneAccess<Shifted>(address, view.strides[D])) return pack.storeTo(address);
#pragma unroll
    for (int lane = 0; lane < N; ++lane) {
      if (has(lane)) address[lane * spacing * view.strides[D]] = pack[lane];
    }
  }

 private:
  template <int D, class T, int Rank>
  OPC_DEVICE T* addressIn(View<T, Rank>& view, const Numbers<Rank>& start) const {
    if (Whole) view.strides.of[D] = 1;
    return view.at(start) + first * view.strides[D];
  }

  template <bool Shifted, class T>
  OPC_DEVICE bool fitsOneAccess(const T* address, int64_t stride) const {
    return (Whole && !Shifted) || (count == N && spacing == 1 && stride == 1 &&
                                   reinterpret_cast<uint64_t>(address) % Pack<T, N>::kAccessBytes == 0);
  }

  template <int D, bool Shifted, class T, int Rank, class InRange>
  OPC_DEVICE auto readFrom(Along<D, Shifted>, View<T, Rank> view, const Numbers<Rank>& start, InRange inRange) const {
    T* const address = addressIn<D>(view, start);
    using Element = decltype(load(address).value);
    Pack<Element, N> pack;
    if (fitsOneAccess<Shifted>(address, view.strides[D]) && inRange(0) && inRange(N - 1)) {
      pack.template loadFrom<kSame<T, const Element>>(address);
      return pack;
    }
#pragma unroll
    for (int lane = 0; lane < N; ++lane) {
      pack.set(lane, has(lane) && inRange(lane) ? load(address + lane * spacing * view.strides[D]).value : Element{});
    }
    return pack;
  }
};

// A thread takes the steps `first`, `first + stride` and so on, below `end`. `Count` must hold the number of
// iterations.
template <int N, int Loops, bool Whole, class Count = Either<Whole, int, int64_t>>
class Steps {
 public:
  template <class Team>
  OPC_DEVICE Steps(const Team& team, const Numbers<Loops>& extents)
      : first(team.member()), stride(team.members()), extents_(extents), packed_(Whole || N == 1 || team.isPacked()) {
    const auto length = static_cast<BitsOf<Count>>(extents[Loops - 1]);
    perRow_ = static_cast<Count>((length + N - 1) / N);
    end = team.takesSteps() ? perRow_ : 0;
#pragma unroll
    for (int d = 0; d + 1 < Loops; ++d)
      end = static_cast<Count>(Whole ? end * extents[d] : timesExtent(end, extents[d]));
    if (!packed_ && length > 0) {
      fewestLanes_ = static_cast<int>(length / perRow_);
      longerSteps_ = static_cast<Count>(length) - fewestLanes_ * perRow_;
    }
  }

  OPC_DEVICE Lanes<N, Loops, Whole, Count> operator[](Count step) const {
    Lanes<N, Loops, Whole, Count> lanes;
    const auto inRow = static_cast<Count>(Loops > 1 ? takeDigit(step, perRow_) : step);
    lanes.rowStart = Loops > 1 ? step * extents_[Loops - 1] : 0;
#pragma unroll
    for (int d = Loops - 2; d >= 0; --d) lanes.outer.of[d] = d > 0 ? takeDigit(step, extents_[d]) : step;
    const Count left = static_cast<Count>(extents_[Loops - 1]) - inRow * N;
    lanes.first = packed_ ? inRow * N : inRow;
    lanes.spacing = packed_ ? 1 : perRow_;
    lanes.count = Whole || N == 1 ? N
                  : packed_       ? static_cast<int>(left < N ? left : N)
                                  : fewestLanes_ + (inRow < longerSteps_);
    return lanes;
  }

  OPC_DEVICE Count inSlot(int slot) const { return first + slot * stride; }

  Count first;
  Count stride;
  Count end;

 private:
  Numbers<Loops> extents_;
  bool packed_;
  Count perRow_;
  // Unless they are packed, the first few steps of a row have one lane more than the rest.
  int fewestLanes_ = 0;
  Count longerSteps_ = 0;
};

// Along a row that fits the registers, and so is short.
template <int N, bool Whole>
using RowSteps = Steps<N, 1, Whole, int>;

// A thread's part of a row, in registers: a pack for each of its steps. Loops over the slots must be unrolled.
template <class T, int N, int Slots>
class Row {
 public:
  OPC_DEVICE Pack<T, N>& operator[](int slot) { return packs_[slot]; }

  template <bool Whole, class V>
  OPC_DEVICE void load(const RowSteps<N, Whole>& steps, const V& view) {
#pragma unroll
    for (int slot = 0; slot < Slots; ++slot) {
      if (steps.inSlot(slot) < steps.end) packs_[slot] = steps[steps.inSlot(slot)].read(Along<1>(), view, {});
    }
  }

  template <bool Whole>
  OPC_DEVICE void store(const RowSteps<N, Whole>& steps, const View<T, 2>& view, int64_t row) const {
#pragma unroll
    for (int slot = 0; slot < Slots; ++slot) {
      if (steps.inSlot(slot) < steps.end) steps[steps.inSlot(slot)].write(Along<1>(), view, {row, 0}, packs_[slot]);
    }
  }

 private:
  Pack<T, N> packs_[Slots];
};

}  // namespace opc::device

#endif

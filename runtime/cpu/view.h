// A tensor as a kernel sees it: one batch element, or with vectors across the batch a run of them as its last
// dimension.
#ifndef OPC_RUNTIME_CPU_VIEW_H
#define OPC_RUNTIME_CPU_VIEW_H

#include <cstdint>

#include "runtime/cpu/simd/isa.h"

namespace opc::rt {

inline constexpr int kCacheLine = 64;
inline constexpr int64_t kPrefetchBytes = 2048;
// A row this long hardly notices the cache lines that it shares with its neighbours.
inline constexpr int64_t kLongRowBytes = 8192;

// The iterations of a loop. Whole vectors start at `aligned`, and stay below `wholeEnd`.
struct Range {
  int64_t begin;
  int64_t end;
  int64_t aligned;
  int64_t wholeEnd = INT64_MAX;
  bool overlaps = false;  // iterations may be repeated
};

OPC_INLINE Range upTo(int64_t end) { return {0, end, 0}; }

// The condition that a sum, which is linear in the index of a loop, is at least some number for all taps of a window.
// Each addend has the factor `sign * scale`. Doubles cannot wrap, and are exact as far as they are trusted.
class Bound {
 public:
  OPC_INLINE explicit Bound(int least) : lowest_(-least) {}

  OPC_INLINE Bound term(int sign, int64_t scale, int64_t value) const {
    return plus(sign * static_cast<double>(scale) * static_cast<double>(value), /*always=*/true);
  }
  // An index below `count`.
  OPC_INLINE Bound tap(int sign, int64_t scale, int64_t count) const {
    return plus(sign * static_cast<double>(scale) * (static_cast<double>(count) - 1), /*always=*/false);
  }
  OPC_INLINE Bound step(int sign, int64_t scale) const {
    Bound more = *this;
    more.step_ += sign * static_cast<double>(scale);
    more.steps_ += __builtin_fabs(static_cast<double>(scale));
    return more;
  }

  // Keeps the whole vectors of the range to where it holds.
  OPC_INLINE void narrow(Range& range) const {
    if (magnitude_ + steps_ * static_cast<double>(range.end) >= 0x1p50 || (lowest_ < 0 && step_ <= 0)) {
      range.wholeEnd = 0;
    } else if (step_ < 0) {
      const int64_t end = static_cast<int64_t>(lowest_ / -step_) + 1;
      if (end < range.wholeEnd) range.wholeEnd = end;
    } else if (lowest_ < 0) {
      const auto begin = static_cast<int64_t>((step_ - 1 - lowest_) / step_);
      if (begin > range.aligned) range.aligned = begin < range.end ? begin : range.end;
    }
  }

 private:
  OPC_INLINE Bound plus(double addend, bool always) const {
    Bound more = *this;
    more.lowest_ += always || addend < 0 ? addend : 0;
    more.magnitude_ += __builtin_fabs(addend);
    return more;
  }

  double lowest_;  // at index 0
  double step_ = 0;
  // Sums of absolute values.
  double magnitude_ = 0;
  double steps_ = 0;
};

template <int Rank>
struct Subscripts {
  int64_t of[Rank > 0 ? Rank : 1];
};

// `Dense` says that the last stride is known to be 1.
template <class T, int Rank, bool Dense = false>
struct View {
  using Element = std::remove_const_t<T>;
  using Index = Subscripts<Rank>;
  static constexpr int kLast = Rank - 1;
  static constexpr bool kDense = Dense;

  T* data;
  Index sizes;
  Index strides;
  bool streams = false;  // its stores are to bypass the cache
  int64_t ahead = 0;     // the distance to what is to be prefetched, if anything is
  int64_t next = 0;      // the distance to the next batch element of the run

  OPC_INLINE void advance() { data += next; }
  OPC_INLINE View following(bool exists) const {
    View view = *this;
    if (exists) view.advance();
    return view;
  }

  OPC_INLINE int64_t step() const { return Dense ? 1 : strides.of[kLast]; }
  // The distance between elements that are so far apart in a row. It wraps, as `offset` does.
  OPC_INLINE int64_t times(int64_t steps) const {
    return static_cast<int64_t>(static_cast<uint64_t>(steps) * static_cast<uint64_t>(step()));
  }
  OPC_INLINE bool dense() const { return step() == 1; }

  // Whether the first `Count` subscripts are in range.
  template <int Count = Rank>
  OPC_INLINE bool contains(const Index& index) const {
    if constexpr (Count == 0) {
      return true;
    } else {
      return contains<Count - 1>(index) &&
             static_cast<uint64_t>(index.of[Count - 1]) < static_cast<uint64_t>(sizes.of[Count - 1]);
    }
  }

  // Of the first `Count` subscripts. It wraps, since a subscript that is masked off may be anything.
  template <int Count = Rank>
  OPC_INLINE int64_t offset(const Index& index) const {
    if constexpr (Count == 0) {
      return 0;
    } else {
      const auto stride = static_cast<uint64_t>(Count == Rank ? step() : strides.of[Count - 1]);
      return static_cast<int64_t>(static_cast<uint64_t>(offset<Count - 1>(index)) +
                                  static_cast<uint64_t>(index.of[Count - 1]) * stride);
    }
  }

  OPC_INLINE T* at(const Index& index) const { return data + offset(index); }
  // The same, where the caller knows that the view is dense.
  OPC_INLINE T* denseAt(const Index& index) const { return data + (offset<kLast>(index) + index.of[kLast]); }

  // Whether stores should bypass the cache. Only whole lines can, and a line that two rows share stalls the others, so
  // rows must be long or aligned.
  OPC_INLINE bool suitsStreaming() const {
    const uint64_t bytes = static_cast<uint64_t>(sizes.of[kLast]) * sizeof(T);
    return bytes > kLongRowBytes || (bytes | reinterpret_cast<uintptr_t>(data)) % kCacheLine == 0;
  }

  // The range of a loop that fills the row from `start`, with whole vectors from the first cache line on: a store
  // across two lines is slow, and cannot bypass the cache. A short row is not worth the partial vector that this takes.
  // The gain was measured only on x86, so only x86 aligns.
  OPC_INLINE Range alignedUpTo(int64_t end, const Index& start) const {
    constexpr int64_t kLongRow = 512;
    const uintptr_t address = reinterpret_cast<uintptr_t>(data) + static_cast<uintptr_t>(offset(start)) * sizeof(T);
    const auto head = static_cast<int64_t>((0 - address) % kCacheLine / sizeof(T));
    return {0, end, OPC_SIMD_X86 && head < end && (streams || end >= kLongRow) ? head : 0};
  }
};

}  // namespace opc::rt

#endif

// Loops in vectors, and the loads and stores of one iteration.

// A rank-0 input, for code that runs before the kernel. Shape inference may lack its data.
template <class T>
OPC_INLINE Vec<T, 1> scalarInput(const rt::Launch& launch, int operand) {
  const void* data = launch.operands[operand].data;
  return data == nullptr ? Vec<T, 1>{} : load<1>(static_cast<const T*>(data));
}

// The type that a launch holds an attribute of type T in.
template <class T>
using Held =
    std::conditional_t<simd::kIsComplex<T>, complex128, std::conditional_t<std::is_integral_v<T>, int64_t, double>>;

template <class T>
OPC_INLINE Vec<T, 1> attribute(const rt::Scalar& slot) {
  Held<T> held;
  __builtin_memcpy(&held, &slot, sizeof held);
  return convert<T>(scalar(held));
}

template <class T>
OPC_INLINE rt::View<const Held<T>, 1, true> listItems(const rt::Scalar& slot) {
  return {static_cast<const Held<T>*>(slot.list.items), {{slot.list.length}}, {{1}}};
}

template <class V>
OPC_INLINE auto read(const V& view, const typename V::Index& index) {
  return load<1>(view.at(index));
}

template <class V>
OPC_INLINE auto readOrZero(const V& view, const typename V::Index& index) {
  return view.contains(index) ? read(view, index) : Vec<typename V::Element, 1>{};
}

template <class V>
OPC_INLINE void write(const V& view, const typename V::Index& index, Vec<typename V::Element, 1> value) {
  store(view.at(index), value);
}

// The lanes of one iteration. If `Whole`, all N exist and the views that it walks are dense. Otherwise only the first
// `count` exist, and any strides work; the other lanes hold anything, and never reach memory or a result.
template <int N, bool Whole>
class Lanes {
 public:
  static constexpr int kSize = N;
  static constexpr bool kWhole = Whole;
  template <class V>
  using Values = Vec<typename V::Element, N>;

  OPC_INLINE explicit Lanes(int count = N) : count_(count) {}

  OPC_INLINE int count() const { return Whole ? N : count_; }

  // The lanes that exist and in which `mask` is true.
  template <class T = bool, class M>
  OPC_INLINE auto live(M mask) const {
    if constexpr (Whole) {
      return Mask<T, N>(mask);
    } else {
      return Mask<T, N>(mask) && firstLanes<T, N>(count_);
    }
  }

  // The first lane in which `mask` is true, or -1.
  template <class E, int M>
  OPC_INLINE int find(Vec<E, M> mask) const {
    if (__builtin_expect(!any(mask), true)) return -1;
    const int lane = firstTrue(mask);
    return lane < count() ? lane : -1;
  }

  // An index in every lane, from its value in the first.
  OPC_INLINE Vec<int64_t, N> ramp(int64_t first) const { return iota<int64_t, N>() + first; }
  OPC_INLINE Vec<int64_t, N> ramp(int64_t first, int64_t step) const { return iota<int64_t, N>() * step + first; }

  // The last subscript is that of the first lane, and counts up.
  template <class V>
  OPC_INLINE Values<V> read(const V& view, const typename V::Index& index) const {
    if constexpr (Whole) {
      return load<N>(view.denseAt(index));
    } else if constexpr (V::kDense) {
      return load<N>(view.denseAt(index), count_);
    } else {
      return readEvery(view.at(index), view.step());
    }
  }

  template <class V>
  OPC_INLINE Values<V> readOrZero(const V& view, const typename V::Index& index) const {
    using T = typename V::Element;
    if constexpr (N == 1) return view.contains(index) ? load<1>(view.at(index)) : Values<V>{};
    const int64_t first = index.of[V::kLast];
    const int64_t size = view.sizes.of[V::kLast];
    if (!view.template contains<V::kLast>(index) || first >= size || first <= -count()) return {};
    if ((Whole || view.dense()) && first >= 0 && first <= size - N) return load<N>(view.denseAt(index));
    const int begin = first < 0 ? static_cast<int>(-first) : 0;
    const int end = first > size - count() ? static_cast<int>(size - first) : count();
    if (Whole || view.dense()) {
      return loadWhere(view.denseAt(index), firstLanes<T, N>(end) && !firstLanes<T, N>(begin));
    }
    T elements[N] = {};
    const int64_t offset = view.offset(index);
    for (int lane = begin; lane < end; ++lane) {
      __builtin_memcpy(&elements[lane], view.data + (offset + lane * view.step()), sizeof(T));
    }
    return load<N>(elements);
  }

  // Of a row that data picks. The loop comes back for the next lanes only after it has been to other rows.
  template <class V>
  OPC_INLINE Values<V> readPicked(const V& view, const typename V::Index& index) const {
    if constexpr (Whole) {
      if (index.of[V::kLast] < view.sizes.of[V::kLast] - N) prefetch(view, index, N);
    }
    return readOrZero(view, index);
  }

  // The same, but after the last lanes it goes on to the row that the next batch element picks.
  template <class V>
  OPC_INLINE Values<V> readPicked(const V& view, const typename V::Index& index, int64_t nextRow) const {
    if (Whole && index.of[V::kLast] >= view.sizes.of[V::kLast] - N) prefetch(view, {nextRow, 0}, 0);
    return readPicked(view, index);
  }

  // From one lane to the next, the subscripts grow by `steps`.
  template <class V>
  OPC_INLINE Values<V> readStrided(const V& view, const typename V::Index& index,
                                   const typename V::Index& steps) const {
    return readEvery(view.at(index), view.offset(steps));
  }

  // The last subscript grows by `step`.
  template <class V>
  OPC_INLINE Values<V> readSpaced(const V& view, const typename V::Index& index, int64_t step) const {
    return Whole ? readEvery(view.denseAt(index), step) : readEvery(view.at(index), view.times(step));
  }

  // A lane that is out of range gets zero.
  template <class V>
  OPC_INLINE Values<V> readSpacedOrZero(const V& view, const typename V::Index& index, int64_t step) const {
    if constexpr (N == 1) return readOrZero(view, index);
    if (!view.template contains<V::kLast>(index)) return {};
    const int64_t first = index.of[V::kLast];
    const int64_t size = view.sizes.of[V::kLast];
    if (step == 1 || step == 2) {
      if (first >= 0 && first < size - step * (count() - 1)) return readSpaced(view, index, step);
      if constexpr (N > 1) {
        if (view.dense() && first < size && first > -2 * N) {
          const auto* const start = view.denseAt(index);
          const Values<V> front = readBetween(start, -first, size - first);
          if (step == 1) return front;
          return join(evenLanes(front), evenLanes(readBetween(start + N, -first - N, size - first - N)));
        }
      }
    }
    Vec<int64_t, N> offsets{};
    auto inRange = firstLanes<int64_t, N>(count());
    addSubscript(offsets, inRange, ramp(first, step), size, view.step());
    return gather(static_cast<const typename V::Element*>(view.data) + view.template offset<V::kLast>(index), offsets,
                  inRange);
  }

  // In a loop that keeps its whole vectors to where this is in range, and where the test gives `inInterior`.
  template <class V>
  OPC_INLINE Values<V> readInInterior(const V& view, const typename V::Index& index) const {
    return Whole ? read(view, index) : readOrZero(view, index);
  }

  template <class V>
  OPC_INLINE Values<V> readInInterior(const V& view, const typename V::Index& index, int64_t step) const {
    return Whole ? readSpaced(view, index, step) : readSpacedOrZero(view, index, step);
  }

  template <class M>
  OPC_INLINE auto testAtEdge(bool inInterior, M test) const {
    if constexpr (Whole) {
      return scalar(inInterior);
    } else {
      return test;
    }
  }

  // Each subscript is a scalar or a vector. A lane that is out of range gets zero.
  template <class V, class... Subscripts>
  OPC_INLINE Values<V> readEach(const V& view, Subscripts... subscripts) const {
    Vec<int64_t, N> offsets{};
    auto inRange = firstLanes<int64_t, N>(count());
    int d = 0;
    ((addSubscript(offsets, inRange, subscripts, view.sizes.of[d], d == V::kLast ? view.step() : view.strides.of[d]),
      ++d),
     ...);
    return gather(static_cast<const typename V::Element*>(view.data), offsets, inRange);
  }

  template <class V>
  OPC_INLINE void write(const V& view, const typename V::Index& index, Values<V> values) const {
    if constexpr (Whole) {
      store(view.denseAt(index), values);
    } else if (view.dense()) {
      count_ == N ? store(view.denseAt(index), values) : store(view.denseAt(index), values, count_);
    } else if constexpr (!V::kDense) {
      storeStrided(view.at(index), view.step(), values, count_);
    }
  }

  // Lanes that do not exist are stored too.
  template <class V>
  OPC_INLINE void writeWhole(const V& view, const typename V::Index& index, Values<V> values) const {
    store(view.denseAt(index), values);
  }

  template <class V, class M>
  OPC_INLINE void writeWhere(const V& view, const typename V::Index& index, Values<V> values, M mask) const {
    // AMD's masked stores are slow.
    if (!kAvx512 && all(mask)) return write(view, index, values);
    if (Whole || view.dense()) return storeWhere(view.denseAt(index), values, live<typename V::Element>(mask));
    for (int lane = 0; lane < count_; ++lane) {
      if (mask[lane]) view.at(index)[lane * view.step()] = values[lane];
    }
  }

  // Lane i sets the elements 2 * i and 2 * i + 1 from `index` on.
  template <class V>
  OPC_INLINE void writePairs(const V& view, const typename V::Index& index, Values<V> even, Values<V> odd) const {
    auto* const first = view.at(index);
    if constexpr (N > 1) {
      if (count() == N && view.dense()) {
        store(first, interleave(low(even), low(odd)));
        return store(first + N, interleave(high(even), high(odd)));
      }
    }
    storeStrided(first, 2 * view.step(), even, count());
    storeStrided(first + view.step(), 2 * view.step(), odd, count());
  }

  // For an output that the kernel does not read back.
  template <class V>
  OPC_INLINE void writeOnce(const V& view, const typename V::Index& index, Values<V> values) const {
    if (OPC_UNLIKELY(view.streams) && (Whole || (count_ == N && view.dense()))) {
      stream(view.denseAt(index), values);
    } else {
      write(view, index, values);
    }
  }

  // In a large call, prefetches the elements that lie `view.ahead` after this iteration's.
  template <class V>
  OPC_INLINE void readAhead(const V& view, const typename V::Index& index) const {
    if (OPC_UNLIKELY(view.ahead != 0)) prefetch(view, index, view.ahead);
  }

  template <class V>
  OPC_INLINE static void prefetch(const V& view, const typename V::Index& index, int64_t ahead) {
    constexpr int kBytes = simd::kBytes<typename V::Element>;
    // In integers, since it may lie past the end.
    const auto offset = static_cast<uintptr_t>(view.offset(index)) + static_cast<uintptr_t>(ahead);
    const uintptr_t address = reinterpret_cast<uintptr_t>(view.data) + offset * kBytes;
#pragma GCC unroll 16
    for (int line = 0; line < N * kBytes; line += rt::kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(address + line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    }
  }

  template <class T>
  OPC_INLINE auto readEvery(const T* first, int64_t stride) const {
    if (__builtin_expect(stride == 1, true)) return Whole ? load<N>(first) : load<N>(first, count());
    if constexpr (Whole && N > 1) {
      if (stride == 2) return loadEveryOther<N>(first);
    }
    if constexpr (!Whole && N > 1) {
      if (stride == 2) {
        const int64_t span = 2 * count_ - 1;
        return join(evenLanes(readBetween(first, 0, span)), evenLanes(readBetween(first + N, 0, span - N)));
      }
    }
    return loadStrided<N>(first, stride, count());
  }

 private:
  // The lanes from `begin` to below `end`.
  template <class T>
  OPC_INLINE static auto readBetween(const T* first, int64_t begin, int64_t end) {
    const auto upTo = [](int64_t lane) OPC_INLINE_LAMBDA {
      return firstLanes<T, N>(lane < 0 ? 0 : lane < N ? lane : N);
    };
    return loadWhere(first, upTo(end) && !upTo(begin));
  }

  template <class M>
  OPC_INLINE static void addSubscript(Vec<int64_t, N>& offsets, M& inRange, Vec<int64_t, N> subscript, int64_t size,
                                      int64_t stride) {
    inRange = inRange && bitcast<uint64_t>(subscript) < static_cast<uint64_t>(size);
    offsets += subscript * stride;
  }

  int count_;
};

template <int N>
OPC_COLD void compareInFull(int32_t* below, int64_t first, int64_t step, int64_t bound, bool orEqual) {
  for (int lane = 0; lane < N; ++lane) {
    const auto index = static_cast<int64_t>(static_cast<uint64_t>(first) + static_cast<uint64_t>(step) * lane);
    below[lane] = index < bound || (orEqual && index == bound) ? 1 : 0;
  }
}

// The lanes in which an index that starts at `first` is below `bound`. Nearly always their difference fits 32 bits.
template <bool OrEqual, class L>
OPC_INLINE Mask<int32_t, L::kSize> below(L /*lanes*/, int64_t first, int64_t step, int64_t bound) {
  constexpr int N = L::kSize;
  if constexpr (N == 1) return OrEqual ? first <= bound : first < bound;
  const auto isWithin = [](int64_t x, int bits) OPC_INLINE_LAMBDA {
    return static_cast<uint64_t>(x) + (uint64_t{1} << bits) < uint64_t{2} << bits;
  };
  int64_t distance = 0;
  if (OPC_UNLIKELY(!isWithin(first, 62) || !isWithin(step, 24) || __builtin_sub_overflow(bound, first, &distance))) {
    int32_t lanes[N];
    compareInFull<N>(lanes, first, step, bound, OrEqual);
    return load<N>(lanes) != 0;
  }
  constexpr int64_t kFar = 1 << 30;
  const auto near = static_cast<int32_t>(distance < -kFar ? -kFar : distance < kFar ? distance : kFar);
  return iota<int32_t, N>() * static_cast<int32_t>(step) < near + (OrEqual ? 1 : 0);
}

// The math of AVX2 has the longest chains of dependent instructions, and eight at once make it a tenth faster.
inline constexpr int kMostUnrolled = kAvx2 && !kAvx512 ? 8 : 4;

OPC_INLINE constexpr int lanesOfUnrolled(int lanes, int unroll) {
  lanes *= unroll == 0 ? 1 : unroll < kMostUnrolled ? unroll : kMostUnrolled;
  return lanes < rt::kMaxLanes ? lanes : rt::kMaxLanes;
}

// The lanes of `Unroll` vectors of T, and at least one.
template <class T, int Unroll = 1>
inline constexpr int kWidth = lanesOfUnrolled(kLanes<T>, Unroll);

template <class Body, class L>
OPC_INLINE bool iterate(Body& body, int64_t index, L lanes) {
  if constexpr (std::is_void_v<decltype(body(index, lanes))>) {
    body(index, lanes);
    return true;
  } else {
    return body(index, lanes);
  }
}

// Calls body(index, lanes) through the range, in order, until it returns false. The body is compiled twice: for whole
// unrolled vectors of dense views, and for one partial vector, which serves for both ends and for any strides.
// An `Unroll` of 0 leaves out the first. With `HasEdges` there is a third, for the few steps beside an interior.
template <class T, int Unroll, template <int, bool> class L = Lanes, bool HasEdges = false, class Body>
OPC_INLINE bool forLanes(rt::Range range, bool dense, Body body) {
  constexpr int kWide = kWidth<T, Unroll>;
  constexpr int kNarrow = kWidth<T>;
  int64_t index = range.begin;
  while (index < range.end) {
    const bool inHead = range.aligned > 0 && index < range.aligned;
    if constexpr (Unroll > 0) {
      const int64_t wholeEnd = range.wholeEnd < range.end ? range.wholeEnd : range.end;
      for (const int64_t last = dense && !inHead ? wholeEnd - kWide : -1; index <= last;) {
        if (!iterate(body, index, L<kWide, true>())) return false;
        index += kWide;
        if (range.overlaps && index > last && index + kNarrow < wholeEnd) index = last;
      }
    }
    for (const int64_t end = inHead ? range.aligned : range.end; index < end;) {
      if constexpr (HasEdges && kNarrow > 2) {
        if (end - index <= 2) {
          if (!iterate(body, index++, L<1, false>())) return false;
          continue;
        }
      }
      const int count = end - index < kNarrow ? static_cast<int>(end - index) : kNarrow;
      if (!iterate(body, index, L<kNarrow, false>(count))) return false;
      index += count;
    }
    if (!inHead) break;
  }
  return true;
}

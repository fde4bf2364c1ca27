// Loads and stores. A bool is moved as a byte, and a complex number as two floats.

namespace detail {

template <class T>
inline constexpr bool kMovesAsItIs = !kIsTruth<T> && !kIsComplex<T>;
template <class T>
using Unit = std::conditional_t<kIsTruth<T>, uint8_t, Part<T>>;
template <class T>
inline constexpr int kUnits = kIsComplex<T> ? 2 : 1;

template <class T>
OPC_INLINE auto* units(T* p) {
  using U = Unit<std::remove_const_t<T>>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const U, U>*>(p);
}

template <class T, class U, int N>
OPC_INLINE auto fromUnits(Vec<U, N> x) {
  if constexpr (kIsTruth<T>) {
    return x != 0;
  } else {
    return make<T, N / 2>({evenLanes(x), oddLanes(x)});
  }
}

template <class T, int N>
OPC_INLINE auto toUnits(Vec<T, N> x) {
  if constexpr (kIsTruth<T>) {
    return convert<uint8_t>(x);
  } else {
    return interleave(x.raw.re, x.raw.im);
  }
}

template <class T, class M, int N>
OPC_INLINE auto maskOfUnits(Vec<M, N> mask) {
  if constexpr (kIsComplex<T>) {
    return interleave(mask, mask);
  } else {
    return mask;
  }
}

// A mask in the form that x86's masked instructions take.
template <class T, class M, int N>
OPC_INLINE auto x86Mask(Vec<M, N> mask) {
  if constexpr (kAvx512) {
    return maskBits(mask);
  } else {
    return Mask<T, N>(mask);
  }
}

template <class T, int N>
OPC_INLINE auto x86FirstLanes(int64_t count) {
  if constexpr (!kAvx512) {
    return firstLanes<T, N>(count);
  } else if constexpr (N < 64) {
    return (uint64_t{1} << count) - 1;
  } else {
    return count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0};
  }
}

}  // namespace detail

template <int N, class T>
OPC_INLINE Vec<T, N> load(const T* p) {
  Vec<T, N> r;
  if constexpr (!detail::kMovesAsItIs<T>) {
    r = detail::fromUnits<T>(load<N * detail::kUnits<T>>(detail::units(p)));
  } else if constexpr (detail::kSplit<T, N>) {
    r.raw = {load<N / 2>(p), load<N / 2>(p + N / 2)};
  } else if constexpr (N * sizeof(T) < sizeof(r.raw)) {
    using Chunk = Uint<N * sizeof(T)>;
    Chunk chunk;
    __builtin_memcpy(&chunk, static_cast<const void*>(p), sizeof(chunk));
    r.raw = (decltype(r.raw))Register<Chunk, 16>{chunk};
  } else {
    detail::Raw<T, N> raw;
    __builtin_memcpy(&raw, static_cast<const void*>(p), sizeof(raw));
    r.raw = raw;
  }
  return r;
}

template <class T, int N>
OPC_INLINE void store(Plain<T>* p, Vec<T, N> x) {
  if constexpr (!detail::kMovesAsItIs<T>) {
    store(detail::units(p), detail::toUnits(x));
  } else if constexpr (detail::kSplit<T, N>) {
    store(p, x.raw.low);
    store(p + N / 2, x.raw.high);
  } else if constexpr (N * sizeof(T) < sizeof(x.raw)) {
    using Chunk = Uint<N * sizeof(T)>;
    const Chunk chunk = ((Register<Chunk, 16>)x.raw)[0];
    __builtin_memcpy(static_cast<void*>(p), &chunk, sizeof(chunk));
  } else {
    const auto raw = x.raw;
    __builtin_memcpy(static_cast<void*>(p), &raw, sizeof(raw));
  }
}

template <int N, class T>
OPC_INLINE Vec<T, N> load(const T* p, int64_t count) {
  if constexpr (!detail::kMovesAsItIs<T>) {
    return detail::fromUnits<T>(load<N * detail::kUnits<T>>(detail::units(p), count * detail::kUnits<T>));
  } else if constexpr (N == 1) {
    return count > 0 ? load<1>(p) : Vec<T, 1>{};
  } else if constexpr (x86::kMasksMemory<T, N> && !detail::kSplit<T, N>) {
    return x86::loadMasked<N>(p, detail::x86FirstLanes<T, N>(count));
  } else {
    const int whole = count >= N / 2 ? N / 2 : 0;
    const Vec<T, N / 2> rest = load<N / 2>(p + whole, count - whole);
    return whole != 0 ? join(load<N / 2>(p), rest) : join(rest, Vec<T, N / 2>{});
  }
}

template <class T, int N>
OPC_INLINE void store(Plain<T>* p, Vec<T, N> x, int64_t count) {
  if constexpr (!detail::kMovesAsItIs<T>) {
    store(detail::units(p), detail::toUnits(x), count * detail::kUnits<T>);
  } else if constexpr (N == 1) {
    if (count > 0) store(p, x);
  } else if constexpr (kAvx512 && x86::kMasksMemory<T, N> && !detail::kSplit<T, N>) {  // AVX2's is slow on AMD
    x86::storeMasked(p, x, detail::x86FirstLanes<T, N>(count));
  } else {
    Vec<T, N / 2> rest = low(x);
    if (count >= N / 2) {
      store(p, rest);
      rest = high(x);
      p += N / 2;
      count -= N / 2;
    }
    store(p, rest, count);
  }
}

template <class T, class Offset, class M, int N>
OPC_INLINE Vec<T, N> gather(const T* p, Vec<Offset, N> offsets, Vec<M, N> mask) {
  static_assert(kIsSigned<Offset> && kBytes<Offset> >= 4);
  if constexpr (kIsComplex<T>) {
    const auto doubled = convert<int64_t>(offsets) * 2;
    return detail::make<T, N>({gather(detail::units(p), doubled, mask), gather(detail::units(p), doubled + 1, mask)});
  } else if constexpr (N == 1) {
    return mask.raw ? load<1>(p + offsets.raw) : Vec<T, 1>{};
  } else if constexpr (!x86::kGathers<T, Offset, N>) {
    Offset places[N];
    store(places, offsets);
    T lanes[N] = {};
    for (uint64_t bits = detail::maskBits(mask); bits != 0; bits &= bits - 1) {
      const int i = __builtin_ctzll(bits);
      store(lanes + i, load<1>(p + places[i]));
    }
    return load<N>(lanes);
  } else if constexpr (detail::kSplit<T, N> || detail::kSplit<Offset, N>) {
    return join(gather(p, low(offsets), low(mask)), gather(p, high(offsets), high(mask)));
  } else {
    return x86::gather(p, offsets, detail::x86Mask<T>(mask));
  }
}

template <class T, class Offset, class M, int N>
OPC_INLINE void scatter(Plain<T>* p, Vec<Offset, N> offsets, Vec<T, N> x, Vec<M, N> mask) {
  Offset places[N];
  store(places, offsets);
  Plain<T> lanes[N];
  store(lanes, x);
  for (uint64_t bits = detail::maskBits(mask); bits != 0; bits &= bits - 1) {
    const int i = __builtin_ctzll(bits);
    __builtin_memcpy(static_cast<void*>(p + places[i]), lanes + i, sizeof(*p));
  }
}

template <class T, class M, int N>
OPC_INLINE Vec<T, N> loadWhere(const T* p, Vec<M, N> mask) {
  if constexpr (!x86::kMasksMemory<T, N> || N * detail::kUnits<T> > 64) {
    return all(mask) ? load<N>(p) : gather(p, iota<int32_t, N>(), mask);
  } else if constexpr (!detail::kMovesAsItIs<T>) {
    return detail::fromUnits<T>(loadWhere(detail::units(p), detail::maskOfUnits<T>(mask)));
  } else if constexpr (detail::kSplit<T, N>) {
    return join(loadWhere(p, low(mask)), loadWhere(p + N / 2, high(mask)));
  } else {
    return x86::loadMasked<N>(p, detail::x86Mask<T>(mask));
  }
}

template <class T, class M, int N>
OPC_INLINE void storeWhere(Plain<T>* p, Vec<T, N> x, Vec<M, N> mask) {
  if constexpr (!x86::kMasksMemory<Plain<T>, N> || N * detail::kUnits<T> > 64) {
    all(mask) ? store(p, x) : scatter(p, iota<int32_t, N>(), x, mask);
  } else if constexpr (!detail::kMovesAsItIs<T>) {
    storeWhere(detail::units(p), detail::toUnits(x), detail::maskOfUnits<T>(mask));
  } else if constexpr (detail::kSplit<T, N>) {
    storeWhere(p, x.raw.low, low(mask));
    storeWhere(p + N / 2, x.raw.high, high(mask));
  } else {
    x86::storeMasked(p, x, detail::x86Mask<T>(mask));
  }
}

template <int N, class T>
OPC_INLINE Vec<T, N> loadStrided(const T* p, int64_t stride, int64_t count = N) {
  if constexpr (x86::kGathers<T, int64_t, N>) {
    return gather(p, iota<int64_t, N>() * stride, firstLanes<T, N>(count));
  } else if constexpr (N == 1) {
    return load<1>(p, count);
  } else {
    T lanes[N] = {};
    for (int i = 0; i < count && i < N; ++i) store(lanes + i, load<1>(p + i * stride));
    return load<N>(lanes);
  }
}

// The two loads overlap by one, so that neither goes past the last element.
template <int N, class T>
OPC_INLINE Vec<T, N> loadEveryOther(const T* p) {
  if constexpr (N > 2 && detail::kSplit<T, N>) {
    return join(loadEveryOther<N / 2>(p), loadEveryOther<N / 2>(p + N));
  } else if constexpr (detail::kShufflesInHalves<T, N>) {
    const auto mixed = __builtin_shufflevector(load<N>(p).raw, load<N>(p + N - 1).raw, 0, 2, 9, 11, 4, 6, 13, 15);
    return detail::make<T, N>(detail::swapMiddle(mixed));
  } else {
    return join(evenLanes(load<N>(p)), oddLanes(load<N>(p + N - 1)));
  }
}

template <class T, int N>
OPC_INLINE void storeStrided(Plain<T>* p, int64_t stride, Vec<T, N> x, int64_t count = N) {
  Plain<T> lanes[N];
  store(lanes, x);
  for (int i = 0; i < count && i < N; ++i) __builtin_memcpy(static_cast<void*>(p + i * stride), lanes + i, sizeof(*p));
}

template <class T, int N>
OPC_INLINE void stream(Plain<T>* p, Vec<T, N> x) {
  if constexpr (!detail::kMovesAsItIs<T>) {
    stream(detail::units(p), detail::toUnits(x));
  } else if constexpr (!kSse2 || N * kBytes<T> < 16) {
    store(p, x);
  } else if constexpr (detail::kSplit<T, N>) {
    stream(p, x.raw.low);
    stream(p + N / 2, x.raw.high);
  } else {
    __builtin_expect(reinterpret_cast<uintptr_t>(p) % sizeof(x.raw) == 0, 1) ? x86::stream(p, x) : store(p, x);
  }
}

// Moving lanes about, and changing the width of integer lanes.

namespace detail {

// Lane i of the result is lane First + i * Step of `a` and `b` side by side.
template <int First, int Step, class R, int... I>
OPC_INLINE auto pick(R a, R b, Indices<I...>) {
  return __builtin_shufflevector(a, b, (First + I * Step)...);
}

// Lanes of `a` and `b` in turn, from lane First of each.
template <int First, class R, int... I>
OPC_INLINE auto zip(R a, R b, Indices<I...>) {
  constexpr int kCount = sizeof(a) / sizeof(a[0]);
  return __builtin_shufflevector(a, b, (First + I / 2 + I % 2 * kCount)...);
}

// AVX2 shuffles best within the halves of a register, and with one exchange of its middle quarters.
template <class T, int N>
inline constexpr bool kShufflesInHalves = kAvx2 && !kAvx512 && N == 8 && kBytes<T> == 4 && !kIsComplex<T>;

template <class R>
OPC_INLINE R swapMiddle(R x) {
  const auto quarters = __builtin_bit_cast(Register<double, sizeof(R)>, x);
  return __builtin_bit_cast(R, __builtin_shufflevector(quarters, quarters, 0, 2, 1, 3));
}

template <class T, int N>
using LanesOf = UpTo<sizeof(Raw<T, N>) / sizeof(T)>;

template <class T, int N, int... I>
OPC_INLINE Vec<T, N> laneNumbers(Indices<I...>) {
  return make<T, N>(Raw<T, N>{static_cast<T>(I)...});
}

}  // namespace detail

template <class T, int N>
OPC_INLINE Vec<T, N / 2> low(Vec<T, N> x) {
  Vec<T, N / 2> r;
  if constexpr (kIsComplex<T>) {
    r.raw = {low(x.raw.re), low(x.raw.im)};
  } else if constexpr (detail::kSplit<T, N>) {
    r = x.raw.low;
  } else if constexpr (N == 2) {
    r.raw = x.raw[0];
  } else if constexpr (sizeof(x.raw) == 16) {
    r.raw = x.raw;
  } else {
    r.raw = detail::pick<0, 1>(x.raw, x.raw, UpTo<N / 2>{});
  }
  return r;
}

template <class T, int N>
OPC_INLINE Vec<T, N / 2> high(Vec<T, N> x) {
  Vec<T, N / 2> r;
  if constexpr (kIsComplex<T>) {
    r.raw = {high(x.raw.re), high(x.raw.im)};
  } else if constexpr (detail::kSplit<T, N>) {
    r = x.raw.high;
  } else if constexpr (N == 2) {
    r.raw = x.raw[1];
  } else if constexpr (sizeof(x.raw) > 16) {
    r.raw = detail::pick<N / 2, 1>(x.raw, x.raw, UpTo<N / 2>{});
  } else if constexpr (N * kBytes<T> == 16) {
    const auto pair = __builtin_bit_cast(Register<uint64_t, 16>, x.raw);
    r.raw = __builtin_bit_cast(decltype(r.raw), __builtin_shufflevector(pair, pair, 1, 1));
  } else {
    const auto pair = __builtin_bit_cast(Register<uint64_t, 16>, x.raw);
    r.raw = __builtin_bit_cast(decltype(r.raw), pair >> (N / 2 * kBits<T>));
  }
  return r;
}

template <class T, int N>
OPC_INLINE Vec<T, 2 * N> join(Vec<T, N> low, Vec<T, N> high) {
  Vec<T, 2 * N> r;
  if constexpr (kIsComplex<T>) {
    r.raw = {join(low.raw.re, high.raw.re), join(low.raw.im, high.raw.im)};
  } else if constexpr (detail::kSplit<T, 2 * N>) {
    r.raw = {low, high};
  } else if constexpr (N == 1) {
    r.raw = detail::Raw<T, 2>{low.raw, high.raw};
    if constexpr (kIsTruth<T>) r.raw = -r.raw;
  } else if constexpr (sizeof(r.raw) > 16) {
    r.raw = detail::pick<0, 1>(low.raw, high.raw, UpTo<2 * N>{});
  } else {
    using Chunks = Register<Uint<N * kBytes<T>>, 16>;
    const Chunks zipped = detail::zip<0>(__builtin_bit_cast(Chunks, low.raw), __builtin_bit_cast(Chunks, high.raw),
                                         UpTo<16 / (N * kBytes<T>)>{});
    r.raw = __builtin_bit_cast(decltype(r.raw), zipped);
  }
  return r;
}

namespace detail {

template <int First, class T, int N>
OPC_INLINE Vec<T, N / 2> alternateLanes(Vec<T, N> x) {
  Vec<T, N / 2> r;
  if constexpr (kIsComplex<T>) {
    r.raw = {alternateLanes<First>(x.raw.re), alternateLanes<First>(x.raw.im)};
  } else if constexpr (N == 2) {
    r = First == 0 ? low(x) : high(x);
  } else if constexpr (kSplit<T, N / 2>) {
    r.raw = {alternateLanes<First>(x.raw.low), alternateLanes<First>(x.raw.high)};
  } else if constexpr (N * kBytes<T> <= 16) {
    r.raw = pick<First, 2>(x.raw, x.raw, LanesOf<T, N>{});
  } else {
    r.raw = pick<First, 2>(low(x).raw, high(x).raw, UpTo<N / 2>{});
  }
  return r;
}

}  // namespace detail

template <class T, int N>
OPC_INLINE Vec<T, N / 2> evenLanes(Vec<T, N> x) {
  return detail::alternateLanes<0>(x);
}

template <class T, int N>
OPC_INLINE Vec<T, N / 2> oddLanes(Vec<T, N> x) {
  return detail::alternateLanes<1>(x);
}

template <class T, int N>
OPC_INLINE Vec<T, 2 * N> interleave(Vec<T, N> even, Vec<T, N> odd) {
  Vec<T, 2 * N> r;
  if constexpr (kIsComplex<T>) {
    r.raw = {interleave(even.raw.re, odd.raw.re), interleave(even.raw.im, odd.raw.im)};
  } else if constexpr (N == 1) {
    r = join(even, odd);
  } else if constexpr (detail::kSplit<T, N>) {
    r.raw = {interleave(even.raw.low, odd.raw.low), interleave(even.raw.high, odd.raw.high)};
  } else if constexpr (N * kBytes<T> < 16) {
    r.raw = detail::zip<0>(even.raw, odd.raw, detail::LanesOf<T, N>{});
  } else if constexpr (detail::kShufflesInHalves<T, N>) {
    const auto a = detail::swapMiddle(even.raw);
    const auto b = detail::swapMiddle(odd.raw);
    r = join(detail::make<T, N>(__builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13)),
             detail::make<T, N>(__builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15)));
  } else {
    r = join(detail::make<T, N>(detail::zip<0>(even.raw, odd.raw, UpTo<N>{})),
             detail::make<T, N>(detail::zip<N / 2>(even.raw, odd.raw, UpTo<N>{})));
  }
  return r;
}

namespace detail {

// Converts between integers as a cast does.
template <class To, class From, int N>
OPC_INLINE Vec<To, N> resize(Vec<From, N> x) {
  if constexpr (N == 1) {
    return static_cast<To>(x.raw);
  } else if constexpr (kBytes<To> == kBytes<From>) {
    return as<To>(x);
  } else if constexpr (kRegisterBytes == 0 ||
                       (kBytes<To> > kBytes<From> ? kAvx2 && kSplit<To, N> : kAvx512 && kSplit<From, N>)) {
    return join(resize<To>(low(x)), resize<To>(high(x)));
  } else if constexpr (kBytes<To> > kBytes<From> && kAvx2) {
    return x86::extend<To>(x);
  } else if constexpr (kBytes<To> > kBytes<From>) {
    if constexpr (kSplit<From, N>) {
      return join(resize<To>(x.raw.low), resize<To>(x.raw.high));
    } else {
      Vec<From, N> upper{};
      if constexpr (kIsSigned<From>) upper.raw = __builtin_bit_cast(Raw<From, N>, x.raw < 0);
      return resize<To>(as<Resized<From, 2 * kBytes<From>>>(interleave(x, upper)));
    }
  } else if constexpr (kAvx512) {
    return x86::truncate<To>(x);
  } else {
    return resize<To>(evenLanes(as<Uint<kBytes<From> / 2>>(x)));
  }
}

template <class To, class From, int N>
OPC_INLINE Vec<To, N> resizeMask(Vec<From, N> mask) {
  if constexpr (N == 1) {
    return mask.raw;
  } else if constexpr (kRegisterBytes == 0) {
    return join(resizeMask<To>(mask.raw.low), resizeMask<To>(mask.raw.high));
  } else {
    return as<To>(resize<Lane<To>>(as<Lane<From>>(mask)));
  }
}

// Applies Function::of to whole registers, so that a lane's result never depends on N. Several at a time interleave
// their long chains of dependent instructions, which is a fifth faster. The chains are longest with AVX2.
template <class Function, class T, int N, class... Rest>
OPC_INLINE Vec<T, N> byRegister(Vec<T, N> x, Rest... rest) {
  constexpr int kFull = kRegisterLanes<T>;
  constexpr int kMost = kFull == 1 ? 1 : kAvx2 && !kAvx512 ? 8 * kFull : 2 * kFull;
  if constexpr (N >= kFull && N <= kMost) {
    return Function::of(x, rest...);
  } else if constexpr (N > kFull) {
    return join(byRegister<Function>(x.raw.low, rest.raw.low...), byRegister<Function>(x.raw.high, rest.raw.high...));
  } else if constexpr (N == 1) {
    return Function::of(Vec<T, kFull>(x), Vec<T, kFull>(rest)...)[0];
  } else {
    return low(byRegister<Function>(join(x, x), join(rest, rest)...));
  }
}

}  // namespace detail

// Shifts, division and counting the bits of integers.

namespace detail {

template <bool Left, class T, int N>
OPC_INLINE Vec<T, N> shiftEachLane(Vec<T, N> x, Vec<T, N> counts) {
  if constexpr (kSplit<T, N>) {
    x.raw = {shiftEachLane<Left>(x.raw.low, counts.raw.low), shiftEachLane<Left>(x.raw.high, counts.raw.high)};
  } else if constexpr (Left) {
    x.raw = (Raw<T, N>)((Wrapping<T, N>)x.raw << (Wrapping<T, N>)counts.raw);
  } else {
    x.raw = x.raw >> counts.raw;
  }
  return x;
}

template <bool Left, class A, class B>
OPC_INLINE auto shift(A value, B count) {
  using T = typename ElementOf<A>::Type;
  using Count = typename ElementOf<B>::Type;
  constexpr int kCounts = kSizeOf<B> > 1 ? kSizeOf<B> : 1;
  Vec<T, kSizeOf<Wider<A, B>>> x(value);
  const auto counts = bitsOf(Vec<Count, kCounts>(count));  // a negative count is now huge
  const auto limited = lesserOf(counts, kBits<T> - 1);
  if constexpr (kCounts > 1) {
    x = shiftEachLane<Left>(x, resize<T>(limited) & (kBits<T> - 1));  // the mask is for the padding
  } else {
    x = Left ? shiftLeft(x, static_cast<int>(limited.raw)) : shiftRight(x, static_cast<int>(limited.raw));
  }
  if constexpr (Left || !kIsSigned<T>) x = select(counts < kBits<T>, x, 0);
  return x;
}

template <class T>
OPC_INLINE T divideScalars(T a, T b) {
  if (b == 0) return 0;
  if (kIsSigned<T> && b == static_cast<T>(-1)) return -Scalar<T>(a);
  return static_cast<T>(a / b);
}

template <class T, int N>
OPC_INLINE Vec<T, N> divideIntegers(Vec<T, N> a, Vec<T, N> b) {
  static_assert(kIsInteger<T>);
  if constexpr (N == 1) {
    return divideScalars(a.raw, b.raw);
  } else if constexpr (kSplit<T, N>) {
    return join(divideIntegers(a.raw.low, b.raw.low), divideIntegers(a.raw.high, b.raw.high));
  } else if constexpr (kBytes<T> == 8) {
    for (int i = 0; i < N; ++i) a.raw[i] = divideScalars<T>(a.raw[i], b.raw[i]);
    return a;
  } else {
    // The float has so many more bits that its rounding never reaches the next integer.
    using Float = std::conditional_t<kBytes<T> == 4, double, float>;
    // Dividing by 1 is set aside too, so that every other quotient fits in an int32_t.
    const auto trivial = bitsOf(b + (kIsSigned<T> ? 1 : 0)) <= (kIsSigned<T> ? 2 : 1);
    const auto quotient = cast<int32_t>(convert<Float>(a) / convert<Float>(select(trivial, 2, b)));
    return select(trivial, a * b, resize<T>(quotient));
  }
}

template <class U, U D>
OPC_INLINE U divideUnsigned(U x, bool upToHalf) {
  constexpr Reciprocal<U> kReciprocal(D);
  if (upToHalf || kReciprocal.servesAll) return mulHigh(x, kReciprocal.multiplier) >> kReciprocal.log;
  const U part = mulHigh(x, kReciprocal.longMultiplier);
  return static_cast<U>((((x - part) >> 1) + part) >> kReciprocal.log);
}

// AVX2: the upper halves of the products.
template <int N, int... I>
OPC_INLINE Vec<int32_t, N> multiplyHigh(Vec<int32_t, N> x, int32_t factor, Indices<I...>) {
  const auto oddTwice = [](auto lanes) OPC_INLINE_LAMBDA {
    return x86::opaque(make<int32_t, N>(__builtin_shufflevector(lanes.raw, lanes.raw, (I | 1)...)));
  };
  const auto even = as<int32_t>(x86::multiplyEvenLanes(x, Vec<int32_t, N>(factor)));
  const auto odd = as<int32_t>(x86::multiplyEvenLanes(oddTwice(x), Vec<int32_t, N>(factor)));
  if constexpr (kAvx512) {
    return make<int32_t, N>(__builtin_shufflevector(even.raw, odd.raw, (I % 2 * N + (I | 1))...));
  } else {
    return make<int32_t, N>(__builtin_shufflevector(oddTwice(even).raw, odd.raw, (I % 2 * N + I)...));
  }
}

// x / D, for a positive D that is no power of two. Compilers do this for registers, but leave a division or a call for
// scalars on some targets.
template <class T, T D, int N>
OPC_INLINE Vec<T, N> divideByProduct(Vec<T, N> x) {
  if constexpr (N > 1 && (kSplit<T, N> || kBytes<T> == 8)) {
    return join(divideByProduct<T, D>(low(x)), divideByProduct<T, D>(high(x)));
  } else if constexpr (N > 1 && kBytes<T> == 1) {
    return resize<T>(divideByProduct<Resized<T, 2>, D>(resize<Resized<T, 2>>(x)));
  } else if constexpr (kAvx2 && N >= 4 && std::is_same_v<T, int32_t>) {
    // Half the multiplier serves if it is near enough. The whole one reads as 2^32 less, which adding x makes good.
    constexpr Reciprocal<uint32_t> kReciprocal(D);
    constexpr int kLog = kReciprocal.log;
    constexpr uint32_t kHalf = kReciprocal.multiplier / 2 + kReciprocal.multiplier % 2;
    if constexpr (uint64_t{kHalf} * D - (uint64_t{1} << (31 + kLog)) <= uint64_t{1} << kLog) {
      return shiftRight(multiplyHigh(x, kHalf, UpTo<N>{}), kLog - 1) - shiftRight(x, 31);
    } else {
      const auto product = multiplyHigh(x, static_cast<T>(kReciprocal.multiplier), UpTo<N>{}) + x;
      return shiftRight(product, kLog) - shiftRight(x, 31);
    }
  } else if constexpr (N > 1) {
    return make<T, N>(x.raw / D);
  } else if constexpr (kIsSigned<T>) {
    const Scalar<T> sign = shiftRight(x, kBits<T> - 1);
    const auto size = static_cast<T>(divideUnsigned<UintOf<T>, D>(bitsOf((x ^ sign) - sign), true));
    return (size ^ sign) - sign;
  } else {
    return divideUnsigned<T, D>(x.raw, false);
  }
}

}  // namespace detail

template <class A, class B, class = detail::Common<A, B>, If<kIsInteger<typename detail::ElementOf<A>::Type>> = 0>
OPC_INLINE auto operator<<(A value, B count) {
  return detail::shift<true>(value, count);
}

template <class A, class B, class = detail::Common<A, B>, If<kIsInteger<typename detail::ElementOf<A>::Type>> = 0>
OPC_INLINE auto operator>>(A value, B count) {
  return detail::shift<false>(value, count);
}

template <class T, int N>
OPC_INLINE Vec<T, N> operator%(Vec<T, N> a, Vec<T, N> b) {
  return select(b == 0, 0, a - a / b * b);
}
OPC_SIMD_BROADCASTING(operator%)

template <auto Constant, class T, int N>
OPC_INLINE Vec<T, N> divideBy(Vec<T, N> x) {
  static_assert(kIsInteger<T>);
  constexpr auto kDivisor = static_cast<T>(Constant);
  if constexpr (kDivisor == 0 || kDivisor == 1) {
    return x * kDivisor;
  } else if constexpr (kDivisor == kMinInteger<T>) {
    return convert<T>(x == kDivisor);
  } else if constexpr (kDivisor < 1) {
    return -divideBy<-kDivisor>(x);
  } else if constexpr ((kDivisor & (kDivisor - 1)) == 0) {
    if constexpr (kIsSigned<T>) x += detail::shiftRight(x, kBits<T> - 1) & (kDivisor - 1);
    return detail::shiftRight(x, __builtin_ctzll(kDivisor));
  } else {
    return detail::divideByProduct<T, kDivisor>(x);
  }
}

template <auto Constant, class T, int N>
OPC_INLINE Vec<T, N> remainderBy(Vec<T, N> x) {
  constexpr auto kDivisor = static_cast<T>(Constant);
  constexpr auto kPattern = static_cast<uint64_t>(+kDivisor);
  constexpr uint64_t kSize = kDivisor > 0 ? kPattern : 0 - kPattern;
  if constexpr (kSize == 0) {
    return {};
  } else if constexpr ((kSize & (kSize - 1)) != 0) {
    return x - divideBy<Constant>(x) * kDivisor;
  } else if constexpr (kIsSigned<T>) {
    const Vec<T, N> bias = detail::shiftRight(x, kBits<T> - 1) & (kSize - 1);
    return ((x + bias) & (kSize - 1)) - bias;
  } else {
    return x & (kSize - 1);
  }
}

// It adds neighbouring counts, of one bit at first and then of ever more.
template <class T, int N>
OPC_INLINE Vec<T, N> popcount(Vec<T, N> x) {
  using detail::shiftRight;
  constexpr UintOf<T> kAll = kMaxInteger<UintOf<T>>;
  auto counts = detail::bitsOf(x);
  counts = counts - (shiftRight(counts, 1) & kAll / 3);
  counts = (counts & kAll / 5) + (shiftRight(counts, 2) & kAll / 5);
  counts = (counts + shiftRight(counts, 4)) & kAll / 17;
#pragma GCC unroll 3
  for (int width = 8; width < kBits<T>; width *= 2) counts += shiftRight(counts, width);
  return detail::as<T>(counts & 127);
}

template <class T, int N>
OPC_INLINE Vec<T, N> leading_zeros(Vec<T, N> x) {
  auto filled = detail::bitsOf(x);
#pragma GCC unroll 6
  for (int width = 1; width < kBits<T>; width *= 2) filled = filled | detail::shiftRight(filled, width);
  return popcount(detail::as<T>(~filled));
}

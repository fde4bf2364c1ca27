// The remainder of a division of floats.

namespace detail {

template <class T>
__attribute__((noinline)) void remaindersOfLanes(int count, T* dividends, const T* divisors) {
  for (int i = 0; i < count; ++i) dividends[i] = static_cast<T>(__builtin_fmod(dividends[i], divisors[i]));
}

}  // namespace detail

// Exact. It goes through the C library for a huge quotient, and where no instruction does fma.
template <class T, int N>
OPC_INLINE Vec<T, N> fmod(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (kHasFma) {
    const Vec<T, N> quotient = trunc(abs(a) / abs(b));
    if (__builtin_expect(all(quotient < kTwoTo<T, kFractionBits<T>> && !isinf(b)), true)) {
      const Vec<T, N> rest = fma(-quotient, abs(b), abs(a));
      return copysign(select(rest < 0, rest + abs(b), rest), a);  // the quotient may have been rounded up
    }
  }
  T dividends[N];
  T divisors[N];
  store(dividends, a);
  store(divisors, b);
  detail::remaindersOfLanes(N, dividends, divisors);
  return load<N>(dividends);
}
OPC_SIMD_BROADCASTING(fmod)

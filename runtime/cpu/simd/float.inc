// The operations on floats that are exact or correctly rounded, and rsqrt.

template <class T, int N>
OPC_INLINE Mask<T, N> isnan(Vec<T, N> x) {
  return x != x;
}

template <class T, int N>
OPC_INLINE bool anyNan(Vec<T, N> x) {
  if constexpr (kAvx512 && N >= kLanes<T>) {
    return x86::ordered(x) != detail::kAllLanes<kLanes<T>>;
  } else if constexpr (kSse2 && N >= 2 * kLanes<T>) {
    return any(x86::unordered(low(x), high(x)));
  } else {
    return any(isnan(x));
  }
}

template <class T, int N>
OPC_INLINE Mask<T, N> isinf(Vec<T, N> x) {
  return abs(x) == kInfinity<T>;
}

// a * b + c, rounded once: through the C library where no instruction does that.
template <class T, int N>
OPC_INLINE Vec<T, N> fma(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
  static_assert(kIsFloat<T>);
  if constexpr (detail::kSplit<T, N>) {
    return join(fma(a.raw.low, b.raw.low, c.raw.low), fma(a.raw.high, b.raw.high, c.raw.high));
  } else if constexpr (kAvx2) {
    return x86::fusedMulAdd(a, b, c);
  } else if constexpr (N == 1 && kBytes<T> == 4) {
    return __builtin_fmaf(a.raw, b.raw, c.raw);
  } else if constexpr (N == 1) {
    return __builtin_fma(a.raw, b.raw, c.raw);
  } else {
#if defined(__aarch64__)
    if constexpr (kBytes<T> == 4) __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c.raw) : "w"(a.raw), "w"(b.raw));
    if constexpr (kBytes<T> == 8) __asm__("fmla %0.2d, %1.2d, %2.2d" : "+w"(c.raw) : "w"(a.raw), "w"(b.raw));
    return c;
#elif defined(__VSX__)
    if constexpr (kBytes<T> == 4) __asm__("xvmaddasp %x0, %x1, %x2" : "+wa"(c.raw) : "wa"(a.raw), "wa"(b.raw));
    if constexpr (kBytes<T> == 8) __asm__("xvmaddadp %x0, %x1, %x2" : "+wa"(c.raw) : "wa"(a.raw), "wa"(b.raw));
    return c;
#else
    return join(fma(low(a), low(b), low(c)), fma(high(a), high(b), high(c)));
#endif
  }
}

// a * b + c, in whichever way is faster.
template <class T, int N>
OPC_INLINE Vec<T, N> mulAdd(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
  if constexpr (kHasFma && kIsFloat<T>) {
    return fma(a, b, c);
  } else {
    return a * b + c;
  }
}

template <class A, class B, class C, class V = detail::Common<A, detail::Wider<B, C>>>
OPC_INLINE V mulAdd(A a, B b, C c) {
  return mulAdd(V(a), V(b), V(c));
}

template <class A, class B, class C, class V = detail::Common<A, detail::Wider<B, C>>>
OPC_INLINE V fma(A a, B b, C c) {
  return fma(V(a), V(b), V(c));
}

namespace detail {

template <class T>
inline constexpr UintOf<T> kSignBit = UintOf<T>{1} << (kBits<T> - 1);

// Adding this to a much smaller number rounds it to an integer, and leaves that in the low bits of the sum.
template <class T>
inline constexpr T kRounder = T{1.5} * kTwoTo<T, kFractionBits<T>>;

// x, negated where the sign bit of `sign` is set.
template <class T, int N, class S>
OPC_INLINE Vec<T, N> flipSign(Vec<T, N> x, Vec<S, N> sign) {
  return as<T>(bitsOf(x) ^ (bitsOf(sign) & kSignBit<T>));
}

// Keeps the compiler from fusing the product that made x into its uses.
template <class T, int N>
OPC_INLINE Vec<T, N> rounded(Vec<T, N> x) {
  if constexpr (kSplit<T, N>) {
    return join(rounded(x.raw.low), rounded(x.raw.high));
  } else if constexpr (kSse2) {
    return x86::opaque(x);
  } else {
    auto raw = x.raw;
#ifdef __aarch64__
    __asm__("" : "+w"(raw));
#else
    __asm__("" : "+m"(raw));
#endif
    return make<T, N>(raw);
  }
}

// In the order of x86's encoding.
enum class Rounding : uint8_t { Nearest, Down, Up, TowardZero };

template <Rounding Mode, class T, int N>
OPC_INLINE Vec<T, N> roundToInteger(Vec<T, N> x) {
  static_assert(kIsFloat<T>);
  if constexpr (kSplit<T, N>) {
    return join(roundToInteger<Mode>(x.raw.low), roundToInteger<Mode>(x.raw.high));
  } else if constexpr (kAvx2 && N == 1) {
    return low(roundToInteger<Mode>(join(x, x)));
  } else if constexpr (kAvx2) {
    return x86::roundToInteger<static_cast<int>(Mode)>(x);
  } else {
    constexpr T kIntegersFrom = kTwoTo<T, kFractionBits<T>>;
    const Vec<T, N> size = abs(x);
    Vec<T, N> r = size + kIntegersFrom - kIntegersFrom;
    if constexpr (Mode == Rounding::TowardZero) r = r - select(r > size, T{1}, T{0});
    if constexpr (Mode == Rounding::Down) r = abs(flipSign(r, x) - select(flipSign(r, x) > x, T{1}, T{0}));
    if constexpr (Mode == Rounding::Up) r = abs(flipSign(r, x) + select(flipSign(r, x) < x, T{1}, T{0}));
    return select(size < kIntegersFrom, flipSign(r, x), x);
  }
}

template <class T, int N>
OPC_INLINE Vec<T, N> divideFloats(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (kSplit<T, N>) {
    a.raw = {divideFloats(a.raw.low, b.raw.low), divideFloats(a.raw.high, b.raw.high)};
  } else {
    a.raw = a.raw / b.raw;
  }
  return a;
}

template <class T, int N>
OPC_INLINE Vec<T, N> divideIntegers(Vec<T, N> a, Vec<T, N> b);

}  // namespace detail

template <class T, int N>
OPC_INLINE Vec<T, N> operator/(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (kIsFloat<T>) {
    return detail::divideFloats(a, b);
  } else {
    return detail::divideIntegers(a, b);
  }
}
OPC_SIMD_BROADCASTING(operator/)

template <class T, int N>
OPC_INLINE Vec<T, N> copysign(Vec<T, N> size, Vec<T, N> sign) {
  return detail::as<T>(detail::bitsOf(abs(size)) | (detail::bitsOf(sign) & detail::kSignBit<T>));
}
OPC_SIMD_BROADCASTING(copysign)

template <class T, int N>
OPC_INLINE Vec<T, N> round(Vec<T, N> x) {
  return detail::roundToInteger<detail::Rounding::Nearest>(x);
}

template <class T, int N>
OPC_INLINE Vec<T, N> floor(Vec<T, N> x) {
  return detail::roundToInteger<detail::Rounding::Down>(x);
}

template <class T, int N>
OPC_INLINE Vec<T, N> ceil(Vec<T, N> x) {
  return detail::roundToInteger<detail::Rounding::Up>(x);
}

template <class T, int N>
OPC_INLINE Vec<T, N> trunc(Vec<T, N> x) {
  return detail::roundToInteger<detail::Rounding::TowardZero>(x);
}

template <class T, int N>
OPC_INLINE Vec<T, N> sqrt(Vec<T, N> x) {
  static_assert(kIsFloat<T>);
  if constexpr (kSse2 && N == 1) {
    return low(sqrt(join(x, x)));  // the builtin would set errno
  } else if constexpr (N == 1) {
    return kBytes<T> == 4 ? __builtin_sqrtf(x.raw) : __builtin_sqrt(x.raw);
  } else if constexpr (detail::kSplit<T, N>) {
    return join(sqrt(x.raw.low), sqrt(x.raw.high));
  } else if constexpr (kSse2) {
    return x86::squareRoot(x);
  } else {
#ifdef __aarch64__
    if constexpr (kBytes<T> == 4) __asm__("fsqrt %0.4s, %0.4s" : "+w"(x.raw));
    if constexpr (kBytes<T> == 8) __asm__("fsqrt %0.2d, %0.2d" : "+w"(x.raw));
    return x;
#else
    return join(sqrt(low(x)), sqrt(high(x)));
#endif
  }
}

template <class T, int N>
OPC_INLINE Vec<T, N> rsqrt(Vec<T, N> x) {
  if constexpr (!kAvx512 || kBytes<T> == 8) {
    return T{1} / sqrt(x);
  } else if constexpr (N == 1) {
    return low(rsqrt(join(x, x)));
  } else if constexpr (detail::kSplit<T, N>) {
    return join(rsqrt(x.raw.low), rsqrt(x.raw.high));
  } else {
    const Vec<T, N> estimate = x86::estimateRsqrt(x);
    const Vec<T, N> error = mulAdd(x * estimate, -estimate, 1);
    // The error is NaN for zero and infinity, whose estimates are exact.
    return select(error == error, mulAdd(estimate * T{0.5}, error, estimate), estimate);
  }
}

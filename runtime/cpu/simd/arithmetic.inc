// Operators, comparisons and choices.

namespace detail {

// The type in which a sum or product wraps. Scalars under 32 bits would be promoted to int, which overflows.
template <class T, int N>
using Wrapping = Raw<std::conditional_t<kIsFloat<T>, T, Uint<(N == 1 && kBytes<T> < 4 ? 4 : kBytes<T>)>>, N>;

}  // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators

// Complex numbers overload some of these.
#define OPC_SIMD_ARITHMETIC(op)                                          \
  template <class T, int N>                                              \
  OPC_INLINE Vec<T, N> operator op(Vec<T, N> a, Vec<T, N> b) {           \
    static_assert(kIsInteger<T> || kIsFloat<T>);                         \
    if constexpr (detail::kSplit<T, N>) {                                \
      a.raw = {a.raw.low op b.raw.low, a.raw.high op b.raw.high};        \
    } else {                                                             \
      using Wrapping = detail::Wrapping<T, N>;                           \
      a.raw = (detail::Raw<T, N>)((Wrapping)(a.raw)op(Wrapping)(b.raw)); \
    }                                                                    \
    return a;                                                            \
  }                                                                      \
  OPC_SIMD_BROADCASTING(operator op)

OPC_SIMD_ARITHMETIC(+)
OPC_SIMD_ARITHMETIC(-)
OPC_SIMD_ARITHMETIC(*)
OPC_SIMD_ARITHMETIC(&)
OPC_SIMD_ARITHMETIC(|)
OPC_SIMD_ARITHMETIC(^)
#undef OPC_SIMD_ARITHMETIC

#define OPC_SIMD_COMPARISON(op)                                   \
  template <class T, int N>                                       \
  OPC_INLINE Mask<T, N> operator op(Vec<T, N> a, Vec<T, N> b) {   \
    static_assert(!kIsNarrow<T>);                                 \
    Mask<T, N> r;                                                 \
    if constexpr (detail::kSplit<T, N>) {                         \
      r.raw = {a.raw.low op b.raw.low, a.raw.high op b.raw.high}; \
    } else {                                                      \
      r.raw = (decltype(r.raw))(a.raw op b.raw);                  \
    }                                                             \
    return r;                                                     \
  }                                                               \
  OPC_SIMD_BROADCASTING(operator op)

OPC_SIMD_COMPARISON(==)
OPC_SIMD_COMPARISON(!=)
OPC_SIMD_COMPARISON(<)
OPC_SIMD_COMPARISON(<=)
OPC_SIMD_COMPARISON(>)
OPC_SIMD_COMPARISON(>=)
#undef OPC_SIMD_COMPARISON

#define OPC_SIMD_LOGICAL(op, bitwise)                             \
  template <class T, int N>                                       \
  OPC_INLINE Vec<T, N> operator op(Vec<T, N> a, Vec<T, N> b) {    \
    static_assert(kIsTruth<T>);                                   \
    if constexpr (detail::kSplit<T, N>) {                         \
      a.raw = {a.raw.low op b.raw.low, a.raw.high op b.raw.high}; \
    } else {                                                      \
      a.raw = a.raw bitwise b.raw;                                \
    }                                                             \
    return a;                                                     \
  }                                                               \
  OPC_SIMD_BROADCASTING(operator op)

OPC_SIMD_LOGICAL(&&, &)
OPC_SIMD_LOGICAL(||, |)
#undef OPC_SIMD_LOGICAL

// NOLINTEND(bugprone-macro-parentheses)

template <class T, int N>
OPC_INLINE Vec<T, N> operator!(Vec<T, N> x) {
  static_assert(kIsTruth<T>);
  if constexpr (detail::kSplit<T, N>) {
    x.raw = {!x.raw.low, !x.raw.high};
  } else if constexpr (N == 1) {
    x.raw = !x.raw;
  } else {
    x.raw = ~x.raw;
  }
  return x;
}

template <class T, int N>
OPC_INLINE Vec<T, N> operator+(Vec<T, N> x) {
  return x;
}

template <class T, int N>
OPC_INLINE Vec<T, N> operator-(Vec<T, N> x) {
  if constexpr (kIsInteger<T>) {
    x = Vec<T, N>{} - x;
  } else if constexpr (kIsComplex<T>) {
    x.raw = {-x.raw.re, -x.raw.im};
  } else if constexpr (detail::kSplit<T, N>) {
    x.raw = {-x.raw.low, -x.raw.high};
  } else {
    static_assert(kIsFloat<T>);
    x.raw = -x.raw;
  }
  return x;
}

template <class T, int N>
OPC_INLINE Vec<T, N> operator~(Vec<T, N> x) {
  return x ^ static_cast<T>(-1);
}

template <class T, int N>
OPC_INLINE Vec<T, N> andNot(Vec<T, N> a, Vec<T, N> b) {
  return a & ~b;
}
OPC_SIMD_BROADCASTING(andNot)

template <class T, int N, class B>
OPC_INLINE Vec<T, N>& operator+=(Vec<T, N>& a, B b) {
  return a = a + b;
}

template <class T, int N, class B>
OPC_INLINE Vec<T, N>& operator*=(Vec<T, N>& a, B b) {
  return a = a * b;
}

namespace detail {

// One register, with the bits that any of those of `x` has.
template <class T, int N>
OPC_INLINE auto bitsOfAny(Vec<T, N> x) {
  if constexpr (kSplit<T, N>) {
    return bitsOfAny(x.raw.low | x.raw.high);
  } else {
    return x;
  }
}

template <class T, int N>
OPC_INLINE Vec<T, N> blend(Mask<T, N> mask, Vec<T, N> a, Vec<T, N> b) {
  if constexpr (kIsComplex<T>) {
    a.raw = {blend(mask, a.raw.re, b.raw.re), blend(mask, a.raw.im, b.raw.im)};
  } else if constexpr (kSplit<T, N>) {
    a.raw = {blend(mask.raw.low, a.raw.low, b.raw.low), blend(mask.raw.high, a.raw.high, b.raw.high)};
  } else if constexpr (N == 1 || kAvx512) {
    a.raw = mask.raw ? a.raw : b.raw;
  } else if constexpr (kAvx2) {
    a.raw = mask.raw < 0 ? a.raw : b.raw;  // a blend reads the signs
  } else {
    using Bits = decltype(mask.raw);
#ifdef __SSE2__
    // GCC 12 merges masks of 64-bit lanes into a choice that SSE2 lacks, and then crashes.
    if constexpr (kBytes<T> == 8) asm("" : "+x"(mask.raw));
#endif
    a.raw = (Raw<T, N>)((mask.raw & (Bits)a.raw) | (~mask.raw & (Bits)b.raw));
  }
  return a;
}

}  // namespace detail

template <class C, class A, class B, int N = detail::kSizeOf<detail::Common<C, detail::Wider<A, B>>>>
OPC_INLINE auto select(C condition, A a, B b) {
  using T = typename detail::ElementOf<detail::Wider<A, B>>::Type;
  return detail::blend<T, N>(Mask<T, N>(condition), Vec<T, N>(a), Vec<T, N>(b));
}

template <class T, int N>
OPC_INLINE Vec<T, N> greaterOf(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (detail::kSplit<T, N>) {
    a.raw = {greaterOf(a.raw.low, b.raw.low), greaterOf(a.raw.high, b.raw.high)};
  } else if constexpr (kSse2 && kIsFloat<T> && N > 1) {
    a = x86::greaterOf(a, b);
  } else {
    a.raw = a.raw > b.raw ? a.raw : b.raw;
  }
  return a;
}
OPC_SIMD_BROADCASTING(greaterOf)

template <class T, int N>
OPC_INLINE Vec<T, N> lesserOf(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (detail::kSplit<T, N>) {
    a.raw = {lesserOf(a.raw.low, b.raw.low), lesserOf(a.raw.high, b.raw.high)};
  } else if constexpr (kSse2 && kIsFloat<T> && N > 1) {
    a = x86::lesserOf(a, b);
  } else {
    a.raw = a.raw < b.raw ? a.raw : b.raw;
  }
  return a;
}
OPC_SIMD_BROADCASTING(lesserOf)

namespace detail {

template <bool Greater, class V>
OPC_INLINE V secondIfUnordered(V a, V b) {
  if constexpr (Greater) {
    return greaterOf(a, b);
  } else {
    return lesserOf(a, b);
  }
}

// Whether the compiler can see that the operand is one number for all lanes, and not NaN.
template <class T, class A>
OPC_INLINE bool isConstantNumber(A operand) {
  if constexpr (kSizeOf<A> > 1) {
    return false;
  } else {
    const T value = operand;
    return __builtin_constant_p(value) && value == value;
  }
}

template <bool Greater, class V, class A, class B>
OPC_INLINE V extreme(A first, B second) {
  using T = typename V::Element;
  const V a(first);
  const V b(second);
  if constexpr (!kIsFloat<T>) {
    return secondIfUnordered<Greater>(a, b);
  } else {
    if (isConstantNumber<T>(first)) return secondIfUnordered<Greater>(a, b);
    if (isConstantNumber<T>(second)) return secondIfUnordered<Greater>(b, a);
    const V chosen = secondIfUnordered<Greater>(a, b);
    if constexpr (kSse2 && !kAvx512 && V::kSize > 1) {
      return as<T>(bitsOf(chosen) | bitsOf(a != a));  // all ones is a NaN, and this is cheaper than a blend
    } else {
      return blend(a != a, a, chosen);
    }
  }
}

}  // namespace detail

template <class A, class B, class V = detail::Common<A, B>>
OPC_INLINE V max(A a, B b) {
  return detail::extreme<true, V>(a, b);
}

template <class A, class B, class V = detail::Common<A, B>>
OPC_INLINE V min(A a, B b) {
  return detail::extreme<false, V>(a, b);
}

template <class X, class A, class B, class V = detail::Common<X, detail::Wider<A, B>>>
OPC_INLINE V clamp(X x, A low, B high) {
  return min(max(V(x), low), high);
}

template <class T, int N>
OPC_INLINE Vec<T, N> abs(Vec<T, N> x) {
  if constexpr (kIsFloat<T>) {
    return detail::as<T>(detail::bitsOf(x) & kMaxInteger<IntOf<T>>);
  } else if constexpr (kIsSigned<T>) {
    return greaterOf(x, -x);
  } else {
    static_assert(kIsInteger<T>);
    return x;
  }
}

template <class T, int N>
OPC_INLINE Vec<T, N> iota(Plain<T> first = 0) {
  if constexpr (N == 1) {
    return first;
  } else if constexpr (detail::kSplit<T, N>) {
    return join(iota<T, N / 2>(), iota<T, N / 2>(N / 2)) + first;
  } else {
    return detail::laneNumbers<T, N>(UpTo<N>{}) + first;
  }
}

// `count` is from 0 to N.
template <class T, int N>
OPC_INLINE Mask<T, N> firstLanes(int64_t count) {
  // SSE2 cannot compare 64-bit integers.
  using Number = std::conditional_t<kBytes<Part<T>> == 8 && N != 1, double, IntOf<Part<T>>>;
  return iota<Number, N>() < static_cast<Number>(static_cast<int>(count));
}

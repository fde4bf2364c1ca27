// exp, exp2 and expm1, and tanh and erf, which are built on them.

namespace detail {

#define OPC_SHARED OPC_INLINE
#include "runtime/math/extended.inc"
#undef OPC_SHARED

template <class T, int N>
OPC_INLINE Vec<T, N> fromExponentField(Vec<UintOf<T>, N> field) {
  return as<T>(shiftLeft(field, kFractionBits<T>));
}

// An integer n, from which 2^n can be made even where that is beyond the range of T.
template <class T, int N>
struct Exponent {
  static constexpr T kOffset = kRounder<T> + 2 * kExponentBias<T>;
  Vec<T, N> sum;  // n + kOffset

  OPC_INLINE Vec<T, N> value() const { return sum - kOffset; }

  // x * 2^n for x near 1, rounded once.
  OPC_INLINE Vec<T, N> scale(Vec<T, N> x) const {
    if constexpr (kAvx512) {
      return x86::scale(x, value());
    } else {
      const auto half = shiftRight(bitsOf(sum), 1);
      // Fused into a later sum, the last product would not overflow or round as a value of exp does.
      return rounded(x * fromExponentField<T>(half) * fromExponentField<T>(bitsOf(sum) - half));
    }
  }
};

// exp overflows or gives zero well before this.
template <class T>
inline constexpr T kExpLimit = kExponentBias<T>;

template <class T, int N>
OPC_INLINE Vec<T, N> subtractLn2Times(Vec<T, N> x, Vec<T, N> n) {
  return mulAdd(n, -Fitted<T>::kLn2Low, mulAdd(n, -Fitted<T>::kLn2High, x));
}

// exp(r) - 1 for r within ln(2)/2 of zero.
template <class T, int N>
OPC_INLINE Vec<T, N> expm1Reduced(Vec<T, N> r) {
  return mulAdd(polynomial<Fitted<T>::kExpm1>(r), r * r, r);
}

// exp(x) - 1, where 2^(x / ln(2)) is a normal number. The reduction's error grows with x, which suits callers that
// flatten out.
template <class T, int N>
OPC_INLINE Vec<T, N> expm1Moderate(Vec<T, N> x) {
  constexpr T kOffset = kRounder<T> + kExponentBias<T>;
  const Vec<T, N> sum = mulAdd(x, Fitted<T>::kLog2E, kOffset);
  const Vec<T, N> power = fromExponentField<T>(bitsOf(sum));
  return mulAdd(power, expm1Reduced(mulAdd(sum - kOffset, -Fitted<T>::kLn2, x)), power - 1);
}

template <int N, int Count, int... I>
OPC_INLINE Vec<float, N> hornerByPiece(Vec<float, N> x, Vec<uint32_t, N> piece, const float (&pieces)[Count][32],
                                       Indices<I...>) {
  Vec<float, N> sum = x86::lookUp(pieces[Count - 1], piece);
  ((sum = mulAdd(sum, x, x86::lookUp(pieces[Count - 2 - I], piece))), ...);
  return sum;
}

// AVX-512: for each lane, the one of 32 polynomials that `size * density` rounds to, at x.
template <int N, int Count>
OPC_INLINE Vec<float, N> piecewise(Vec<float, N> x, Vec<float, N> size, float density,
                                   const float (&pieces)[Count][32]) {
  return hornerByPiece(x, bitsOf(mulAdd(size, density, kRounder<float>)), pieces, UpTo<Count - 1>{});
}

// With AVX-512 floats are reduced to multiples of 1/32, for which a table has the powers of two.
template <class T>
inline constexpr bool kUsesTables = kAvx512 && kBytes<T> == 4;
inline constexpr float kTableRounder = kRounder<float> / 32;

// The polynomial is positive everywhere, so a huge argument overflows as it should whatever is left in `r`.
template <const auto& Coefficients, int N>
OPC_INLINE Vec<float, N> expByTable(Vec<float, N> sum, Vec<float, N> r) {
  return x86::scale(x86::lookUp(fitted::kPowersOfTwo, bitsOf(sum)) * polynomial<Coefficients>(r), sum - kTableRounder);
}

// Whether all lanes, none of them negative, are below the limit. Of a double, only the upper half counts in full.
template <class T, int N>
OPC_INLINE bool isWithin(Vec<T, N> x, Plain<T> limit) {
  if constexpr (kSplit<T, N>) {
    return isWithin(as<T>(greaterOf(as<int32_t>(x.raw.low), as<int32_t>(x.raw.high))), limit);
  } else {
    return all(x < limit);
  }
}

struct Exp {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    if constexpr (kUsesTables<T>) {
      const Vec<T, N> sum = mulAdd(x, Fitted<T>::kLog2E, kTableRounder);
      return expByTable<fitted::kExpBetweenEntries>(sum, subtractLn2Times(x, sum - kTableRounder));
    } else {
      if constexpr (kAvx2 && !kAvx512 && N > kLanes<T>) {
        // The same bits, where 2^n can simply be added to the exponent.
        if (__builtin_expect(isWithin(abs(x), (kExponentBias<T> - 3) * Fitted<T>::kLn2), true)) {
          const Vec<T, N> sum = mulAdd(x, Fitted<T>::kLog2E, kRounder<T>);
          const Vec<T, N> reduced = polynomial<Fitted<T>::kExp>(subtractLn2Times(x, sum - kRounder<T>));
          return as<T>(bitsOf(reduced) + shiftLeft(bitsOf(sum), kFractionBits<T>));
        }
      }
      x = lesserOf(kExpLimit<T>, greaterOf(-kExpLimit<T>, x));
      const Exponent<T, N> n{mulAdd(x, Fitted<T>::kLog2E, Exponent<T, N>::kOffset)};
      return n.scale(polynomial<Fitted<T>::kExp>(subtractLn2Times(x, n.value())));
    }
  }
};

struct Exp2 {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    if constexpr (kUsesTables<T>) {
      const Vec<T, N> sum = x + kTableRounder;
      return expByTable<fitted::kExp2BetweenEntries>(sum, x - (sum - kTableRounder));
    } else {
      constexpr T kLimit = kExpLimit<T> * T{1.5};
      x = lesserOf(kLimit, greaterOf(-kLimit, x));
      const Exponent<T, N> n{x + Exponent<T, N>::kOffset};
      return n.scale(polynomial<Fitted<T>::kExp2>(x - n.value()));
    }
  }
};

struct Expm1 {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    // Half of 2^n is finite whenever the result is.
    constexpr T kOffset = kRounder<T> + (kExponentBias<T> - 1);
    constexpr T kOverflows = (kExponentBias<T> + 1.25) * Fitted<T>::kLn2;
    const Vec<T, N> limited = lesserOf(kOverflows, greaterOf(-50, x));
    const Vec<T, N> sum = mulAdd(limited, Fitted<T>::kLog2E, kOffset);
    const Vec<T, N> n = sum - kOffset;
    const Vec<T, N> reduced = expm1Reduced(subtractLn2Times(limited, n));
    const Vec<T, N> half = fromExponentField<T>(bitsOf(sum));
    // Halving a subnormal would lose a bit.
    return copysign(select(n == 0, reduced, mulAdd(half, reduced, half - T{0.5}) * 2), x);
  }
};

struct Tanh {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    if constexpr (kUsesTables<T>) {
      const Vec<T, N> size = lesserOf(31 / fitted::kTanhDensity, abs(x));
      return flipSign(piecewise(size, size, fitted::kTanhDensity, fitted::kTanhPieces), x);
    } else {
      const Vec<T, N> size = lesserOf(20, abs(x));
      const Vec<T, N> grown = expm1Moderate(size + size);
      return flipSign(grown / (grown + 2), x);
    }
  }
};

struct Erf {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    if constexpr (kUsesTables<T>) {
      static_assert(fitted::kErfDensity == 1 << 3);
      const Vec<T, N> size = lesserOf(31 / fitted::kErfDensity, abs(x));
      return flipSign(piecewise(x86::dropRounded<3>(size), size, fitted::kErfDensity, fitted::kErfPieces), x);
    } else if constexpr (kBytes<T> == 4) {
      const Vec<T, N> size = lesserOf(Fitted<T>::kErfLimit, abs(x));
      return copysign(expm1Moderate(mulAdd(polynomial<Fitted<T>::kLogErfc>(size), size, -size)), x);
    } else {
      const Vec<T, N> size = lesserOf(Fitted<T>::kErfLimit, abs(x));
      const Vec<T, N> near = mulAdd(polynomial<Fitted<T>::kErf>(size * size), size, size);
      const Vec<T, N> far = -expm1Moderate(polynomial<Fitted<T>::kLogErfc>(size - 1));
      return flipSign(select(size < 1, near, far), x);
    }
  }
};

}  // namespace detail

#define OPC_SIMD_FUNCTION(name, Function)           \
  template <class T, int N>                         \
  OPC_INLINE Vec<T, N> name(Vec<T, N> x) {          \
    static_assert(kIsFloat<T>);                     \
    return detail::byRegister<detail::Function>(x); \
  }

OPC_SIMD_FUNCTION(exp, Exp)
OPC_SIMD_FUNCTION(exp2, Exp2)
OPC_SIMD_FUNCTION(expm1, Expm1)
OPC_SIMD_FUNCTION(tanh, Tanh)
OPC_SIMD_FUNCTION(erf, Erf)

// log, log2, log10, log1p and pow.

namespace detail {

// A positive finite number as 2^exponent * (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
template <class T, int N>
struct Decomposed {
  Vec<T, N> exponent;
  Vec<T, N> fraction;
};

template <class T, int N>
OPC_INLINE Decomposed<T, N> decompose(Vec<T, N> x) {
  using Bits = UintOf<T>;
  constexpr int kShift = kFractionBits<T>;
  constexpr T kIntegers = kTwoTo<T, kShift>;
  const auto lowest = __builtin_bit_cast(Bits, Fitted<T>::kSqrtHalf);
  const auto subnormal = x < kTwoTo<T, 1 - kExponentBias<T>>;
  const auto moved = bitsOf(x * select(subnormal, kIntegers, T{1})) + ((Bits{kExponentBias<T>} << kShift) - lowest);
  const Vec<T, N> field = as<T>(shiftRight(moved, kShift) | __builtin_bit_cast(Bits, kIntegers));
  return {field - select(subnormal, kIntegers + kExponentBias<T> + kShift, kIntegers + kExponentBias<T>),
          as<T>((moved & ((Bits{1} << kShift) - 1)) + lowest) - 1};
}

// log(1 + f) - f, for the fraction f of a decomposed number.
template <class T, int N>
OPC_INLINE Vec<T, N> logExcess(Vec<T, N> f) {
  if constexpr (kBytes<T> == 4) {
    return polynomial<Fitted<T>::kLog>(f) * (f * f);
  } else {
    // log(1 + f) is 2 atanh(s), and 2s is f - sf.
    const Vec<T, N> s = f / (f + 2);
    const Vec<T, N> square = s * s;
    return s * mulAdd(polynomial<Fitted<T>::kAtanh>(square), square, -f);
  }
}

// `result` where x is positive and finite, and otherwise the logarithm of x to any base.
template <class T, int N>
OPC_INLINE Vec<T, N> withSpecialLogs(Vec<T, N> x, Vec<T, N> result) {
  return select(x > 0, select(x < kInfinity<T>, result, x), select(x == 0, -kInfinity<T>, kNan<T>));
}

// log(x) + small
template <class T, int N>
OPC_INLINE Vec<T, N> logPlus(Vec<T, N> x, Vec<T, N> small) {
  const Decomposed<T, N> parts = decompose(x);
  const Vec<T, N> tail = mulAdd(parts.exponent, Fitted<T>::kLn2Low, logExcess(parts.fraction) + small);
  return withSpecialLogs(x, mulAdd(parts.exponent, Fitted<T>::kLn2High, tail + parts.fraction));
}

struct Log {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    return logPlus(x, Vec<T, N>(-T{0}));  // adding -0 changes nothing, so it is compiled away
  }
};

struct Log2 {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    const Decomposed<T, N> parts = decompose(x);
    return withSpecialLogs(x, mulAdd(logExcess(parts.fraction) + parts.fraction, Fitted<T>::kLog2E, parts.exponent));
  }
};

// The exponent's share is nearly exact, which makes the result exact for a power of ten.
struct Log10 {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    const Decomposed<T, N> parts = decompose(x);
    const Vec<T, N> tail =
        mulAdd(logExcess(parts.fraction), Fitted<T>::kLog10E, parts.exponent * Fitted<T>::kLog2To10Low);
    const Vec<T, N> fraction = mulAdd(parts.fraction, Fitted<T>::kLog10E, tail);
    return withSpecialLogs(x, mulAdd(parts.exponent, Fitted<T>::kLog2To10High, fraction));
  }
};

struct Log1p {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    const Vec<T, N> sum = x + 1;
    return select(sum == 1, x, logPlus(sum, (x - (sum - 1)) / sum));
  }
};

// log(x) to about 64 bits, as 2s + 2s^3/3 + ... with s = f / (2 + f); pow multiplies its error by up to 745.
template <int N>
OPC_INLINE Extended<Vec<double, N>> extendedLog(Vec<double, N> x) {
  using V = Vec<double, N>;
  using Constants = Fitted<double>;
  const Decomposed<double, N> parts = decompose(x);
  const Extended<V> divisor = exactSum(V(2), parts.fraction);
  const V inverse = 1 / divisor.high;
  const V s = rounded(parts.fraction * inverse);
  const Extended<V> back = exactProduct(s, divisor.high);
  const V sLow = ((parts.fraction - back.high) - back.low - s * divisor.low) * inverse;

  const Extended<V> square = exactProduct(s, s);
  const Extended<V> cube = exactProduct(square.high, s);
  const Extended<V> factor =
      exactSum(V(2.0 / 3), rounded(polynomial<Constants::kAtanhTail>(square.high) * square.high));
  const Extended<V> term = exactProduct(cube.high, factor.high);
  const V termLow =
      term.low + cube.high * (factor.low + Constants::kTwoThirdsLow) + mulAdd(square.low, s, cube.low) * factor.high;

  const Extended<V> first = exactSum(parts.exponent * Constants::kLn2High, s + s);
  const Extended<V> second = exactSum(first.high, term.high);
  const V slope = mulAdd(mulAdd(square.high, 2, 2), square.high, 2);
  return exactSum(second.high,
                  mulAdd(parts.exponent, Constants::kLn2Low, first.low + second.low + termLow + sLow * slope));
}

// x is not negative.
template <class T, int N>
OPC_INLINE Vec<T, N> positivePower(Vec<T, N> x, Vec<T, N> y) {
  if constexpr (kBytes<T> == 4) {
    return cast<float>(exp2(cast<double>(y) * byRegister<Log2>(cast<double>(x))));
  } else {
    const auto logarithm = extendedLog(x);
    const auto product = exactProduct(y, withSpecialLogs(x, logarithm.high));
    const Vec<T, N> tail = select(abs(product.high) < kExpLimit<T>, mulAdd(y, logarithm.low, product.low), 0);
    const Vec<T, N> limited = lesserOf(kExpLimit<T>, greaterOf(-kExpLimit<T>, product.high));
    const Exponent<T, N> n{mulAdd(limited, Fitted<T>::kLog2E, Exponent<T, N>::kOffset)};
    return n.scale(expm1Reduced(subtractLn2Times(limited, n.value()) + tail) + 1);
  }
}

struct Pow {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x, Vec<T, N> y) {
    const Vec<T, N> size = select(y == 0 || (abs(x) == 1 && y == y) || x == 1, 1, positivePower(abs(x), y));
    const auto whole = round(y) == y;
    const auto odd = whole && round(y * T{0.5}) != y * T{0.5};
    return select(x < 0 && x > -kInfinity<T> && !whole, kNan<T>, select(odd, flipSign(size, x), size));
  }
};

}  // namespace detail

OPC_SIMD_FUNCTION(log, Log)
OPC_SIMD_FUNCTION(log2, Log2)
OPC_SIMD_FUNCTION(log10, Log10)
OPC_SIMD_FUNCTION(log1p, Log1p)

template <class T, int N>
OPC_INLINE Vec<T, N> pow(Vec<T, N> x, Vec<T, N> y) {
  return detail::byRegister<detail::Pow>(x, y);
}
OPC_SIMD_BROADCASTING(pow)

// Division of floats by one number, with the same result as `/`.

template <class T>
struct Divisor {
  T value;
  Part<T> reciprocal;  // NaN unless it serves

  OPC_INLINE explicit Divisor(Scalar<T> divisor) : value(divisor), reciprocal() {
    if constexpr (kAvx2 && kIsFloat<T>) {
      reciprocal = value > kTwoTo<T, -60> && value < kTwoTo<T, 60> ? 1 / value : kNan<T>;
    }
  }
};

namespace detail {

// A product with the rounded reciprocal, corrected once by its residual, is the correctly rounded quotient unless
// something overflows, which makes it NaN, or underflows. `Coarse` says that the last bit of a tiny one is not needed.
template <bool Coarse, class T, int N>
OPC_INLINE Vec<T, N> byReciprocal(Vec<T, N> x, Divisor<T> divisor) {
  const Vec<T, N> reciprocal(divisor.reciprocal);
  const Vec<T, N> estimate = x * reciprocal;
  const Vec<T, N> quotient = mulAdd(mulAdd(estimate, divisor.value, -x), -reciprocal, estimate);
  // A tiny number has its two top exponent bits clear. Taking 1 from zero sets them.
  constexpr UintOf<T> kTop = UintOf<T>{3} << (kBits<T> - 3);
  bool right = false;
  if constexpr (Coarse) {
    right = !anyNan(quotient);
  } else if constexpr (kAvx512) {
    right = x86::havingBits(bitsOf(x) - 1, kTop, x86::ordered(quotient)) == kAllLanes<kLanes<T>>;
  } else {
    right = !any(((bitsOf(x) - 1) & kTop) == 0) && !anyNan(quotient);
  }
  return __builtin_expect(right, true) ? quotient : x / divisor.value;
}

// The divider works alongside, and takes its share of four registers.
template <bool Coarse, class T, int N>
OPC_INLINE Vec<T, N> quotientOf(Vec<T, N> x, Divisor<T> divisor) {
  if constexpr (!kIsFloat<T> || !kAvx2 || N < (Coarse || kAvx512 ? 1 : 4) * kLanes<T>) {
    return x / divisor.value;
  } else if constexpr (N < 4 * kLanes<T>) {
    return byReciprocal<Coarse>(x, divisor);
  } else if constexpr (!kAvx512) {
    return join(x.raw.low / divisor.value, byReciprocal<Coarse>(x.raw.high, divisor));
  } else {
    const auto first = join(low(x.raw.low) / divisor.value, byReciprocal<Coarse>(high(x.raw.low), divisor));
    return join(first, byReciprocal<Coarse>(x.raw.high, divisor));
  }
}

}  // namespace detail

template <class T, int N>
OPC_INLINE Vec<T, N> operator/(Vec<T, N> x, Divisor<T> divisor) {
  return detail::quotientOf<false>(x, divisor);
}

// round(x / divisor)
template <class T, int N>
OPC_INLINE Vec<T, N> roundQuotient(Vec<T, N> x, Divisor<T> divisor) {
  return round(detail::quotientOf<true>(x, divisor));
}

// convert<To>(round(x / divisor) + shift), after clamping it if there are two `bounds`.
// The quotient lies between the products of x with two numbers near the reciprocal, so if those round to the same
// integer, it does too. They are far enough apart that they never do where kRounder is too small to round them.
template <class To, int N, class T, class... Bounds>
OPC_INLINE Vec<To, N> quantize(Vec<T, N> x, Divisor<T> divisor, Plain<T> shift, Bounds... bounds) {
  if constexpr (kAvx2 && std::is_same_v<T, float> && N >= kLanes<T>) {
    using detail::as, detail::kRounder;
    constexpr T kMargin = 3 * kTwoTo<T, -kFractionBits<T>>;
    const T shifted = kRounder<T> + shift;
    const bool serves = shifted - kRounder<T> == shift && shift * shift <= 0x1p32F && ((bounds == bounds) && ...);
    const T rounder = serves ? shifted : kNan<T>;
    const Vec<T, N> sum = mulAdd(x, divisor.reciprocal * (1 - kMargin), rounder);
    const Vec<T, N> gap = mulAdd(x, divisor.reciprocal * (1 + kMargin), rounder) - sum;
    if (__builtin_expect(all(detail::bitsOfAny(as<int32_t>(gap)) == 0), true)) {
      const auto whole = as<int32_t>(sum) - __builtin_bit_cast(int32_t, kRounder<T>);
      const Vec<To, N> result = detail::narrowSaturating<To>(whole);
      if constexpr (sizeof...(bounds) == 0) {
        return result;
      } else {
        return clamp(result, convert<To>(scalar<T>(bounds))...);
      }
    }
  }
  const Vec<T, N> exact = round(x / divisor.value) + shift;
  if constexpr (sizeof...(bounds) == 0) {
    return convert<To>(exact);
  } else {
    return convert<To>(clamp(exact, bounds...));
  }
}

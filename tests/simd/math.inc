// The math builtins and complex arithmetic, against the C library in a wider type where the target has one.

// PowerPC's long double is a pair of doubles, which is imprecise near underflow.
using Widest = std::conditional_t<std::numeric_limits<long double>::digits == 106, double, long double>;
template <class T>
using Wide = std::conditional_t<kBytes<T> == 4, double, Widest>;

template <class T>
Wide<T> ulpOf(Wide<T> x) {
  using Limits = std::numeric_limits<T>;
  return std::fabs(x) < Limits::min() ? Limits::denorm_min()
                                      : std::ldexp(Wide<T>{1}, std::ilogb(x) + 1 - Limits::digits);
}

template <class T>
bool isNear(T result, Wide<T> exact) {
  const auto nearest = static_cast<T>(exact);
  if (exact == 0 || !std::isfinite(nearest)) return same(result, nearest);
  return std::signbit(result) == std::signbit(exact) && std::fabs(result - exact) <= 4 * ulpOf<T>(exact);
}

// Edge values, then bit patterns at even steps, then the range where functions vary most.
template <class T>
const T* arguments(int which) {
  static T values[2][kCount];
  for (int i = 0; i < kCount; ++i) {
    T& x = values[which][i];
    if (i < 1024) {
      x = value<T>(which, i);
    } else if (i < 2048 && which == 0) {
      x = __builtin_bit_cast(T, static_cast<UintOf<T>>((uint64_t(i) << 54 | randomBits() >> 10) >> (64 - kBits<T>)));
    } else {
      x = static_cast<T>(randomBetween(-1, 1) * (i % 4 == 0 ? 1.1 * kExponentBias<T> : i % 4 == 1 ? 10 : 2));
    }
  }
  return values[which];
}

template <class T>
__attribute__((noinline)) void compareNear(const char* what, const T* xs, const T* ys,
                                           Wide<T> (*exact)(Wide<T>, Wide<T>)) {
  for (int i = 0; i < kCount; ++i) {
    // A signalling NaN would be one more case, and which NaNs signal depends on the target.
    const Wide<T> expected = exact(std::isnan(xs[i]) ? NAN : xs[i], std::isnan(ys[i]) ? NAN : ys[i]);
    expect<T>(isNear(scratch<T>()[i], expected), what, xs[i], ys[i], scratch<T>()[i], static_cast<T>(expected));
  }
}

#define CHECK_NEAR(vector, exact)                    \
  for (int i = 0; i < kCount; i += N) {              \
    const auto x = load<N>(xs + i);                  \
    [[maybe_unused]] const auto y = load<N>(ys + i); \
    store(scratch<T>() + i, vector);                 \
  }                                                  \
  compareNear<T>(#vector, xs, ys, [](Wide<T> x, [[maybe_unused]] Wide<T> y) { return exact; });
#define CHECK_FUNCTION(name) CHECK_NEAR(name(x), std::name(x))

template <class T>
void testFunctions() {
  const T* xs = arguments<T>(0);
  const T* ys = arguments<T>(1);
  CHECK_NEAR(rsqrt(x), 1 / std::sqrt(x))
  CHECK_FUNCTION(exp)
  CHECK_FUNCTION(exp2)
  CHECK_FUNCTION(expm1)
  CHECK_FUNCTION(log)
  CHECK_FUNCTION(log2)
  CHECK_FUNCTION(log10)
  CHECK_FUNCTION(log1p)
  CHECK_FUNCTION(sin)
  CHECK_FUNCTION(cos)
  CHECK_FUNCTION(tan)
  CHECK_FUNCTION(tanh)
  CHECK_FUNCTION(erf)
  CHECK_FUNCTION(erfc)
  CHECK_NEAR(fmod(x, y), std::fmod(x, y))
  CHECK_NEAR(pow(x, y), std::pow(x, y))
  CHECK_NEAR(atan2(x, y), std::atan2(x, y))

  // Results that users expect to be exact.
  const Scalar<T> zero = xs[0];
  expect<T>(exp(zero) == 1 && exp(zero - INFINITY) == 0 && exp2(zero - 3) == 0.125 && log2(zero + 8) == 3, "exact exp");
  expect<T>(tanh(zero + INFINITY) == 1 && erf(zero - INFINITY) == -1 && cos(zero) == 1, "exact limits");
  expect<T>(rsqrt(zero + 1) == 1 && rsqrt(zero + 4) == 0.5, "exact rsqrt");
  for (int base = -12; base <= 12; ++base) {
    T power = 1;
    for (int exponent = 0; exponent <= 6; ++exponent, power *= static_cast<T>(base)) {
      expect<T>(pow(zero + base, exponent) == power, "exact pow", base, exponent);
    }
  }
}

// Small whole parts, scaled by powers of two from one end of the range to the other, have known results.
template <class P>
void testComplex() {
  using Z = opc::Complex<P>;
  using Limits = std::numeric_limits<P>;
  const auto scaled = [](int re, int im, int scale) { return Z{std::ldexp(P(re), scale), std::ldexp(P(im), scale)}; };
  const auto isClose = [](Z result, Z exact) {
    const P slack = 4 * static_cast<P>(ulpOf<P>(std::fmax(std::fabs(exact.re), std::fabs(exact.im))));
    return std::fabs(result.re - exact.re) <= slack && std::fabs(result.im - exact.im) <= slack;
  };
  for (int scale = Limits::min_exponent - Limits::digits; scale <= Limits::max_exponent - 4; ++scale) {
    const Vec<Z, N> a = scaled(-14, 8, scale);
    for (const int other : {scale, scale / 2, 0}) {
      const Z wide = (a / scaled(3, 1, other))[N - 1];
      const Z tall = (a / Vec<Z, N>(scaled(1, -3, other)))[0];
      const P unit = std::ldexp(P{1}, scale - other);
      expect<Z>(isClose(wide, {P(-3.4) * unit, P(3.8) * unit}) || scale - other < Limits::min_exponent, "/", scale,
                wide);
      expect<Z>(isClose(tall, {P(-3.8) * unit, P(-3.4) * unit}) || scale - other < Limits::min_exponent, "/", scale,
                tall);
    }
    expect<Z>(isClose((Vec<Z, N>(scaled(15, 15, scale)) / scaled(15, 15, scale))[0], {1, 0}), "z / z", scale);
    expect<Z>(abs(Vec<Z, N>(scaled(-5, 12, scale)))[0] == std::ldexp(P{13}, scale), "abs", scale);
  }
  const Vec<Z, N> a = scaled(1, 2, 0);
  const Vec<Z, N> b = complex(real(a) + 2, -imag(a));
  expect<Z>(all(a * b == Z{7, 4}) && all(a + conj(b) == Z{4, 4}) && !any(-a - b != Z{-4, 0}), "arithmetic");
  expect<Z>(reduceSum(a) == Z{N, 2 * N} && any(a != conj(a)), "reduceSum");
  expect<Z>(same((a / Z{})[0], Z{INFINITY, INFINITY}) && all(a / Z{INFINITY, 1} == Z{}), "special divisors");
  expect<Z>(abs(Vec<Z, N>(Z{NAN, -INFINITY}))[0] == INFINITY && all(isnan(abs(Vec<Z, N>(Z{1, NAN})))), "special abs");
}

void testMath() {
  // The doubles closest to a multiple of pi/2, of all and of the small ones. The C library's results are not as good.
  expect<double>(isNear(cos(Vec<double, N>(0x1.6ac5b262ca1ffp+849))[0], -0x1.14ae72e6ba22fp-61), "huge angle");
  expect<double>(isNear(cos(Vec<double, N>(0x1.6c6cbc45dc8dep+5))[0], -0x1.6d61b58c99c43p-61), "hard angle");
  testFunctions<float>();
  testFunctions<double>();
  testComplex<float>();
  testComplex<double>();
}

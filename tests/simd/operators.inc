// Operators and the exact builtins.

template <class T>
void testOrder() {
  CHECK_TRUTH(a == b)
  CHECK_TRUTH(a < b)
  CHECK_TRUTH((a >= b && a != c) || !(b <= c) || a > T(7))
  CHECK(select(a < b, c, T(3)), a < b ? c : 3)
  CHECK(max(a, b) + 0, reference::max(a, b))
  CHECK(min(a, b) + 0, reference::min(a, b))
  CHECK(clamp(a, T(1), T(17)), reference::min<T>(reference::max<T>(a, 1), 17))
  CHECK(greaterOf(a, b), a > b ? a : b)
}

template <class T, auto Divisor>
void testDivisionBy() {
  CHECK(divideBy<Divisor>(a), reference::quotient<T>(a, static_cast<T>(Divisor)))
  CHECK(remainderBy<Divisor>(a), reference::remainder<T>(a, static_cast<T>(Divisor)))
}

template <class T>
void testIntegers() {
  using U = uint64_t;
  testOrder<T>();
  CHECK(a * b + c, U(a) * U(b) + U(c))
  CHECK(-a - b, 0 - U(a) - U(b))
  CHECK(andNot(a | b, c) ^ (~a & b), ((a | b) & ~c) ^ (~a & b))
  CHECK(abs(a), std::signbit(a) ? 0 - U(a) : U(a))
  CHECK(a / b, reference::quotient(a, b))
  CHECK(a % b, reference::remainder(a, b))
  CHECK(a << b, reference::shiftLeft(a, b))
  CHECK(a >> b, reference::shiftRight(a, b))
  CHECK((a << 3) ^ (b >> 5) ^ (c >> -1) ^ (c << 256),
        reference::shiftLeft(a, 3) ^ (b >> 5) ^ reference::shiftRight(c, -1))
  testDivisionBy<T, 7>();
  testDivisionBy<T, 8>();
  testDivisionBy<T, -17>();
}

template <class T>
void testOddDivisors() {
  testDivisionBy<T, 0>();
  testDivisionBy<T, 1>();
  testDivisionBy<T, -1>();
  testDivisionBy<T, -4>();
  testDivisionBy<T, 10>();
  testDivisionBy<T, kMinInteger<T>>();
  testDivisionBy<T, kMaxInteger<T>>();
}

template <class T>
void testInvariantDivisor() {
  const T* divisors = operand<T, 1>();
  for (int round = 0; round < kCount; round += 23) {
    const T d = round % 2 == 0 ? divisors[round] : static_cast<T>(randomBetween(0.01, 100));
    const Divisor<T> divisor(d);
    // One value in all lanes, so that another lane's need for a true division does not hide a fault.
    for (int i = 0; i < 100; ++i) {
      const T x = i < kEdges ? edge<T>(i) : i % 2 == 0 ? randomValue<T>() : static_cast<T>(randomBetween(-9, 9));
      const T result = (Vec<T, N>(x) / divisor)[N - 1];
      expect<T>(same(result, x / d), "x / Divisor", x, d, result);
      // Beside a tie, at every size up to where all floats are integers.
      const T tie = (std::floor(std::ldexp(static_cast<T>(randomBetween(-1, 1)), i % 56)) + T{0.5}) * d;
      for (const T y : {x, tie, std::nextafter(tie, x), tie + d / 4}) {
        const T rounded = roundQuotient(Vec<T, N>(y), divisor)[N - 1];
        expect<T>(same(rounded, std::nearbyint(y / d)), "roundQuotient", y, d, rounded);
        const T shift = i % 7 == 0 ? x : static_cast<T>(i % 5 * 60 - 120);
        const Vec<T, 4 * kLanes<T>> lanes(y);
        const auto exact = scalar(std::nearbyint(y / d) + shift);
        expect<T>(quantize<int8_t>(lanes, divisor, shift)[1] == convert<int8_t>(exact)[0], "int8", y, d, shift);
        expect<T>(
            quantize<uint8_t>(lanes, divisor, shift, T{2.5}, x)[1] == convert<uint8_t>(clamp(exact, T{2.5}, x))[0],
            "clamped uint8", y, d, shift);
        expect<T>(quantize<int16_t>(Vec<T, N>(y), divisor, shift)[0] == convert<int16_t>(exact)[0], "int16", y, d,
                  shift);
      }
    }
  }
}

template <class T>
void testFloats() {
  testOrder<T>();
  CHECK(-a - b, -a - b)
  CHECK(a * b, a * b)
  CHECK(a / b, a / b)
  CHECK(abs(a), std::fabs(a))
  CHECK(max(a, kNan<T>), NAN)
  CHECK(copysign(a, select(isnan(b), 1, b)), std::copysign(a, std::isnan(b) ? 1 : b))
  CHECK(sqrt(a), std::sqrt(a))
  CHECK(floor(a), std::floor(a))
  CHECK(ceil(a), std::ceil(a))
  CHECK(trunc(a), std::trunc(a))
  CHECK(round(a), std::nearbyint(a))
  CHECK_MIXED(bool, T, T, isnan(a) != isinf(b), std::isnan(a) != std::isinf(b))
  CHECK(fma(a, b, c), std::fma(a, b, c))
  if constexpr (kHasFma) CHECK(mulAdd(a, b, c), std::fma(a, b, c))
  testInvariantDivisor<T>();
}

void testOperators() {
#define RUN(T) testIntegers<T>();
  EACH_INTEGER(RUN)
#undef RUN
  testOddDivisors<int8_t>();
  testOddDivisors<uint32_t>();
  testOddDivisors<int64_t>();
  testFloats<float>();
  testFloats<double>();
  CHECK_MIXED(int8_t, int8_t, int64_t, a << b, reference::shiftLeft(a, b))
  CHECK_MIXED(uint64_t, uint64_t, int8_t, a >> b, reference::shiftRight(a, b))
  // Masks of different widths.
  CHECK_MIXED(double, double, int8_t, select(b > 0 && a < c, a, c), b > 0 && a < c ? a : c)
  CHECK_MIXED(int16_t, int16_t, double, select((a > c) == (b > 0), a, c), (a > c) == (b > 0) ? a : c)
  CHECK_MIXED(bool, bool, float, select(b > 0, a, !c) || false, b > 0 ? a : !c)
}

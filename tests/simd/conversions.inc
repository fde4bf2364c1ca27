// Conversions between every two kinds.

template <class To, class From>
__attribute__((noinline)) void convertAll(const From* from, To* to) {
  for (int i = 0; i < kCount; i += N) store(to + i, convert<To>(load<N>(from + i)));
}

template <class To, class From>
void testConversion() {
  // The library sends these through float, so one narrow and one complex kind stand for the others.
  constexpr bool kCovered =
      (kIsComplex<To> || kIsComplex<From>) ? kIsNarrow<To> || kIsNarrow<From> || kBytes<To> == 2 || kBytes<From> == 2
      : kIsNarrow<From> ? !std::is_same_v<From, float16> && !kIsTruth<To> && !std::is_same_v<To, float>
                        : kIsNarrow<To> && !std::is_same_v<To, bfloat16> && kIsInteger<From>;
  if constexpr (!kCovered) {
    const From* from = operand<From>();
    To* results = scratch<To>();
    convertAll(from, results);
    for (int i = 0; i < kCount; ++i) {
      const To expected = reference::convert<To>(from[i]);
      ++checks;
      if (!same(results[i], expected)) {
        fail(nameOf<To>(), nameOf<From>(), from[i]);
        fail("  gave, for", nameOf<To>(), results[i], expected);
      }
    }
  }
}

template <class From>
void testConversionsFrom() {
#define RUN(To) testConversion<To, From>();
  EACH_TYPE(RUN)
#undef RUN
}

template <class To, class From>
void testBitcast() {
  CHECK_MIXED(To, From, From, bitcast<To>(a), __builtin_bit_cast(To, a))
}

// The scalar types of runtime/elements.h.
template <class Narrow>
void testElement() {
  for (uint32_t bits = 0; bits < 2 * Narrow::kSign; ++bits) {
    const auto x = Narrow::fromBits(static_cast<typename Narrow::Bits>(bits));
    expect<Narrow>(same<float>(x, static_cast<float>(reference::widen(x))), "to float", bits);
    expect<Narrow>(same<float>(x, convert<float>(Vec<Narrow, N>(x))[N - 1]), "to float in a vector", bits);
    expect<Narrow>(same(Narrow(static_cast<float>(x)), x), "to float and back", bits);
  }
  for (int i = 0; i < kCount; ++i) {
    const double real = operand<double>()[i];
    const int64_t whole = operand<int64_t>()[i];
    const uint64_t natural = operand<uint64_t>()[i];
    expect<Narrow>(same(Narrow(real), reference::convert<Narrow>(real)), "from double", real);
    expect<Narrow>(same(Narrow(whole), reference::convert<Narrow>(whole)), "from int64_t", whole);
    expect<Narrow>(same(Narrow(natural), reference::convert<Narrow>(natural)), "from uint64_t", natural);
  }
}

// tests/test_small_kinds.py compares the vectors with ml_dtypes. Here every target must agree with the scalar types.
template <class Small>
void testSmall() {
  Small* small = scratch<Small>();
  const auto agrees = [&](const auto* from) {
    convertAll(from, small);
    for (int i = 0; i < kCount; ++i) expect<Small>(small[i].bits == Small(from[i]).bits, "to a small kind", from[i]);
  };
  agrees(operand<float>());
  agrees(operand<int16_t>());
  for (int i = 0; i < kCount; ++i) small[i].bits = static_cast<uint8_t>(i);
  convertAll(small, scratch<float>());
  for (int i = 0; i < 256; ++i) expect<Small>(same<float>(scratch<float>()[i], small[i]), "from a small kind", i);
}

// Several registers at once have a way of their own.
inline void testUnrolledBfloat16() {
  constexpr int kWide = 32;
  for (uint32_t first = 0; first < 1 << 16; first += kWide) {
    for (const uint32_t lower : {0U, 1U, 0x7fffU, 0x8000U, 0x8001U, 0xffffU}) {
      const auto x = bitcast<float>(iota<uint32_t, kWide>(first) << 16 | lower);
      const auto back = convert<float>(convert<bfloat16>(x));
      for (int i = 0; i < kWide; ++i) expect<float>(same<float>(back[i], bfloat16(x[i])), "unrolled bfloat16", x[i]);
    }
  }
}

void testConversions() {
  testUnrolledBfloat16();
#define RUN(T) testConversionsFrom<T>();
  EACH_TYPE(RUN)
#undef RUN
#define RUN(T) testElement<T>();
  EACH_NARROW(RUN)
#undef RUN
#define RUN(T) testSmall<opc::T>();
  EACH_SMALL(RUN)
#undef RUN
  testBitcast<int32_t, float>();
  testBitcast<double, uint64_t>();
  testBitcast<float16, int16_t>();
  testBitcast<uint8_t, float8_e5m2>();
  testBitcast<int8_t, bool>();
  testBitcast<int64_t, complex64>();
  testBitcast<complex64, uint64_t>();

  // The formats' own limits, which the reference takes on trust.
  expect<float16>(float16(65519.9) == 65504 && std::isinf(+float16(65520)) && float16(0x1p-24).bits == 1, "limits");
  expect<bfloat16>(bfloat16(1).bits == 0x3f80 && bfloat16(INFINITY).bits == 0x7f80, "limits");
  expect<float8_e4m3fn>(float8_e4m3fn(464) == 448 && float8_e4m3fn(465).bits == 0x7f && float8_e4m3fn(0x1p-9).bits == 1,
                        "limits");
  expect<float8_e5m2>(float8_e5m2(61439) == 57344 && float8_e5m2(61440).bits == 0x7c, "limits");
}

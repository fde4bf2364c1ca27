// Conversions between kinds.

template <class To, class From, int N>
OPC_INLINE Vec<std::conditional_t<kIsTruth<To>, TruthOf<From>, To>, N> convert(Vec<From, N> x);

namespace detail {

// Shifts by a count below the width.
template <class T, int N>
OPC_INLINE Vec<T, N> shiftLeft(Vec<T, N> x, int count) {
  if constexpr (kSplit<T, N>) {
    x.raw = {shiftLeft(x.raw.low, count), shiftLeft(x.raw.high, count)};
  } else {
    x.raw = (Raw<T, N>)((Wrapping<T, N>)x.raw << count);
  }
  return x;
}

template <class T, int N>
OPC_INLINE Vec<T, N> shiftRight(Vec<T, N> x, int count) {
  if constexpr (kSplit<T, N>) {
    x.raw = {shiftRight(x.raw.low, count), shiftRight(x.raw.high, count)};
  } else {
    x.raw = x.raw >> count;
  }
  return x;
}

template <class To, class From, int N, int... I>
OPC_INLINE Vec<To, N> castEachLane(Vec<From, N> x, Indices<I...>) {
  return make<To, N>(Raw<To, N>{static_cast<To>(x.raw[I])...});
}

// As static_cast, for values that are in range. One type is a float, and neither has under 32 bits.
template <class To, class From, int N>
OPC_INLINE Vec<To, N> cast(Vec<From, N> x) {
  if constexpr (N == 1) {
    return static_cast<To>(x.raw);
  } else if constexpr (kSplit<To, N> || kSplit<From, N>) {
    return join(cast<To>(low(x)), cast<To>(high(x)));
  } else if constexpr (kSse2 && x86::kConverts<To, From>) {
    return x86::cast<To>(x);
  } else if constexpr (kBytes<To> == kBytes<From>) {
    return make<To, N>(__builtin_convertvector(x.raw, Raw<To, N>));
  } else {
    return castEachLane<To>(x, UpTo<N>{});
  }
}

template <class R, int... I>
OPC_INLINE R transposeQuarters(R x, Indices<I...>) {
  constexpr int kQuarter = sizeof...(I) / 4;
  return __builtin_shufflevector(x, x, (I % kQuarter * 4 + I / kQuarter)...);
}

// x86: four registers into one. The low half of each lane is in the range of To.
template <class To, int N>
OPC_INLINE Vec<To, N> packBytes(Vec<int32_t, N> x) {
  const auto lowBytes = [](auto pair) OPC_INLINE_LAMBDA {
    return as<int16_t>(x86::packBytes<To>(as<int16_t>(low(pair)), as<int16_t>(high(pair)))) & 0xff;
  };
  auto words = as<uint32_t>(x86::packBytes<uint8_t>(lowBytes(low(x)), lowBytes(high(x))));
  words.raw = transposeQuarters(words.raw, UpTo<N / 4>{});
  return as<To>(words);
}

template <class To, int N>
OPC_INLINE Vec<To, N> narrowSaturating(Vec<int32_t, N> x) {
  if constexpr (!kSse2 || kBytes<To> > 1 || N < 4 * kLanes<int32_t>) {
    return resize<To>(clamp(x, kMinInteger<To>, kMaxInteger<To>));
  } else if constexpr (N > 4 * kLanes<int32_t>) {
    return join(narrowSaturating<To>(low(x)), narrowSaturating<To>(high(x)));
  } else {
    const auto words = [](auto pair) OPC_INLINE_LAMBDA { return x86::packWords(low(pair), high(pair)); };
    auto quarters = as<uint32_t>(x86::packBytes<To>(words(low(x)), words(high(x))));
    quarters.raw = transposeQuarters(quarters.raw, UpTo<N / 4>{});
    return as<To>(quarters);
  }
}

template <class To, class From, int N>
OPC_INLINE Vec<To, N> saturate(Vec<From, N> x) {
  constexpr From kLowest = kMinInteger<To>;
  constexpr From kTooHigh = kTwoTo<From, kBits<To> - (kIsSigned<To> ? 1 : 0)>;
  constexpr bool kX86 = kSse2 && N > 1;
  if constexpr (kBytes<To> > kBytes<From>) {
    return saturate<To>(cast<double>(x));
  } else if constexpr (kX86 && N > 4 * kLanes<int32_t>) {
    // packBytes takes four registers at a time.
    return join(saturate<To>(low(x)), saturate<To>(high(x)));
  } else if constexpr (kBytes<To> < kBytes<From>) {
    // Both bounds are exact. x86 makes 0x80000000 of NaN, whose low half is the zero that is wanted.
    if constexpr (!kX86 || kBytes<To> == 4) x = select(x == x, x, 0);
    using Holder = std::conditional_t<std::is_same_v<To, uint32_t>, int64_t, int32_t>;
    const Vec<Holder, N> held = cast<Holder>(lesserOf(kTooHigh - 1, greaterOf(kLowest, x)));
    if constexpr (kX86 && kBytes<To> == 1 && N == 4 * kLanes<int32_t>) {
      return packBytes<To>(held);
    } else {
      return resize<To>(held);
    }
  } else if constexpr (kX86 && std::is_same_v<To, int32_t>) {
    return select(x == x, cast<To>(x) ^ as<To>(x >= kTooHigh), 0);
  } else {
    const Vec<From, N> inRange = select(x < kTooHigh, greaterOf(x, kLowest), 0);
    return select(x >= kTooHigh, kMaxInteger<To>, cast<To>(inRange));
  }
}

// AVX2 moves lanes quickly only within 16 bytes. This swaps the middle quarters of a register, so that the lanes for
// each half of two wider registers are together. The compiler must not merge it with those moves.
template <class T, int N>
OPC_INLINE Vec<T, N> swapMiddle(Vec<T, N> x) {
  auto quarters = as<uint64_t>(x);
  quarters.raw = __builtin_shufflevector(quarters.raw, quarters.raw, 0, 2, 1, 3);
  return as<T>(x86::opaque(quarters));
}

// AVX2: the quarters `First` and `First + 2`, as the upper halves of floats.
template <int First, int N, int... I>
OPC_INLINE Vec<float, N / 2> asUpperHalves(Vec<uint16_t, N> x, Indices<I...>) {
  x.raw = __builtin_shufflevector(decltype(x.raw){}, x.raw, (I % 2 * N + I / 8 * 8 + First * 4 + I % 8 / 2)...);
  return as<float>(x);
}

// AVX2: rounds numbers to their upper halves. It parts the halves first, and so does the rest once for two registers.
template <int N, int... I>
OPC_INLINE Vec<uint16_t, N> roundToUpperHalves(Vec<float, N> x, Indices<I...> lanes) {
  if constexpr (N > 16) {
    return join(roundToUpperHalves(x.raw.low, lanes), roundToUpperHalves(x.raw.high, lanes));
  } else {
    const auto parted = [](Vec<float, N / 2> part) OPC_INLINE_LAMBDA {
      auto halves = as<uint16_t>(part);
      halves.raw = __builtin_shufflevector(halves.raw, halves.raw, (I / 8 * 8 + I % 4 * 2 + I % 8 / 4)...);
      return x86::opaque(as<uint64_t>(halves));
    };
    const auto a = parted(x.raw.low);
    const auto b = parted(x.raw.high);
    const auto lower = as<uint16_t>(make<uint64_t, N / 4>(__builtin_shufflevector(a.raw, b.raw, 0, 4, 2, 6)));
    const auto upper = as<uint16_t>(make<uint64_t, N / 4>(__builtin_shufflevector(a.raw, b.raw, 1, 5, 3, 7)));
    return swapMiddle(upper + shiftRight(x86::subtractDownToZero(lower, andNot(uint16_t{1}, upper)), 15));
  }
}

template <class Narrow, int N>
OPC_INLINE Vec<float, N> widen(Vec<Narrow, N> x) {
  constexpr int kShift = 23 - Narrow::kFractionBits;
  if constexpr (kSplit<float, N> && Narrow::kExponentBits < 8) {
    return join(widen(low(x)), widen(high(x)));
  } else if constexpr (kAvx2 && std::is_same_v<Narrow, float16>) {
    if constexpr (N == 1) {
      return low(widen(join(x, x)));
    } else {
      return x86::widenHalf(x);
    }
  } else if constexpr (kAvx2 && std::is_same_v<Narrow, float8_e5m2>) {
    return widen(as<float16>(shiftLeft(resize<uint16_t>(bitsOf(x)), 8)));
  } else if constexpr (Narrow::kSpecials == Specials::PowersOfTwo) {
    // The top bit of a float's fraction makes 2^-127 of zero, and NaN of infinity.
    const auto bits = resize<int32_t>(bitsOf(x));
    return as<float>(shiftLeft(bits, kShift) | select(((bits + 1) & 0xfe) == 0, 1 << 22, 0));
  } else if constexpr (Narrow::kExponentBits == 8 && kAvx2 && !kAvx512 && N > 16) {
    return join(widen(low(x)), widen(high(x)));
  } else if constexpr (Narrow::kExponentBits == 8 && kAvx2 && !kAvx512 && N == 16) {
    const auto swapped = swapMiddle(bitsOf(x));
    return join(asUpperHalves<0>(swapped, UpTo<N>{}), asUpperHalves<1>(swapped, UpTo<N>{}));
  } else if constexpr (Narrow::kExponentBits == 8) {
    return as<float>(shiftLeft(resize<uint32_t>(bitsOf(x)), kShift));
  } else {
    // Arithmetic on a subnormal float is slow, so a subnormal is made as a difference of normal ones.
    constexpr int kRebias = (127 - Narrow::kBias) << 23;
    const auto bits = resize<int32_t>(bitsOf(x));
    const auto size = bits & (Narrow::kSign - 1);
    const auto normal = shiftLeft(size, kShift) + kRebias;
    const auto subnormal = as<float>(normal + (1 << 23)) - kTwoTo<float, 1 - Narrow::kBias>;
    auto number = select(size < (1 << Narrow::kFractionBits), subnormal, as<float>(normal));
    if constexpr (Narrow::kSpecials == Specials::MinusZeroIsNan) {
      number = select(bits == Narrow::kNan, kNan<float>, number);
    } else if constexpr (Narrow::kSpecials != Specials::None) {
      const auto special = Narrow::kHasInfinity ? as<float>(normal | 0x7f800000) : Vec<float, N>(kNan<float>);
      number = select(size >= Narrow::kOverflow, special, number);
    }
    return flipSign(number, shiftLeft(bits, 8 + kShift - Narrow::kExponentBits));
  }
}

// Adds what makes dropping the low `Dropped` bits round to nearest even.
template <int Dropped, class T, int N>
OPC_INLINE Vec<T, N> addRounding(Vec<T, N> bits) {
  return bits + ((1 << (Dropped - 1)) - 1) + (shiftRight(bits, Dropped) & 1);
}

template <class Narrow, int N>
OPC_INLINE Vec<Narrow, N> narrow(Vec<float, N> x) {
  using Bits = typename Narrow::Bits;
  constexpr int kShift = 23 - Narrow::kFractionBits;
  if constexpr (Narrow::kSpecials == Specials::PowersOfTwo) {
    // A tie goes up, to the even significand. 2^-127 has the place of zero, and takes nothing above it.
    const auto bits = as<int32_t>(x);
    const auto power = select(bits == 1 << 22, 0, shiftRight(bits + (1 << 22), kShift));
    return as<Narrow>(resize<Bits>(select(x > 0, power, Narrow::kNan)));
  } else if constexpr (Narrow::kExponentBits == 8 && kAvx2 && !kAvx512 && N >= 16) {
    if (__builtin_expect(anyNan(x), false)) x = select(x == x, x, __builtin_bit_cast(float, Narrow::kNan << kShift));
    return as<Narrow>(roundToUpperHalves(x, UpTo<16>{}));
  } else if constexpr (Narrow::kExponentBits == 8) {
    auto bits = addRounding<kShift>(bitsOf(x));
    if (!kSse2 || !kSplit<float, N> || __builtin_expect(anyNan(x), false)) {
      bits = select(x == x, bits, Narrow::kNan << kShift);
    }
    if constexpr (kRegisterBytes == 0 || N == 1 || (kAvx512 && !kSplit<float, N>)) {
      return as<Narrow>(resize<Bits>(shiftRight(bits, kShift)));
    } else {
      return as<Narrow>(oddLanes(as<Bits>(bits)));
    }
  } else if constexpr (kSplit<float, N>) {
    return join(narrow<Narrow>(x.raw.low), narrow<Narrow>(x.raw.high));
  } else if constexpr (kAvx2 && std::is_same_v<Narrow, float16>) {
    if constexpr (N == 1) {
      return low(narrow<Narrow>(join(x, x)));
    } else {
      return x86::roundToHalf(x);
    }
  } else {
    // The last bit of this float is worth the smallest subnormal, so a sum with it rounds as wanted.
    constexpr float kAligner = kTwoTo<float, 1 - Narrow::kBias + kShift>;
    const auto size = abs(x);
    const auto subnormal = as<int32_t>(size + kAligner) - __builtin_bit_cast(int32_t, kAligner);
    const auto normal = shiftRight(addRounding<kShift>(as<int32_t>(size) - ((127 - Narrow::kBias) << 23)), kShift);
    const auto number = select(size < kTwoTo<float, 1 - Narrow::kBias>, subnormal, lesserOf(normal, Narrow::kOverflow));
    const auto sign = shiftRight(as<int32_t>(x), 8 + kShift - Narrow::kExponentBits) & Narrow::kSign;
    const auto magnitude = select(x == x, number, Narrow::kNan);
    if constexpr (Narrow::kSpecials == Specials::MinusZeroIsNan) {
      return as<Narrow>(resize<Bits>(select(magnitude == 0, magnitude, magnitude | sign)));
    } else {
      return as<Narrow>(resize<Bits>(magnitude ^ sign));
    }
  }
}

template <class Wide, int N>
OPC_INLINE Vec<Wide, N> widenInteger(Vec<NarrowInteger<Wide>, N> x) {
  using Narrow = NarrowInteger<Wide>;
  return as<Wide>(((bitsOf(x) & Narrow::kMask) ^ Narrow::kSign) - Narrow::kSign);
}

template <class Narrow, class From, int N>
OPC_INLINE Vec<Narrow, N> narrowInteger(Vec<From, N> x) {
  auto wide = convert<typename Narrow::Wide>(x);
  if constexpr (kIsFloat<From>) wide = lesserOf(greaterOf(wide, -Narrow::kSign), 15 - Narrow::kSign);
  return as<Narrow>(bitsOf(wide) & Narrow::kMask);
}

// A float whose last bit is set if it is inexact. Rounding that to a narrow float is as good as rounding x itself.
template <class From, int N>
OPC_INLINE Vec<float, N> roundToOdd(Vec<From, N> x) {
  if constexpr (std::is_same_v<From, float> || kBytes<From> < 4) {
    return convert<float>(x);
  } else if constexpr (std::is_same_v<From, double>) {
    const auto nearest = cast<float>(x);
    const auto back = cast<double>(rounded(nearest));
    const auto truncated = bitsOf(nearest) - select(abs(back) > abs(x), 1U, 0U);
    return as<float>(truncated | select(back != x, 1U, 0U));
  } else if constexpr (kBytes<From> == 4) {
    return roundToOdd(convert<double>(x));
  } else {
    constexpr From kExcess = 0x7ff;  // the bits that a double may lack
    const auto sticky = andNot(x | ((x & kExcess) + kExcess), kExcess);
    return roundToOdd(cast<double>(select(bitsOf(abs(x)) > uint64_t{1} << 53, sticky, x)));
  }
}

}  // namespace detail

template <class To, class From, int N>
OPC_INLINE Vec<std::conditional_t<kIsTruth<To>, TruthOf<From>, To>, N> convert(Vec<From, N> x) {
  if constexpr (std::is_same_v<Plain<To>, Plain<From>>) {
    return x;
  } else if constexpr (kIsNarrowInteger<From>) {
    return convert<To>(detail::widenInteger(x));
  } else if constexpr (kIsTruth<To> && kIsNarrow<From>) {
    if constexpr (From::kSpecials == Specials::PowersOfTwo) {
      return true;
    } else {
      return (detail::bitsOf(x) & (From::kSpecials == Specials::MinusZeroIsNan ? From::kMask : From::kSign - 1)) != 0;
    }
  } else if constexpr (kIsTruth<To>) {
    return x != From{};
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return detail::make<To, N>({convert<Part<To>>(x.raw.re), convert<Part<To>>(x.raw.im)});
  } else if constexpr (kIsComplex<To>) {
    return detail::make<To, N>({convert<Part<To>>(x), {}});
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(x.raw.re);
  } else if constexpr (kIsTruth<From>) {
    return select(x, To(1), To(0));
  } else if constexpr (kIsNarrow<From>) {
    return convert<To>(detail::widen(x));
  } else if constexpr (kIsNarrowInteger<To>) {
    return detail::narrowInteger<To>(x);
  } else if constexpr (kIsNarrow<To>) {
    return detail::narrow<To>(detail::roundToOdd(x));
  } else if constexpr (kIsInteger<To> && kIsInteger<From>) {
    return detail::resize<To>(x);
  } else if constexpr (kIsInteger<To>) {
    return detail::saturate<To>(x);
  } else if constexpr (kBytes<From> < 4) {
    return detail::cast<To>(detail::resize<int32_t>(x));
  } else if constexpr (std::is_same_v<From, uint32_t> && std::is_same_v<To, double>) {
    return detail::cast<To>(detail::as<int32_t>(x ^ 0x80000000)) + 0x1p31;
  } else {
    return detail::cast<To>(x);
  }
}

template <class To, class From, int N>
OPC_INLINE Vec<To, N> bitcast(Vec<From, N> x) {
  static_assert(sizeof(Plain<To>) == sizeof(Plain<From>));
  constexpr bool kLittleEndian = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
  if constexpr (std::is_same_v<Plain<To>, Plain<From>>) {
    return x;
  } else if constexpr (kIsTruth<From>) {
    return detail::as<To>(convert<uint8_t>(x));
  } else if constexpr (kIsTruth<To>) {
    return detail::bitsOf(x) != 0;
  } else if constexpr (kIsComplex<From>) {
    const auto re = detail::resize<uint64_t>(detail::bitsOf(x.raw.re));
    const auto im = detail::resize<uint64_t>(detail::bitsOf(x.raw.im));
    return detail::as<To>(kLittleEndian ? re | detail::shiftLeft(im, 32) : im | detail::shiftLeft(re, 32));
  } else if constexpr (kIsComplex<To>) {
    const auto lower = detail::as<float>(detail::resize<uint32_t>(detail::bitsOf(x)));
    const auto upper = detail::as<float>(detail::resize<uint32_t>(detail::shiftRight(detail::bitsOf(x), 32)));
    return detail::make<To, N>({kLittleEndian ? lower : upper, kLittleEndian ? upper : lower});
  } else if constexpr ((kLowBits<To> | kLowBits<From>) != 0) {
    return detail::as<To>(detail::bitsOf(x) & (kLowBits<To> | kLowBits<From>));
  } else {
    return detail::as<To>(x);
  }
}

// The x86 instructions that vector extensions cannot express, or that compilers miss. They are inline assembly because
// <immintrin.h> takes longer to compile than a kernel, and the builtins behind it differ between compilers and
// versions. Operands fit in one register unless they are split here. Callers test kSse2, kAvx2 or kAvx512.

#ifdef __SSE2__
#define OPC_ASM(...) __asm__(__VA_ARGS__)
#else
#define OPC_ASM(...) __builtin_trap()
#endif

#if OPC_SIMD_TARGET == OPC_SIMD_AVX512
#define OPC_REG "v"
#else
#define OPC_REG "x"
#endif

// Mixing the old encoding with AVX code is slow.
#if OPC_SIMD_TARGET == OPC_SIMD_AVX2 || OPC_SIMD_TARGET == OPC_SIMD_AVX512 || defined(OPC_SIMD_BASELINE_HAS_AVX)
#define OPC_VEX "v"
#define OPC_BINARY(name) OPC_ASM("v" name " %2, %1, %0" : "=" OPC_REG(r.raw) : OPC_REG(a.raw), OPC_REG(b.raw))
#else
#define OPC_VEX ""
#define OPC_BINARY(name) OPC_ASM(name " %2, %0" : "=x"(r.raw) : "0"(a.raw), "x"(b.raw))
#endif
#define OPC_UNARY(name) OPC_ASM(OPC_VEX name " %1, %0" : "=" OPC_REG(r.raw) : OPC_REG(a.raw))

// Picks the instruction for float or for double.
#define OPC_FLOAT(form, name)     \
  if constexpr (kBytes<T> == 4) { \
    form(name "ps");              \
  } else {                        \
    form(name "pd");              \
  }

// Picks the instruction for the sizes `Small` and `Large`.
#define OPC_RESIZE(bw, bd, bq, wd, wq, dq)               \
  if constexpr (Small == 1 && Large == 2) OPC_UNARY(bw); \
  if constexpr (Small == 1 && Large == 4) OPC_UNARY(bd); \
  if constexpr (Small == 1 && Large == 8) OPC_UNARY(bq); \
  if constexpr (Small == 2 && Large == 4) OPC_UNARY(wd); \
  if constexpr (Small == 2 && Large == 8) OPC_UNARY(wq); \
  if constexpr (Small == 4) OPC_UNARY(dq)

namespace x86 {

template <class T, int N>
OPC_INLINE Vec<T, N> greaterOf(Vec<T, N> a, Vec<T, N> b) {
  Vec<T, N> r;
  OPC_FLOAT(OPC_BINARY, "max")
  return r;
}

template <class T, int N>
OPC_INLINE Vec<T, N> lesserOf(Vec<T, N> a, Vec<T, N> b) {
  Vec<T, N> r;
  OPC_FLOAT(OPC_BINARY, "min")
  return r;
}

template <class T, int N>
OPC_INLINE Vec<T, N> squareRoot(Vec<T, N> a) {
  Vec<T, N> r;
  OPC_FLOAT(OPC_UNARY, "sqrt")
  return r;
}

template <int N>
OPC_INLINE Vec<uint64_t, N> multiplyLowHalves(Vec<uint64_t, N> a, Vec<uint64_t, N> b) {
  Vec<uint64_t, N> r;
  OPC_BINARY("pmuludq");
  return r;
}

// AVX2.
template <int N>
OPC_INLINE Vec<int64_t, N / 2> multiplyEvenLanes(Vec<int32_t, N> a, Vec<int32_t, N> b) {
  Vec<int64_t, N / 2> r;
  OPC_BINARY("pmuldq");
  return r;
}

// a - b, or zero if that is negative.
template <int N>
OPC_INLINE Vec<uint16_t, N> subtractDownToZero(Vec<uint16_t, N> a, Vec<uint16_t, N> b) {
  Vec<uint16_t, N> r;
  OPC_BINARY("psubusw");
  return r;
}

// AVX-512: to 14 bits.
template <class T, int N>
OPC_INLINE Vec<T, N> estimateRsqrt(Vec<T, N> a) {
  Vec<T, N> r;
  OPC_FLOAT(OPC_UNARY, "rsqrt14")
  return r;
}

// AVX-512: a * 2^floor(b) for `a` below 2, rounded once. An infinite b wins over a NaN a. Lanes that are sure to
// underflow are masked out, because they would take a hundred cycles, and masked softmax is full of them.
template <class T, int N>
OPC_INLINE Vec<T, N> scale(Vec<T, N> a, Vec<T, N> b) {
  Vec<T, N> r;
  if constexpr (detail::kSplit<T, N>) {
    r.raw = {scale(a.raw.low, b.raw.low), scale(a.raw.high, b.raw.high)};
  } else {
    const Vec<T, N> lowest(-(kExponentBias<T> + kFractionBits<T> + 1));
    [[maybe_unused]] uint16_t kept;
#define OPC_SCALE(type)                                                              \
  OPC_ASM("vcmpnlt" type " %2, %1, %0" : "=Yk"(kept) : "v"(b.raw), "v"(lowest.raw)); \
  OPC_ASM("vscalef" type " %2, %1, %0%{%3%}%{z%}" : "=v"(r.raw) : "v"(a.raw), "v"(b.raw), "Yk"(kept))
    OPC_FLOAT(OPC_SCALE, "")
#undef OPC_SCALE
  }
  return r;
}

// AVX2. The modes are nearest, down, up and toward zero.
template <int Mode, class T, int N>
OPC_INLINE Vec<T, N> roundToInteger(Vec<T, N> a) {
  Vec<T, N> r;
#define OPC_ROUND(name) OPC_ASM(name " %2, %1, %0" : "=" OPC_REG(r.raw) : OPC_REG(a.raw), "n"(Mode + 8))
  if constexpr (kAvx512) {
    OPC_FLOAT(OPC_ROUND, "vrndscale")
  } else {
    OPC_FLOAT(OPC_ROUND, "vround")
  }
#undef OPC_ROUND
  return r;
}

// AVX-512: a, less its nearest multiple of 2^-Bits.
template <int Bits, int N>
OPC_INLINE Vec<float, N> dropRounded(Vec<float, N> a) {
  Vec<float, N> r;
  if constexpr (detail::kSplit<float, N>) {
    r.raw = {dropRounded<Bits>(a.raw.low), dropRounded<Bits>(a.raw.high)};
  } else {
    OPC_ASM("vreduceps %2, %1, %0" : "=v"(r.raw) : "v"(a.raw), "n"(Bits * 16 + 8));
  }
  return r;
}

// AVX2. Builtins, so that the compiler can choose among the instruction's forms.
template <class T, int N>
OPC_INLINE Vec<T, N> fusedMulAdd(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
#if OPC_SIMD_TARGET == OPC_SIMD_AVX2 || OPC_SIMD_TARGET == OPC_SIMD_AVX512
  constexpr bool kSingle = kBytes<T> == 4;
  if constexpr (N == 1) {
    a.raw = kSingle ? __builtin_fmaf(a.raw, b.raw, c.raw) : __builtin_fma(a.raw, b.raw, c.raw);
  } else {
#if __has_builtin(__builtin_elementwise_fma)
    a.raw = __builtin_elementwise_fma(a.raw, b.raw, c.raw);
#else
    constexpr int kSize = sizeof(a.raw);
    if constexpr (kSize == 16 && kSingle) a.raw = __builtin_ia32_vfmaddps(a.raw, b.raw, c.raw);
    if constexpr (kSize == 16 && !kSingle) a.raw = __builtin_ia32_vfmaddpd(a.raw, b.raw, c.raw);
    if constexpr (kSize == 32 && kSingle) a.raw = __builtin_ia32_vfmaddps256(a.raw, b.raw, c.raw);
    if constexpr (kSize == 32 && !kSingle) a.raw = __builtin_ia32_vfmaddpd256(a.raw, b.raw, c.raw);
    if constexpr (kSize == 64 && kSingle) a.raw = __builtin_ia32_vfmaddps512_mask(a.raw, b.raw, c.raw, 0xffff, 4);
    if constexpr (kSize == 64 && !kSingle) a.raw = __builtin_ia32_vfmaddpd512_mask(a.raw, b.raw, c.raw, 0xff, 4);
#endif
  }
#endif
  return a;
}

// AVX-512: the entries that the low five bits of the lanes number.
template <int N>
OPC_INLINE Vec<float, N> lookUp(const float (&table)[32], Vec<uint32_t, N> index) {
  Vec<float, N> r;
  if constexpr (detail::kSplit<float, N>) {
    r.raw = {lookUp(table, index.raw.low), lookUp(table, index.raw.high)};
  } else {
    Vec<float, N> upper;
    __builtin_memcpy(&r.raw, table, 64);
    __builtin_memcpy(&upper.raw, table + 16, 64);
#ifdef __clang__
    OPC_ASM("vpermt2ps %2, %1, %0" : "+v"(r.raw) : "v"(index.raw), "v"(upper.raw));
#else
    r.raw = __builtin_shuffle(r.raw, upper.raw, index.raw);
#endif
  }
  return r;
}

// The lanes in which `a` or `b` is NaN. Not for AVX-512.
template <class T, int N>
OPC_INLINE Mask<T, N> unordered(Vec<T, N> a, Vec<T, N> b) {
  Mask<T, N> r;
  if constexpr (detail::kSplit<T, N>) {
    r.raw = {unordered(a.raw.low, b.raw.low), unordered(a.raw.high, b.raw.high)};
  } else {
    OPC_FLOAT(OPC_BINARY, "cmpunord")
  }
  return r;
}

// AVX-512: a bit for each lane of a register, which is set unless that lane is NaN in any of the registers of `x`.
template <class T, int N>
OPC_INLINE uint16_t ordered(Vec<T, N> x, uint16_t among = 0xffff) {
  if constexpr (detail::kSplit<T, N / 2>) {
    return ordered(x.raw.high, ordered(x.raw.low, among));
  } else {
    Vec<T, kLanes<T>> a;
    Vec<T, kLanes<T>> b;
    if constexpr (detail::kSplit<T, N>) {
      a = x.raw.low;
      b = x.raw.high;
    } else {
      a = b = x;
    }
#define OPC_ORDERED(name) OPC_ASM(name " %2, %1, %0%{%3%}" : "=Yk"(among) : "v"(a.raw), "v"(b.raw), "Yk"(among))
    OPC_FLOAT(OPC_ORDERED, "vcmpord")
#undef OPC_ORDERED
    return among;
  }
}

// AVX-512: the same for lanes that have one of the bits.
template <class T, int N>
OPC_INLINE uint16_t havingBits(Vec<T, N> x, Plain<T> bits, uint16_t among) {
  if constexpr (detail::kSplit<T, N>) {
    return havingBits(x.raw.high, bits, havingBits(x.raw.low, bits, among));
  } else {
    [[maybe_unused]] const Vec<T, N> wanted(bits);
#define OPC_TEST(name) OPC_ASM(name " %2, %1, %0%{%3%}" : "=Yk"(among) : "v"(x.raw), "v"(wanted.raw), "Yk"(among))
    if constexpr (kBytes<T> == 4) OPC_TEST("vptestmd");
    if constexpr (kBytes<T> == 8) OPC_TEST("vptestmq");
#undef OPC_TEST
    return among;
  }
}

// Saturates the lanes of `a` and `b` to bytes, each 128 bits of the two into those of the result.
template <class To, int N>
OPC_INLINE Vec<To, 2 * N> packBytes(Vec<int16_t, N> a, Vec<int16_t, N> b) {
  Vec<To, 2 * N> r;
  if constexpr (kIsSigned<To>) OPC_BINARY("packsswb");
  if constexpr (!kIsSigned<To>) OPC_BINARY("packuswb");
  return r;
}

// Likewise, to 16 bits.
template <int N>
OPC_INLINE Vec<int16_t, 2 * N> packWords(Vec<int32_t, N> a, Vec<int32_t, N> b) {
  Vec<int16_t, 2 * N> r;
  OPC_BINARY("packssdw");
  return r;
}

// AVX2.
template <class To, class From, int N, int Small = kBytes<From>, int Large = kBytes<To>>
OPC_INLINE Vec<To, N> extend(Vec<From, N> a) {
  Vec<To, N> r;
  if constexpr (kIsSigned<From>) {
    OPC_RESIZE("pmovsxbw", "pmovsxbd", "pmovsxbq", "pmovsxwd", "pmovsxwq", "pmovsxdq");
  } else {
    OPC_RESIZE("pmovzxbw", "pmovzxbd", "pmovzxbq", "pmovzxwd", "pmovzxwq", "pmovzxdq");
  }
  return r;
}

// AVX-512.
template <class To, class From, int N, int Small = kBytes<To>, int Large = kBytes<From>>
OPC_INLINE Vec<To, N> truncate(Vec<From, N> a) {
  Vec<To, N> r;
  OPC_RESIZE("pmovwb", "pmovdb", "pmovqb", "pmovdw", "pmovqw", "pmovqd");
  return r;
}

template <class To, class From>
inline constexpr bool kConverts =
    (std::is_same_v<From, double> && (std::is_same_v<To, float> || std::is_same_v<To, int32_t>)) ||
    (std::is_same_v<From, float> && (std::is_same_v<To, double> || std::is_same_v<To, int32_t>)) ||
    (std::is_same_v<From, int32_t> && std::is_same_v<To, double>) ||
    (kAvx512 && std::is_same_v<From, int64_t> && std::is_same_v<To, float>);

// A float that int32_t cannot hold, or NaN, gives the lowest int32_t.
template <class To, class From, int N>
OPC_INLINE Vec<To, N> cast(Vec<From, N> a) {
  Vec<To, N> r;
  if constexpr (std::is_same_v<From, int64_t>) {
    OPC_UNARY("cvtqq2ps");
  } else if constexpr (kIsInteger<From>) {
    OPC_UNARY("cvtdq2pd");
  } else if constexpr (kBytes<From> == 4) {
    if constexpr (kIsFloat<To>) OPC_UNARY("cvtps2pd");
    if constexpr (!kIsFloat<To>) OPC_UNARY("cvttps2dq");
  } else {
    if constexpr (kIsFloat<To>) OPC_UNARY("cvtpd2ps");
    if constexpr (!kIsFloat<To>) OPC_UNARY("cvttpd2dq");
  }
  return r;
}

// AVX2.
template <int N>
OPC_INLINE Vec<float, N> widenHalf(Vec<float16, N> a) {
  Vec<float, N> r;
  OPC_UNARY("cvtph2ps");
  return r;
}

// AVX2.
template <int N>
OPC_INLINE Vec<float16, N> roundToHalf(Vec<float, N> a) {
  Vec<float16, N> r;
  OPC_ASM("vcvtps2ph $0, %1, %0" : "=" OPC_REG(r.raw) : OPC_REG(a.raw));
  return r;
}

// One bit for each lane of the register, padding included. Lanes of two bytes need AVX-512.
template <class T, int N>
OPC_INLINE uint64_t maskBits(Vec<T, N> a) {
  std::conditional_t<(N > 32), uint64_t, uint32_t> bits = 0;
  if constexpr (kAvx512) {
    if constexpr (kBytes<T> == 1) OPC_ASM("vpmovb2m %1, %0" : "=k"(bits) : "v"(a.raw));
    if constexpr (kBytes<T> == 2) OPC_ASM("vpmovw2m %1, %0" : "=k"(bits) : "v"(a.raw));
    if constexpr (kBytes<T> == 4) OPC_ASM("vpmovd2m %1, %0" : "=k"(bits) : "v"(a.raw));
    if constexpr (kBytes<T> == 8) OPC_ASM("vpmovq2m %1, %0" : "=k"(bits) : "v"(a.raw));
  } else {
    if constexpr (kBytes<T> == 1) OPC_ASM(OPC_VEX "pmovmskb %1, %0" : "=r"(bits) : "x"(a.raw));
    if constexpr (kBytes<T> == 4) OPC_ASM(OPC_VEX "movmskps %1, %0" : "=r"(bits) : "x"(a.raw));
    if constexpr (kBytes<T> == 8) OPC_ASM(OPC_VEX "movmskpd %1, %0" : "=r"(bits) : "x"(a.raw));
  }
  return bits;
}

// Whether there are masked loads and stores. They take a bit for each lane with AVX-512, and a Mask with AVX2.
template <class T, int N>
inline constexpr bool kMasksMemory = N > 1 && (kAvx512 || (kAvx2 && kBytes<T> >= 4 && N * kBytes<T> >= 16));

#define OPC_BY_SIZE(form)                          \
  if constexpr (kBytes<T> == 1) form("vmovdqu8");  \
  if constexpr (kBytes<T> == 2) form("vmovdqu16"); \
  if constexpr (kBytes<T> == 4) form("vmovdqu32"); \
  if constexpr (kBytes<T> == 8) form("vmovdqu64")

template <int N, class T, class Where>
OPC_INLINE Vec<T, N> loadMasked(const T* p, Where where) {
  Vec<T, N> r;
  if constexpr (kAvx512) {
#define OPC_LOAD(name) OPC_ASM(name " (%1), %0%{%2%}%{z%}" : "=v"(r.raw) : "r"(p), "Yk"(where) : "memory")
    OPC_BY_SIZE(OPC_LOAD);
#undef OPC_LOAD
  } else {
    OPC_ASM("vpmaskmovd (%1), %2, %0" : "=x"(r.raw) : "r"(p), "x"(where.raw) : "memory");
  }
  return r;
}

template <class T, int N, class Where>
OPC_INLINE void storeMasked(T* p, Vec<T, N> a, Where where) {
  if constexpr (kAvx512) {
#define OPC_STORE(name) OPC_ASM(name " %0, (%1)%{%2%}" : : "v"(a.raw), "r"(p), "Yk"(where) : "memory")
    OPC_BY_SIZE(OPC_STORE);
#undef OPC_STORE
  } else {
    OPC_ASM("vpmaskmovd %0, %2, (%1)" : : "x"(a.raw), "r"(p), "x"(where.raw) : "memory");
  }
}

template <class T, class Offset, int N>
inline constexpr bool kGathers = kAvx2 && kBytes<T> >= 4 && N * kBytes<T> >= 16 && N * kBytes<Offset> >= 16;

template <class T, class Offset, int N, class Where>
OPC_INLINE Vec<T, N> gather(const T* p, Vec<Offset, N> offsets, Where where) {
  Vec<T, N> r{};
#if OPC_SIMD_TARGET == OPC_SIMD_AVX512
#define OPC_GATHER(name, size) \
  OPC_ASM(name " (%2,%3," size "), %0%{%1%}" : "+&v"(r.raw), "+Yk"(where) : "r"(p), "v"(offsets.raw) : "memory")
#else
#define OPC_GATHER(name, size) \
  OPC_ASM(name " %1, (%2,%3," size "), %0" : "+&x"(r.raw), "+&x"(where.raw) : "r"(p), "x"(offsets.raw) : "memory")
#endif
  if constexpr (kBytes<Offset> == 4 && kBytes<T> == 4) OPC_GATHER("vpgatherdd", "4");
  if constexpr (kBytes<Offset> == 4 && kBytes<T> == 8) OPC_GATHER("vpgatherdq", "8");
  if constexpr (kBytes<Offset> == 8 && kBytes<T> == 4) OPC_GATHER("vpgatherqd", "4");
  if constexpr (kBytes<Offset> == 8 && kBytes<T> == 8) OPC_GATHER("vpgatherqq", "8");
#undef OPC_GATHER
  return r;
}

// `p` is aligned to the register, which has no padding.
template <class T, int N>
OPC_INLINE void stream(T* p, Vec<T, N> a) {
  using Bytes = char[sizeof(a.raw)];
  [[maybe_unused]] Bytes& target = *reinterpret_cast<Bytes*>(p);
  OPC_ASM(OPC_VEX "movntdq %1, %0" : "=m"(target) : OPC_REG(a.raw));
}

// The same value, of which the compiler now knows nothing.
template <class T, int N>
OPC_INLINE Vec<T, N> opaque(Vec<T, N> a) {
  OPC_ASM("" : "+" OPC_REG(a.raw));
  return a;
}

}  // namespace x86

#undef OPC_ASM
#undef OPC_BINARY
#undef OPC_BY_SIZE
#undef OPC_FLOAT
#undef OPC_REG
#undef OPC_RESIZE
#undef OPC_UNARY
#undef OPC_VEX

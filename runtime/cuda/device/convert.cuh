// Conversions between kinds.
#ifndef OPC_RUNTIME_CUDA_DEVICE_CONVERT_CUH
#define OPC_RUNTIME_CUDA_DEVICE_CONVERT_CUH

#include "runtime/cuda/device/scalar.cuh"

namespace opc::device {
namespace plain {

template <class Narrow>
OPC_DEVICE float widen(Narrow x) {
  if constexpr (Narrow::kSpecials == Specials::PowersOfTwo) {
    // The top bit of a float's fraction makes 2^-127 of zero, and NaN of infinity.
    return asType<float>(uint32_t{x.bits} << 23 | (x.bits == 0 || x.bits == Narrow::kNan ? 1U << 22 : 0));
  } else if constexpr (Narrow::kExponentBits == 8) {
    return asType<float>(uint32_t{x.bits} << 16);
  } else if constexpr (Narrow::kExponentBits == 5 && Narrow::kHasInfinity) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(static_cast<uint16_t>(x.bits << (10 - Narrow::kFractionBits))));
    return wide;
  } else {
    // In a float's fields the bits are off by a power of two, subnormals included.
    const uint32_t size = x.bits & (Narrow::kSign - 1);
    const float wide = asType<float>(size << (23 - Narrow::kFractionBits)) * twoTo<float>(127 - Narrow::kBias);
    const uint32_t tested = Narrow::kSpecials == Specials::MinusZeroIsNan ? x.bits : size;
    if (Narrow::kSpecials != Specials::None && tested == Narrow::kNan) return asType<float>(0x7fc00000);
    return (x.bits & Narrow::kSign) == 0 ? wide : -wide;
  }
}

template <class Narrow>
OPC_DEVICE Narrow narrow(float x) {
  Narrow result;
  if constexpr (kSame<Narrow, bfloat16>) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
  } else if constexpr (kSame<Narrow, float16>) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
  } else if constexpr (Narrow::kSpecials == Specials::PowersOfTwo) {
    // A tie goes up, to the even significand. 2^-127 has the place of zero, and takes nothing above it.
    const auto bits = asType<uint32_t>(x);
    result = Narrow::fromBits(x > 0 ? (bits == 1U << 22 ? 0 : (bits + (1U << 22)) >> 23) : +Narrow::kNan);
  } else {
    constexpr int kDropped = 23 - Narrow::kFractionBits;
    // The last bit of this float is worth the smallest subnormal, so a sum with it rounds as wanted.
    const float aligner = twoTo<float>(1 - Narrow::kBias + kDropped);
    const float size = ::fabs(x);
    const uint32_t subnormal = asType<uint32_t>(add(size, aligner)) - asType<uint32_t>(aligner);
    const uint32_t rebiased = asType<uint32_t>(size) - ((127 - Narrow::kBias) << 23);
    const uint32_t normal = (rebiased + (1U << (kDropped - 1)) - 1 + (rebiased >> kDropped & 1)) >> kDropped;
    const uint32_t number =
        size < twoTo<float>(1 - Narrow::kBias) ? subnormal : extreme<false>(normal, +Narrow::kOverflow);
    const uint32_t magnitude = x == x ? number : +Narrow::kNan;
    const bool hasSign = Narrow::kSpecials != Specials::MinusZeroIsNan || magnitude % Narrow::kSign != 0;
    result = Narrow::fromBits(magnitude ^ (hasSign && asType<int32_t>(x) < 0 ? +Narrow::kSign : 0));
  }
  return result;
}

// A float whose last bit is set if it is inexact. Rounding that to a narrow float is as good as rounding x itself.
template <class From>
OPC_DEVICE float roundToOdd(From x) {
  float down = 0;
  float up = 0;
  if constexpr (kSame<From, float> || sizeof(From) < 4) {
    down = up = static_cast<float>(x);
  } else if constexpr (kSame<From, double>) {
    down = __double2float_rd(x);
    up = __double2float_ru(x);
  } else if constexpr (kIsSigned<From>) {
    down = __ll2float_rd(x);
    up = __ll2float_ru(x);
  } else {
    down = __ull2float_rd(x);
    up = __ull2float_ru(x);
  }
  return (asType<uint32_t>(down) & 1) != 0 ? down : up;
}

// The instructions saturate at 32 and 64 bits. What they make of NaN depends on the types.
template <class To, class From>
OPC_DEVICE To saturate(From x) {
  if (x != x) return 0;
  if constexpr (sizeof(To) < 4) {
    return static_cast<To>(extreme<false, int>(extreme<true, int>(saturate<int32_t>(x), least<To>()), greatest<To>()));
  } else if constexpr (sizeof(To) == 4 && sizeof(From) == 4) {
    return kIsSigned<To> ? __float2int_rz(x) : __float2uint_rz(x);
  } else if constexpr (sizeof(To) == 4) {
    return kIsSigned<To> ? __double2int_rz(x) : __double2uint_rz(x);
  } else if constexpr (sizeof(From) == 4) {
    return kIsSigned<To> ? __float2ll_rz(x) : __float2ull_rz(x);
  } else {
    return kIsSigned<To> ? __double2ll_rz(x) : __double2ull_rz(x);
  }
}

template <class To, class From>
OPC_DEVICE To cast(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kIsNarrowInteger<From>) {
    return cast<To>(
        static_cast<typename From::Wide>((static_cast<int>(x.bits & From::kMask) ^ From::kSign) - From::kSign));
  } else if constexpr (kIsNarrow<From>) {
    return cast<To>(widen(x));
  } else if constexpr (kSame<To, bool>) {
    return !equal(x, From{});
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {cast<Part<To>>(x.re), cast<Part<To>>(x.im)};
  } else if constexpr (kIsComplex<To>) {
    return {cast<Part<To>>(x), 0};
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(x.re);
  } else if constexpr (kIsNarrowInteger<To> && kIsFloat<From>) {
    return To::fromBits(extreme<false, int>(extreme<true, int>(saturate<int32_t>(x), -To::kSign), 15 - To::kSign));
  } else if constexpr (kIsNarrowInteger<To>) {
    return To::fromBits(static_cast<uint32_t>(x));
  } else if constexpr (kIsNarrow<To>) {
    return narrow<To>(roundToOdd(x));
  } else if constexpr (kIsInteger<To> && kIsFloat<From>) {
    return saturate<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

// The bits of its byte that a type has.
template <class T>
OPC_DEVICE uint32_t maskOf() {
  if constexpr (kIsNarrow<T>) {
    return T::kMask;
  } else {
    return 0xff;
  }
}

}  // namespace plain

template <class To, class From>
OPC_DEVICE Scalar<To> convert(Scalar<From> x) {
  return plain::cast<To>(x.value);
}

template <class To, class From>
OPC_DEVICE Scalar<To> bitcast(Scalar<From> x) {
  if constexpr (kSame<To, bool>) {
    return asType<uint8_t>(x.value) != 0;
  } else if constexpr (sizeof(To) == 1) {
    return asType<To>(static_cast<uint8_t>(asType<uint8_t>(x.value) & plain::maskOf<To>() & plain::maskOf<From>()));
  } else {
    return asType<To>(x.value);
  }
}

}  // namespace opc::device

#endif

// Scalar arithmetic on more bits than a register has. All instruction sets share it, so it is baseline code.
#ifndef OPC_RUNTIME_CPU_SIMD_WIDE_INTEGERS_H
#define OPC_RUNTIME_CPU_SIMD_WIDE_INTEGERS_H

#include "runtime/cpu/simd/isa.h"
#include "runtime/math/coefficients.h"

namespace opc::simd {

using math::Fitted;
namespace fitted = math::fitted;

// The upper half of the product.
template <class U>
OPC_INLINE U mulHigh(U a, U b) {
  if constexpr (kBytes<U> < 8) {
    using Product = Uint<kBytes<U> == 4 ? 8 : 4>;
    return static_cast<U>(Product{a} * b >> kBits<U>);
  } else {
#ifdef __SIZEOF_INT128__
    return static_cast<U>(static_cast<__uint128_t>(a) * b >> 64);
#else
    constexpr uint64_t kLow = 0xffffffff;
    const uint64_t first = (a >> 32) * (b & kLow) + ((a & kLow) * (b & kLow) >> 32);
    const uint64_t second = (a & kLow) * (b >> 32) + (first & kLow);
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
#endif
  }
}

// For a divisor d of type U that is no power of two, 2^(bits + log) / d rounded up, where log is floor(log2(d)), and
// the same with one more bit, less its leading one.
template <class U>
struct Reciprocal {
  int log = 0;
  U multiplier = 0;
  bool servesAll = false;  // or only dividends up to half the range
  U longMultiplier = 0;

  constexpr explicit Reciprocal(U divisor) {
    while (divisor >> log > 1) ++log;
    U quotient = 0;
    U rest = static_cast<U>(U{1} << log);
    for (int bit = 0; bit <= kBits<U>; ++bit) {
      if (bit == kBits<U>) {
        multiplier = static_cast<U>(quotient + 1);
        servesAll = static_cast<U>(divisor - rest) >> log == 0;
      }
      const bool fits = rest >= divisor - rest;
      rest = static_cast<U>(fits ? rest - (divisor - rest) : rest + rest);
      quotient = static_cast<U>(quotient + quotient + (fits ? 1 : 0));
    }
    longMultiplier = static_cast<U>(quotient + 1);
  }
};

// An angle as quadrant * pi/2 + rest, with the rest within pi/4 of zero. Only the quadrant's low two bits count.
struct ReducedAngle {
  double rest;
  uint32_t quadrant;
};

// For a finite angle of at least 1, by multiplying with just those bits of 2/pi that matter (Payne-Hanek).
__attribute__((noinline)) inline ReducedAngle reduceExactly(double angle) {
  const auto bits = __builtin_bit_cast(uint64_t, angle);
  const uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  // The table starts with a word of zeros. Bits before `first` add only whole turns.
  const int first = static_cast<int>(bits >> 52) - 1075 - 2 + 64;
  uint64_t window[3];
  for (int i = 0; i < 3; ++i) {
    const auto* word = fitted::kTwoOverPiBits + first / 64 + i;
    window[i] = word[0] << (first % 64) | word[1] >> 1 >> (63 - first % 64);
  }
  // The product, in turns, as a fraction of 128 bits.
  const uint64_t carried = mulHigh(significand, window[2]);
  uint64_t lower = significand * window[1] + carried;
  uint64_t upper = significand * window[0] + mulHigh(significand, window[1]) + (lower < carried ? 1 : 0);

  const auto quadrant = static_cast<uint32_t>((upper + (uint64_t{1} << 61)) >> 62);
  upper = upper << 2 | lower >> 62;
  lower <<= 2;
  const bool negative = upper >> 63 != 0;
  if (negative) {
    upper = ~upper;
    lower = ~lower;
  }
  const int zeros = __builtin_clzll(upper | 1);  // no double is within 2^-62 of a multiple of pi/2
  const uint64_t size = mulHigh<uint64_t>(upper << zeros | lower >> 1 >> (63 - zeros), fitted::kQuarterPiBits);
  const double rest = static_cast<double>(size) * __builtin_bit_cast(double, static_cast<uint64_t>(960 - zeros) << 52);
  return {negative ? -rest : rest, quadrant};
}

}  // namespace opc::simd

#endif

// The element types that C++ lacks. A narrow float is for storage: it converts to float implicitly and exactly, and is
// made explicitly from any number, with one rounding to nearest even. Overflow gives infinity, or NaN if there is none.
#ifndef OPC_RUNTIME_ELEMENTS_H
#define OPC_RUNTIME_ELEMENTS_H

#include <cstdint>
#include <type_traits>

namespace opc {

template <class BitsType, int ExponentBits, int FractionBits, bool HasInfinity = true>
struct NarrowFloat {
  using Bits = BitsType;
  static constexpr int kExponentBits = ExponentBits;
  static constexpr int kFractionBits = FractionBits;
  static constexpr bool kHasInfinity = HasInfinity;
  static constexpr int kBias = (1 << (ExponentBits - 1)) - 1;
  static constexpr uint32_t kSign = 1U << (ExponentBits + FractionBits);
  // The first pattern past the finite ones: infinity, or else the only NaN.
  static constexpr uint32_t kOverflow = HasInfinity ? kSign - (1U << FractionBits) : kSign - 1;
  static constexpr uint32_t kNan = kOverflow | 1U << (FractionBits - 1);

  Bits bits;

  NarrowFloat() = default;

  template <class Number, std::enable_if_t<std::is_integral_v<Number>, int> = 0>
  explicit NarrowFloat(Number value) {
    const bool negative = !(value > 0) && value != 0;
    const auto wide = static_cast<uint64_t>(+value);
    bits = static_cast<Bits>((negative ? kSign : 0) | rounded(negative ? 0 - wide : wide, 0));
  }

  explicit NarrowFloat(double value) {
    const auto wide = __builtin_bit_cast(uint64_t, value);
    const int exponent = static_cast<int>(wide >> 52 & 0x7ff);
    const uint64_t fraction = wide & ((uint64_t{1} << 52) - 1);
    // Zero and subnormal doubles are far too small for their missing leading bit to matter.
    const uint32_t magnitude = value != value ? kNan : rounded(fraction | uint64_t{1} << 52, exponent - 1075);
    bits = static_cast<Bits>((wide >> 63 != 0 ? kSign : 0) | magnitude);
  }

  static constexpr NarrowFloat fromBits(Bits pattern) {
    NarrowFloat result{};
    result.bits = pattern;
    return result;
  }

  operator float() const {
    const uint32_t magnitude = bits & (kSign - 1);
    float result = 0;
    if (magnitude >= kOverflow) {
      result = HasInfinity && magnitude == kOverflow ? __builtin_inff() : __builtin_nanf("");
    } else if (ExponentBits < 8 && magnitude >> FractionBits == 0) {
      constexpr uint32_t kSmallest = static_cast<uint32_t>(128 - kBias - FractionBits) << 23;
      result = static_cast<float>(magnitude) * __builtin_bit_cast(float, kSmallest);
    } else {
      result = __builtin_bit_cast(float, (magnitude << (23 - FractionBits)) + (uint32_t{127 - kBias} << 23));
    }
    return (bits & kSign) != 0 ? -result : result;
  }

 private:
  // The pattern nearest to significand * 2^exponent.
  static uint32_t rounded(uint64_t significand, int exponent) {
    if (significand == 0) return 0;
    const int zeros = __builtin_clzll(significand);
    significand <<= zeros;
    const int biased = exponent + 63 - zeros + kBias;
    const int dropped = 63 - FractionBits + (biased < 1 ? 1 - biased : 0);
    if (dropped > 64) return 0;
    const auto kept = static_cast<uint32_t>(significand >> 1 >> (dropped - 1));
    const uint64_t rest = significand << (64 - dropped);
    const uint32_t up = (rest | (kept & 1)) > uint64_t{1} << 63 ? 1 : 0;
    const uint32_t result = (static_cast<uint32_t>(biased < 1 ? 0 : biased - 1) << FractionBits) + kept + up;
    return result < kOverflow ? result : kOverflow;
  }
};

using float16 = NarrowFloat<uint16_t, 5, 10>;
using bfloat16 = NarrowFloat<uint16_t, 8, 7>;
using float8_e4m3fn = NarrowFloat<uint8_t, 4, 3, false>;
using float8_e5m2 = NarrowFloat<uint8_t, 5, 2>;

// Laid out as std::complex is, whose header is slow to compile.
template <class Part>
struct Complex {
  Part re;
  Part im;

  friend constexpr bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend constexpr bool operator!=(Complex a, Complex b) { return !(a == b); }
};

using complex64 = Complex<float>;
using complex128 = Complex<double>;

}  // namespace opc

#endif

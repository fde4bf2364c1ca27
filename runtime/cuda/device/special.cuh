// The functions of runtime/math/, on Scalars.
#ifndef OPC_RUNTIME_CUDA_DEVICE_SPECIAL_CUH
#define OPC_RUNTIME_CUDA_DEVICE_SPECIAL_CUH

#include "runtime/cuda/device/convert.cuh"
#include "runtime/math/coefficients.h"

namespace opc::device {
namespace detail {

template <class V>
struct ElementOf {
  using Type = Common<V, V>;
};
template <class T>
using UintOf = BitsOf<T>;

inline constexpr bool kHasFma = true;

template <class V>
OPC_DEVICE V mulAdd(V a, V b, V c) {
  return fma(a, b, c);
}

template <class V>
OPC_DEVICE V rounded(V x) {
  return x;
}

template <class V>
OPC_DEVICE V lesserOf(V a, V b) {
  return min(a, b);
}

template <class V>
OPC_DEVICE V greaterOf(V a, V b) {
  return max(a, b);
}

OPC_DEVICE bool any(bool holds) { return holds; }
OPC_DEVICE bool isOdd(uint64_t x) { return (x & 1) != 0; }

OPC_DEVICE Scalar<uint64_t> multiplyLowHalves(uint64_t a, uint64_t b) {
  return uint64_t{static_cast<uint32_t>(a)} * static_cast<uint32_t>(b);
}

// A true division of floats has a slow path for extreme operands.
template <class T>
OPC_DEVICE Scalar<T> moderateQuotient(Scalar<T> a, Scalar<T> b) {
  if constexpr (kSame<T, float>) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b.value));
    const Scalar<T> estimate = a * inverse;
    return fma(fma(-estimate, b, a), scalar(inverse), estimate);
  } else {
    return a / b;
  }
}

#define OPC_SHARED OPC_DEVICE
#include "runtime/math/extended.inc"
#include "runtime/math/gamma.inc"
#include "runtime/math/integers.inc"
#include "runtime/math/tails.inc"
#undef OPC_SHARED

}  // namespace detail

// CUDA's own misses some powers of ten. Here the exponent's share is nearly exact, and hides that error.
template <class T>
OPC_DEVICE Scalar<T> log10(Scalar<T> x) {
  using Constants = math::Fitted<T>;
  int exponent = 0;
  const T fraction = ::frexp(x.value, &exponent);
  const bool low = fraction < Constants::kSqrtHalf;
  const auto whole = static_cast<T>(low ? exponent - 1 : exponent);
  const T rest = ::log10(low ? fraction + fraction : fraction);
  return ::fma(whole, Constants::kLog2To10High, ::fma(whole, Constants::kLog2To10Low, rest));
}

#define OPC_FUNCTION(name, Function)       \
  template <class T>                       \
  OPC_DEVICE Scalar<T> name(Scalar<T> x) { \
    return detail::Function::of(x);        \
  }
OPC_FUNCTION(silu, Silu)
OPC_FUNCTION(gelu, Gelu)
OPC_FUNCTION(_gelu_slope, GeluSlope)
OPC_FUNCTION(erfc, Erfc)
OPC_FUNCTION(erfinv, Erfinv)
OPC_FUNCTION(lgamma, Lgamma)
OPC_FUNCTION(_digamma, Digamma)
#undef OPC_FUNCTION

#define OPC_FUNCTION(name, function)                     \
  template <class A, class B, class T = Common<A, B>>    \
  OPC_DEVICE Scalar<T> name(A a, B b) {                  \
    return detail::function(Scalar<T>(a), Scalar<T>(b)); \
  }
OPC_FUNCTION(_integer_pow, integerPower)
OPC_FUNCTION(_random_word, randomWord)
OPC_FUNCTION(_random_pair, randomPair)
#undef OPC_FUNCTION

}  // namespace opc::device

#endif

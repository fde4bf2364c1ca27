// What the vector library knows of element types, whatever the instruction set.
#ifndef OPC_RUNTIME_CPU_SIMD_TRAITS_H
#define OPC_RUNTIME_CPU_SIMD_TRAITS_H

#include <cstdint>
#include <type_traits>

#include "runtime/elements.h"

namespace opc::simd {

// The element of a mask whose lanes have this many bytes. For one byte it is bool.
template <int Bytes>
struct Truth {
  char lane[Bytes];
};

template <class T>
inline constexpr bool kIsTruth = std::is_same_v<T, bool>;
template <int Bytes>
inline constexpr bool kIsTruth<Truth<Bytes>> = true;

template <class T>
inline constexpr bool kIsComplex = false;
template <class Part>
inline constexpr bool kIsComplex<Complex<Part>> = true;

template <class T>
inline constexpr bool kIsNarrow = false;
template <class Bits, int E, int F, Specials S, int B>
inline constexpr bool kIsNarrow<NarrowFloat<Bits, E, F, S, B>> = true;
template <class Wide>
inline constexpr bool kIsNarrow<NarrowInteger<Wide>> = true;
template <class T>
inline constexpr bool kIsNarrowInteger = std::is_same_v<T, int4> || std::is_same_v<T, uint4>;

// The bits of its byte that a type has, if that is not all of them; otherwise 0.
template <class T, class = void>
inline constexpr uint32_t kLowBits = 0;
template <class T>
inline constexpr uint32_t kLowBits<T, std::enable_if_t<(T::kMask < 0xff)>> = T::kMask;

template <class T>
inline constexpr bool kIsFloat = std::is_floating_point_v<T>;
template <class T>
inline constexpr bool kIsInteger = std::is_integral_v<T> && !kIsTruth<T>;
template <class T>
inline constexpr bool kIsSigned = kIsInteger<T> && std::is_signed_v<T>;
template <class T>
inline constexpr int kBytes = static_cast<int>(sizeof(T));
template <class T>
inline constexpr int kBits = 8 * kBytes<T>;

template <int Bytes, class A, class B, class C, class D>
using BySize =
    std::conditional_t<Bytes == 1, A, std::conditional_t<Bytes == 2, B, std::conditional_t<Bytes == 4, C, D>>>;
template <int Bytes>
using Int = BySize<Bytes, int8_t, int16_t, int32_t, int64_t>;
template <int Bytes>
using Uint = BySize<Bytes, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T>
using IntOf = Int<kBytes<T>>;
template <class T>
using UintOf = Uint<kBytes<T>>;
// The integer of another size with the signedness of T.
template <class T, int Bytes>
using Resized = std::conditional_t<kIsSigned<T>, Int<Bytes>, Uint<Bytes>>;

template <class T>
inline constexpr T kMaxInteger = static_cast<T>(~uint64_t{0} >> (64 - kBits<T> + (kIsSigned<T> ? 1 : 0)));
template <class T>
inline constexpr T kMinInteger = static_cast<T>(~kMaxInteger<T>);

template <class T>
inline constexpr int kFractionBits = kBytes<T> == 4 ? 23 : 52;
template <class T>
inline constexpr int kExponentBias = kBytes<T> == 4 ? 127 : 1023;
template <class T>
inline constexpr T kInfinity = static_cast<T>(__builtin_inf());
template <class T>
inline constexpr T kNan = static_cast<T>(__builtin_nan(""));

template <class T>
constexpr T powerOfTwo(int exponent) {
  T result = 1;
  for (; exponent > 0; --exponent) result *= 2;
  for (; exponent < 0; ++exponent) result /= 2;
  return result;
}
template <class T, int Exponent>
inline constexpr T kTwoTo = powerOfTwo<T>(Exponent);

template <class T>
struct ElementTraits {
  using Part = T;
  using Plain = std::conditional_t<kIsTruth<T>, bool, T>;
  using Lane = std::conditional_t<kIsTruth<T>, IntOf<T>, std::conditional_t<kIsNarrow<T>, UintOf<T>, T>>;
};
template <class P>
struct ElementTraits<Complex<P>> {
  using Part = P;
  using Plain = Complex<P>;
  using Lane = P;
};

template <class T>
using Part = typename ElementTraits<T>::Part;
// One lane as its user sees it, and as a register holds it.
template <class T>
using Plain = typename ElementTraits<T>::Plain;
template <class T>
using Lane = typename ElementTraits<T>::Lane;
template <class T>
using TruthOf = std::conditional_t<kBytes<Part<T>> == 1, bool, Truth<kBytes<Part<T>>>>;

template <class L, int Bytes>
struct RegisterOf {
  typedef L Type __attribute__((vector_size(Bytes)));  // GCC needs a typedef here
};
template <class L, int Bytes>
using Register = typename RegisterOf<L, Bytes>::Type;

// Lane numbers as a pack, without <utility>.
template <int... I>
struct Indices {};
#ifdef __clang__
template <class, int... I>
using IndicesOf = Indices<I...>;
template <int N>
using UpTo = __make_integer_seq<IndicesOf, int, N>;
#else
template <int N>
using UpTo = Indices<__integer_pack(N)...>;
#endif

template <bool Condition>
using If = std::enable_if_t<Condition, int>;

}  // namespace opc::simd

#endif

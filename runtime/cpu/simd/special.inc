// The functions of runtime/math/, on vectors.

namespace detail {

template <class V>
OPC_INLINE V moderateQuotient(V a, V b) {
  return a / b;
}

template <int N>
OPC_INLINE Vec<uint64_t, N> multiplyLowHalves(Vec<uint64_t, N> a, Vec<uint64_t, N> b) {
  if constexpr (kSplit<uint64_t, N>) {
    return join(multiplyLowHalves(a.raw.low, b.raw.low), multiplyLowHalves(a.raw.high, b.raw.high));
  } else if constexpr (kSse2 && N > 1) {
    return x86::multiplyLowHalves(a, b);
  } else {
    return (a & 0xffffffffU) * (b & 0xffffffffU);
  }
}

#define OPC_SHARED OPC_INLINE
#include "runtime/math/gamma.inc"
#include "runtime/math/integers.inc"
#include "runtime/math/tails.inc"
#undef OPC_SHARED

// A plain number becomes a Scalar.
template <class A>
using AsVec = Vec<Element<A>, (kSizeOf<A> > 1 ? kSizeOf<A> : 1)>;

// A word or a pair of words for each position. Where lanes take whole blocks in order, each is computed once.
template <int PerBlock, class Key, int N>
OPC_INLINE Vec<uint64_t, N> randomStream(Key key, Vec<uint64_t, N> position) {
  if constexpr (kSizeOf<Key> == 1 && N > PerBlock) {
    const uint64_t first = position[0] / PerBlock;
    if (__builtin_expect(all(position == iota<uint64_t, N>(first * PerBlock)), true)) {
      using Blocks = Vec<uint64_t, N / PerBlock>;
      const Philox<Blocks> blocks(key, iota<uint64_t, N / PerBlock>(first) << 2 >> 2);  // positions wrap
      if constexpr (PerBlock == 2) {
        return interleave(blocks.firstPair(), blocks.secondPair());
      } else {
        return interleave(interleave(blocks.a, blocks.c), interleave(blocks.b, blocks.d)) & blocks.kWord;
      }
    }
  }
  return PerBlock == 2 ? randomPair(key, position) : randomWord(key, position);
}

}  // namespace detail

OPC_SIMD_FUNCTION(silu, Silu)
OPC_SIMD_FUNCTION(gelu, Gelu)
OPC_SIMD_FUNCTION(_gelu_slope, GeluSlope)
OPC_SIMD_FUNCTION(erfc, Erfc)
OPC_SIMD_FUNCTION(erfinv, Erfinv)
OPC_SIMD_FUNCTION(lgamma, Lgamma)
OPC_SIMD_FUNCTION(_digamma, Digamma)

template <class A, class B, class V = detail::Common<A, B>>
OPC_INLINE V _integer_pow(A base, B exponent) {
  return detail::integerPower(V(base), detail::AsVec<B>(exponent));
}

template <class A, class B, class V = detail::Common<A, B>>
OPC_INLINE V _random_word(A key, B position) {
  return detail::randomStream<4>(detail::AsVec<A>(key), V(position));
}

template <class A, class B, class V = detail::Common<A, B>>
OPC_INLINE V _random_pair(A key, B position) {
  return detail::randomStream<2>(detail::AsVec<A>(key), V(position));
}

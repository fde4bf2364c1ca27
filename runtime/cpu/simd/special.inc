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

// Philox's state is four times its lanes, and more than this many would not stay in registers.
inline constexpr int kMostBlocks = 2 * kRegisterLanes<uint64_t>;

// A word or a pair of words for each position.
template <int PerBlock, class Key, int N>
OPC_INLINE Vec<uint64_t, N> randomAnywhere(Key key, Vec<uint64_t, N> position) {
  if constexpr (N > kMostBlocks) {
    uint64_t keys[N];
    uint64_t words[N];
    if constexpr (kSizeOf<Key> > 1) store(keys, key);
    store(words, position);
#pragma GCC unroll 1
    for (int i = 0; i < N; i += kMostBlocks) {
      if constexpr (kSizeOf<Key> > 1) {
        store(words + i, randomAnywhere<PerBlock>(load<kMostBlocks>(keys + i), load<kMostBlocks>(words + i)));
      } else {
        store(words + i, randomAnywhere<PerBlock>(key, load<kMostBlocks>(words + i)));
      }
    }
    return load<N>(words);
  } else if constexpr (PerBlock == 2) {
    return randomPair(key, position);
  } else {
    return randomWord(key, position);
  }
}

// All the words or pairs of `Count` blocks in a row.
template <int PerBlock, int Count>
OPC_INLINE Vec<uint64_t, PerBlock * Count> randomBlocks(Scalar<uint64_t> key, uint64_t first) {
  if constexpr (Count > kMostBlocks) {
    return join(randomBlocks<PerBlock, Count / 2>(key, first),
                randomBlocks<PerBlock, Count / 2>(key, first + Count / 2));
  } else {
    const Philox<Vec<uint64_t, Count>> blocks(key, iota<uint64_t, Count>(first) << 2 >> 2);  // positions wrap
    if constexpr (PerBlock == 2) {
      return interleave(blocks.firstPair(), blocks.secondPair());
    } else {
      return interleave(interleave(blocks.a, blocks.c), interleave(blocks.b, blocks.d)) & blocks.kWord;
    }
  }
}

// Where the lanes take whole blocks in order, each is computed once.
template <int PerBlock, class Key, int N>
OPC_INLINE Vec<uint64_t, N> randomStream(Key key, Vec<uint64_t, N> position) {
  if constexpr (kSizeOf<Key> == 1 && N > PerBlock) {
    const uint64_t first = position[0] / PerBlock;
    if (all(position == iota<uint64_t, N>(first * PerBlock))) return randomBlocks<PerBlock, N / PerBlock>(key, first);
  }
  return randomAnywhere<PerBlock>(key, position);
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

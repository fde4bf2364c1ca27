// Powers of integers, and random bits. See README.md.

// A negative exponent is a fault, so its result does not matter. An exponent that all lanes share stays a scalar.
template <class V, class Exponent>
OPC_SHARED V integerPower(V base, Exponent exponent) {
  V power = select((exponent & 1) == 1, base, V(1));
  for (exponent = exponent >> 1; any(exponent > 0); exponent = exponent >> 1) {
    base = base * base;
    power = select((exponent & 1) == 1, power * base, power);
  }
  return power;
}

// A block of Philox4x32-10. Each word is the low half of a uint64, whose high half means nothing.
template <class V>
struct Philox {
  static constexpr uint64_t kWord = 0xffffffff;
  V a, b, c, d;

  template <class Key>
  OPC_SHARED Philox(Key key, V block) : a(block), b(block >> 32), c(0), d(0) {
    Key low = key;
    Key high = key >> 32;
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
    for (int round = 0; round < 10; ++round, low = low + 0x9E3779B9U, high = high + 0xBB67AE85U) {
      const V first = multiplyLowHalves(a, V(0xD2511F53U));
      const V second = multiplyLowHalves(c, V(0xCD9E8D57U));
      a = (second >> 32) ^ (b ^ low);
      c = (first >> 32) ^ (d ^ high);
      b = second;
      d = first;
    }
  }

  OPC_SHARED V firstPair() const { return (a & kWord) | b << 32; }
  OPC_SHARED V secondPair() const { return (c & kWord) | d << 32; }
};

template <class Key, class V>
OPC_SHARED V randomWord(Key key, V position) {
  const Philox<V> block(key, position >> 2);
  const auto odd = isOdd(position);
  return select(isOdd(position >> 1), select(odd, block.d, block.c), select(odd, block.b, block.a)) & block.kWord;
}

template <class Key, class V>
OPC_SHARED V randomPair(Key key, V position) {
  const Philox<V> block(key, position << 1 >> 2);
  return select(isOdd(position), block.secondPair(), block.firstPair());
}

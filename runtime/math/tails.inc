// silu, gelu and erfc, whose tails fall exponentially, and erfinv. See README.md.

// An exponential of at most 1, as power * (1 + excess) * kDown. Until that last factor nothing is subnormal.
template <class V>
struct Decay {
  static constexpr int kRaised = 80;
  static constexpr Element<V> kDown = 0x1p-80;
  V power;
  V excess;

  // x times the exponential, but for kDown.
  OPC_SHARED V raised(V x) const { return mulAdd(x, excess, x) * power; }
};

// exp(a * b), which is not far below the subnormal numbers. It would magnify the product's rounding, so there is none.
template <bool Product, class V>
OPC_SHARED Decay<V> decay(V a, V b) {
  using T = Element<V>;
  using Constants = FittedFor<V>;
  constexpr int kFraction = sizeof(T) == 4 ? 23 : 52;
  // The sum with this is rounded to an integer, whose low bits are the exponent field of the power.
  constexpr T kOffset = T{1.5} * (UintOf<T>{1} << kFraction) + (sizeof(T) == 4 ? 127 : 1023) + Decay<V>::kRaised;
  const V exponent = Product ? a * b : a;
  const V sum = mulAdd(exponent, V(Constants::kLog2E), V(kOffset));
  const V n = sum - kOffset;
  V rest;
  if constexpr (!Product) {
    rest = mulAdd(n, V(-Constants::kLn2High), a);
  } else if constexpr (kHasFma) {
    rest = mulAdd(a, b, n * -Constants::kLn2High);
  } else {
    const Extended<V> product = exactProduct(a, b);
    rest = (product.high - n * Constants::kLn2High) + product.low;
  }
  rest = mulAdd(n, V(-Constants::kLn2Low), rest);
  return {bitcast<T>(bitcast<UintOf<T>>(sum) << kFraction),
          mulAdd(polynomial<Constants::kExpm1>(rest), rest * rest, rest)};
}

struct Silu {
  template <class V>
  static OPC_SHARED V of(V x) {
    constexpr auto kDown = Decay<V>::kDown;
    const V exponent = greaterOf(V(-FittedFor<V>::kSiluLimit), -abs(x));
    const Decay<V> parts = decay<false>(exponent, exponent);
    const V small = mulAdd(parts.power, parts.excess, parts.power);
    return select(x < 0, parts.raised(exponent) * kDown, x) / mulAdd(small, V(kDown), V(1));
  }
};

// The probability that a standard normal number is above `size` is exp(-size^2 / 2) * factor / (size + 2).
template <class V>
struct NormalTail {
  V size;
  V share;  // size / (size + 2)
  V factor;
  Decay<V> density;

  explicit OPC_SHARED NormalTail(V x)
      : size(lesserOf(V(FittedFor<V>::kNormalLimit), abs(x))),
        share(moderateQuotient(size, size + 2)),
        factor(mulAdd(polynomial<FittedFor<V>::kNormalTail>(share - 0.5F), share, V(1))),
        density(decay<true>(size * -0.5F, size)) {}
};

struct Gelu {
  template <class V>
  static OPC_SHARED V of(V x) {
    const NormalTail<V> tail(x);
    const V loss = tail.density.raised(tail.share * tail.factor);
    return copysign(mulAdd(loss, V(-Decay<V>::kDown), greaterOf(x, V(0))), x);
  }
};

// The slopes at x and at -x add up to 1, and the one below zero does not cancel in its tail.
struct GeluSlope {
  template <class V>
  static OPC_SHARED V of(V x) {
    const NormalTail<V> tail(x);
    const V above = mulAdd(tail.share, V(-0.5F), V(0.5F)) * tail.factor;
    const V below = tail.density.raised(mulAdd(tail.size, V(-FittedFor<V>::kNormalPeak), above)) * Decay<V>::kDown;
    return select(x < 0, below, 1 - below);
  }
};

struct Erfc {
  template <class V>
  static OPC_SHARED V of(V x) {
    const V size = lesserOf(V(FittedFor<V>::kErfcLimit), abs(x));
    const V divisor = size + 1.5F;
    const V factor = polynomial<FittedFor<V>::kErfcTail>(moderateQuotient(size, divisor) - 0.5F);
    const V tail = decay<true>(-size, size).raised(moderateQuotient(factor, divisor)) * Decay<V>::kDown;
    return select(size + 1 == 1, V(1), select(x < 0, 2 - tail, tail));
  }
};

// erfinv(x) / x is nearly linear in w = -log(1 - x * x) at first, and then nearly its root.
struct Erfinv {
  template <class V>
  static OPC_SHARED V of(V x) {
    const V w = -log((1 - x) * (1 + x));
    V ratio = polynomial<FittedFor<V>::kErfinv>(w);
    if (any(w > 5)) {
      const V root = sqrt(w);
      const V far = root + polynomial<FittedFor<V>::kErfinvTail>(lesserOf(root, V(7)) - 3.5F);
      ratio = select(w > 5, select(abs(x) == 1, w, far), ratio);
    }
    return x * ratio;
  }
};

// lgamma and its derivative. Both compute in double. See README.md.

// (1 / gamma(1 + z) - 1) / z for z within 1/2 of zero, from the term `First` up.
template <int First = 0, class V>
OPC_SHARED Extended<V> reciprocalGammaSeries(V z) {
  using Constants = FittedFor<V>;
  if constexpr (First == kCountOf<Constants::kReciprocalGammaLow>) {
    return {polynomial<Constants::kReciprocalGamma, First>(z), V(0)};
  } else {
    constexpr double kHigh = Constants::kReciprocalGamma[First];
    constexpr double kLow = Constants::kReciprocalGammaLow[First];
    const Extended<V> rest = reciprocalGammaSeries<First + 1>(z);
    const Extended<V> product = exactProduct(rest.high, z);
    const Extended<V> sum = exactSumInAnyOrder(V(kHigh), product.high);
    return {sum.high, mulAdd(rest.low, z, product.low + kLow) + sum.low};
  }
}

template <class V>
OPC_SHARED Extended<V> times(Extended<V> a, V b) {
  const Extended<V> product = exactProduct(a.high, b);
  return exactSum(product.high, mulAdd(a.low, b, product.low));
}

// From 1 / gamma(x) in twice the precision, which the logarithm needs wherever that is near 1 or -1.
template <class V>
OPC_SHARED V moderateLgamma(V x) {
  const V whole = round(x);
  const V z = x - whole;
  const Extended<V> excess = times(reciprocalGammaSeries(z), z);
  const Extended<V> sum = exactSum(V(1), excess.high);
  const Extended<V> base = exactSum(sum.high, sum.low + excess.low);

  // The factors between gamma(x) and gamma(1 + z), which are exact: x - 1, x - 2, ... or x, x + 1, ...
  const auto above = whole > 0;
  const V step = select(above, V(-1), V(1));
  V factor = select(above, x - 1, x);
  Extended<V> steps{V(1), V(0)};
  for (V left = abs(whole - 1); any(left > 0); left = left - 1, factor = factor + step) {
    steps = times(steps, select(left > 0, factor, V(1)));
  }

  const Extended<V> product = exactProduct(base.high, steps.high);
  const V productLow = product.low + mulAdd(base.low, steps.high, base.high * steps.low);
  const V quotient = base.high / steps.high;
  const Extended<V> back = times(steps, quotient);
  const V quotientLow = ((base.high - back.high) + (base.low - back.low)) / steps.high;
  const Extended<V> inverse = exactSum(select(above, quotient, product.high), select(above, quotientLow, productLow));
  return 0 - (log(abs(inverse.high)) + select(inverse.high == 0, V(0), inverse.low / inverse.high));
}

// Stirling's series, and for a negative x the reflection gamma(x) * gamma(-x) = -pi / (x * sin(pi * x)).
template <class V>
OPC_SHARED V farLgamma(V x) {
  using Constants = FittedFor<V>;
  const V size = abs(x);
  const V inverse = 1 / size;
  const V series = mulAdd(polynomial<Constants::kStirling>(inverse * inverse), inverse, V(Constants::kStirlingOffset));
  const V growth = log(size) - 1;
  V result = mulAdd(size - 0.5, growth, series);
  if (any(x < 0)) {
    const V wave = log(abs(sin((x - round(x)) * (2 * Constants::kHalfPi))) * (Constants::kTwoOverPi / 2));
    result = select(x < 0, select(x == round(x), -wave, -mulAdd(size + 0.5, growth, series + 1 + wave)), result);
  }
  return select(isinf(x), size, result);
}

struct Lgamma {
  template <class V>
  static OPC_SHARED V of(V argument) {
    const auto x = convert<double>(argument);
    const auto moderate = x > -48 && x < 8;
    auto result = x;
    if (any(moderate)) result = moderateLgamma(select(moderate, x, 1));
    if (any(!moderate)) result = select(moderate, result, farLgamma(select(moderate, 8, x)));
    return convert<Element<V>>(result);
  }
};

// x is positive.
template <class V>
OPC_SHARED V positiveDigamma(V x) {
  using Constants = FittedFor<V>;
  const V inverse = 1 / x;
  const V square = inverse * inverse;
  const V far = log(x) - mulAdd(polynomial<Constants::kDigammaTail>(square), square, inverse * 0.5);

  // From digamma(1 + fraction), which has the root, by digamma(x + 1) = digamma(x) + 1 / x.
  const auto moderate = x < 8;
  const V fraction = x - floor(x);
  const V pastRoot = (fraction - Constants::kDigammaRootHigh) - Constants::kDigammaRootLow;
  V near = mulAdd(polynomial<Constants::kDigamma>(fraction - 0.5), pastRoot, select(x < 1, -inverse, V(0)));
  for (V below = select(moderate, x - 1, V(0)); any(below >= 1); below = below - 1) {
    near = near + select(below >= 1, 1 / below, V(0));
  }
  return select(moderate, near, far);
}

struct Digamma {
  template <class V>
  static OPC_SHARED V of(V argument) {
    const auto x = convert<double>(argument);
    auto result = positiveDigamma(select(x < 0, 1 - x, x));
    if (any(x < 0)) {
      constexpr double kPi = 2 * math::Fitted<double>::kHalfPi;
      const auto z = x - round(x);
      const auto cotangent = sin((0.5 - abs(z)) * kPi) / sin(z * kPi);
      result = select(x < 0, select(z == 0, z / z, result - cotangent * kPi), result);  // NaN at a pole
    }
    return convert<Element<V>>(result);
  }
};

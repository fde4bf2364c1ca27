// Polynomials, and numbers with about twice the precision. See README.md.

template <class V>
using Element = typename ElementOf<V>::Type;
template <class V>
using FittedFor = math::Fitted<Element<V>>;

template <const auto& Coefficients>
inline constexpr int kCountOf = sizeof Coefficients / sizeof Coefficients[0];

// The coefficients from number `First` up, with that one as the constant term. A GPU can read them only as constants.
template <const auto& Coefficients, int First = 0, class V>
OPC_SHARED V polynomial(V x) {
  constexpr auto kFirst = Coefficients[First];
  if constexpr (First + 1 == kCountOf<Coefficients>) {
    return V(kFirst);
  } else {
    return mulAdd(polynomial<Coefficients, First + 1>(x), x, V(kFirst));
  }
}

// high + low
template <class V>
struct Extended {
  V high;
  V low;
};

// `a` is zero or has an exponent no lower than that of `b`.
template <class V>
OPC_SHARED Extended<V> exactSum(V a, V b) {
  const V sum = a + b;
  return {sum, (a - sum) + b};
}

template <class V>
OPC_SHARED Extended<V> exactSumInAnyOrder(V a, V b) {
  const V sum = a + b;
  const V part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

template <class V>
OPC_SHARED V upperHalf(V x) {
  using T = Element<V>;
  constexpr int kDropped = sizeof(T) == 4 ? 12 : 27;
  constexpr auto kUnit = UintOf<T>{1} << kDropped;
  return bitcast<T>((bitcast<UintOf<T>>(x) + kUnit / 2) & (0 - kUnit));
}

template <class V>
OPC_SHARED Extended<V> exactProduct(V a, V b) {
  const V product = rounded(a * b);
  if constexpr (kHasFma) {
    return {product, mulAdd(a, b, -product)};
  } else {
    const V a1 = upperHalf(a);
    const V b1 = upperHalf(b);
    return {product, (a1 * b1 - product) + a1 * (b - b1) + (a - a1) * b1 + (a - a1) * (b - b1)};
  }
}

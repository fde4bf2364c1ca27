// sin, cos, tan and atan2.

namespace detail {

// quadrant * pi/2 + rest. Only the quadrant's low two bits count.
template <class T, int N>
struct Angle {
  Vec<T, N> rest;
  Vec<UintOf<T>, N> quadrant;
};

// Below this, the multiple of pi/2 has few enough bits for its products with the leading parts to be exact.
inline constexpr float kLargeAngle = 0x1p20F;

template <bool Precise, class T, int N>
OPC_INLINE Angle<T, N> reduceModerate(Vec<T, N> x) {
  if constexpr (kBytes<T> == 4 && (Precise || !kHasFma)) {
    using Constants = Fitted<double>;
    const auto wide = cast<double>(x);
    const auto sum = mulAdd(wide, Constants::kTwoOverPi, kRounder<double>);
    const auto n = kRounder<double> - sum;
    const auto rest =
        mulAdd(n, Constants::kHalfPiParts[1] + Constants::kHalfPiParts[2], mulAdd(n, Constants::kHalfPiParts[0], wide));
    return {cast<float>(rest), resize<uint32_t>(bitsOf(sum))};
  } else {
    const Vec<T, N> sum = mulAdd(x, Fitted<T>::kTwoOverPi, kRounder<T>);
    const Vec<T, N> n = kRounder<T> - sum;
    const Vec<T, N> first = mulAdd(n, Fitted<T>::kHalfPiParts[0], x);
    if constexpr (kBytes<T> == 4) {
      return {mulAdd(n, Fitted<T>::kHalfPiParts[2], mulAdd(n, Fitted<T>::kHalfPiParts[1], first)), bitsOf(sum)};
    } else {
      const auto second = exactSum(first, n * Fitted<T>::kHalfPiParts[1]);
      return {second.high + mulAdd(n, Fitted<T>::kHalfPiParts[2], second.low), bitsOf(sum)};
    }
  }
}

template <class T>
__attribute__((noinline, cold)) void reduceLanes(uint64_t lanes, const T* angles, T* rests, UintOf<T>* quadrants) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int i = __builtin_ctzll(lanes);
    const ReducedAngle reduced = angles[i] < kInfinity<T> ? reduceExactly(angles[i]) : ReducedAngle{kNan<double>, 0};
    rests[i] = static_cast<T>(reduced.rest);
    quadrants[i] = reduced.quadrant;
  }
}

// x is not negative. `Precise` asks for a rest that is rounded only once.
template <bool Precise, class T, int N>
OPC_INLINE Angle<T, N> reduceAngle(Vec<T, N> x) {
  const Angle<T, N> angle = reduceModerate<Precise>(x);
  auto hard = x >= kLargeAngle;
  // A double can be closer to a multiple of pi/2 than three parts can measure.
  if constexpr (kBytes<T> == 8) hard = hard || abs(angle.rest) * 0x1p64 < x;
  if (__builtin_expect(!any(hard), 1)) return angle;
  T angles[N];
  T rests[N];
  UintOf<T> quadrants[N];
  store(angles, x);
  store(rests, angle.rest);
  store(quadrants, angle.quadrant);
  reduceLanes(maskBits(hard), angles, rests, quadrants);
  return {load<N>(rests), load<N>(quadrants)};
}

template <class T, int N>
OPC_INLINE Mask<T, N> isOdd(Vec<T, N> quadrant) {
  if constexpr (kBytes<T> == 8 && !kAvx2 && N > 1) {
    return as<TruthOf<T>>(-(quadrant & 1));  // SSE2 cannot compare 64-bit integers
  } else {
    return (quadrant & 1) == 1;
  }
}

template <class T, int N>
OPC_INLINE Vec<T, N> sine(Vec<T, N> r, Vec<UintOf<T>, N> quadrant) {
  const Vec<T, N> square = r * r;
  const Vec<T, N> sinR = mulAdd(polynomial<Fitted<T>::kSin>(square) * square, r, r);
  const Vec<T, N> cosR = mulAdd(polynomial<Fitted<T>::kCos>(square), square, 1);
  return flipSign(select(isOdd(quadrant), cosR, sinR), shiftLeft(quadrant, kBits<T> - 2));
}

struct Sin {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    const Angle<T, N> angle = reduceAngle<false>(abs(x));
    return flipSign(sine(angle.rest, angle.quadrant), x);
  }
};

struct Cos {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    const Angle<T, N> angle = reduceAngle<false>(abs(x));
    return sine(angle.rest, angle.quadrant + 1);
  }
};

struct Tan {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> x) {
    const Angle<T, N> angle = reduceAngle<true>(abs(x));
    const Vec<T, N> square = angle.rest * angle.rest;
    const Vec<T, N> tangent = mulAdd(polynomial<Fitted<T>::kTan>(square) * square, angle.rest, angle.rest);
    return flipSign(select(isOdd(angle.quadrant), -1 / tangent, tangent), x);
  }
};

struct Atan2 {
  template <class T, int N>
  static OPC_INLINE Vec<T, N> of(Vec<T, N> y, Vec<T, N> x) {
    using V = Vec<T, N>;
    const auto steep = abs(y) > abs(x);
    const V smaller = select(steep, abs(x), abs(y));
    const V larger = select(steep, abs(y), abs(x));
    // Two zeros lie on the axis, and two infinities on the diagonal.
    const V slope = select(smaller == larger, select(larger == 0, T{0}, T{1}), smaller / larger);
    const V square = slope * slope;
    const V octant = mulAdd(polynomial<Fitted<T>::kAtan>(square) * square, slope, slope);
    const V quadrant = select(steep, Fitted<T>::kHalfPi - octant, octant);
    return flipSign(select(flipSign(V(1), x) < 0, 2 * Fitted<T>::kHalfPi - quadrant, quadrant), y);
  }
};

}  // namespace detail

OPC_SIMD_FUNCTION(sin, Sin)
OPC_SIMD_FUNCTION(cos, Cos)
OPC_SIMD_FUNCTION(tan, Tan)

template <class T, int N>
OPC_INLINE Vec<T, N> atan2(Vec<T, N> y, Vec<T, N> x) {
  return detail::byRegister<detail::Atan2>(y, x);
}
OPC_SIMD_BROADCASTING(atan2)

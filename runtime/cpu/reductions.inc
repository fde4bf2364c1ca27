// Accumulators. One that is `Wide` lanes wide takes vectors of that many lanes or of `Narrow`. Its lanes are either
// parts of one reduction (addLanes, then result) or reductions of their own (add, then results). In the first case it
// can also give an Outcome, which has the result and can be merged `with` that of a later piece.

// In place of a filter.
struct Always {};

template <class F>
inline constexpr bool kIsFilter = !std::is_same_v<F, Always>;

// A product that is to be fused into a sum.
template <class V>
struct Product {
  V left;
  V right;
};

template <class Value>
inline constexpr bool kIsProduct = false;
template <class V>
inline constexpr bool kIsProduct<Product<V>> = true;

template <class A, class B>
OPC_INLINE auto termOf(A a, B b) {
  return Product<decltype(a * b)>{a, b};
}

template <class Rule, int N, class T, int M>
OPC_INLINE Vec<T, N> foldTo(Vec<T, M> x) {
  if constexpr (M == N) {
    return x;
  } else {
    return foldTo<Rule, N>(Rule::combine(low(x), high(x)));
  }
}

template <class T>
struct Adding {
  using Element = T;
  OPC_INLINE static Vec<T, 1> identity() { return {}; }
  template <class V>
  OPC_INLINE static V combine(V a, V b) {
    return a + b;
  }
  template <class V>
  OPC_INLINE static auto across(V x) {
    return reduceSum(x);
  }
};

template <class T>
struct Multiplying {
  using Element = T;
  OPC_INLINE static Vec<T, 1> identity() { return convert<T>(scalar(int32_t{1})); }
  template <class V>
  OPC_INLINE static V combine(V a, V b) {
    return a * b;
  }
  template <class V>
  OPC_INLINE static auto across(V x) {
    return reduceProd(x);
  }
};

// Of numbers; a NaN on the left is ignored.
template <class T, bool Greatest>
struct Ordering {
  using Element = T;
  OPC_INLINE static Vec<T, 1> identity() {
    if constexpr (simd::kIsFloat<T>) {
      return scalar(Greatest ? -simd::kInfinity<T> : simd::kInfinity<T>);
    } else {
      return scalar(Greatest ? simd::kMinInteger<T> : simd::kMaxInteger<T>);
    }
  }
  template <class V>
  OPC_INLINE static V combine(V a, V b) {
    if constexpr (Greatest) {
      return greaterOf(a, b);
    } else {
      return lesserOf(a, b);
    }
  }
  template <class V>
  OPC_INLINE static auto beats(V a, V b) {
    return Greatest ? a > b : a < b;
  }
};

// The same, but a NaN wins.
template <class T, bool Greatest>
struct Extreme : Ordering<T, Greatest> {
  // The newer value comes first, which keeps its test for NaN off the accumulator's chain.
  template <class V>
  OPC_INLINE static V combine(V a, V b) {
    if constexpr (Greatest) {
      return max(b, a);
    } else {
      return min(b, a);
    }
  }
  template <class V>
  OPC_INLINE static Vec<T, 1> across(V x) {
    if constexpr (simd::kIsFloat<T>) {
      if (OPC_UNLIKELY(anyNan(x))) return simd::kNan<T>;
    }
    return foldTo<Ordering<T, Greatest>, 1>(x);
  }
};

template <bool Every>
struct Deciding {
  using Element = bool;
  OPC_INLINE static Vec<bool, 1> identity() { return scalar(Every); }
  template <class V>
  OPC_INLINE static V combine(V a, V b) {
    return Every ? a && b : a || b;
  }
  template <class V>
  OPC_INLINE static auto across(V x) {
    return scalar(Every ? all(x) : any(x));
  }
};

// The lanes of an iteration that count.
template <class T, class L, class Filter>
OPC_INLINE auto counted(L lanes, Filter filter) {
  if constexpr (kIsFilter<Filter>) {
    return lanes.template live<T>(filter);
  } else {
    return firstLanes<T, L::kSize>(lanes.count());
  }
}

template <class Rule, int Wide, int Narrow>
class Fold {
 public:
  using T = typename Rule::Element;

  OPC_INLINE Fold() : wide_(Rule::identity()), narrow_(Rule::identity()) {}

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, Value value, Filter filter = {}) {
    if constexpr (L::kSize == Wide) {
      wide_ = with(wide_, lanes, value, filter);
    } else {
      narrow_ = with(narrow_, lanes, value, filter);
    }
  }

  template <class Value, class Filter = Always>
  OPC_INLINE void add(Value value, Filter filter = {}) {
    addLanes(Lanes<Wide, true>(), value, filter);
  }

  OPC_INLINE Vec<T, Narrow> results() const {
    if constexpr (Wide == Narrow) {
      return wide_;
    } else {
      return Rule::combine(foldTo<Rule, Narrow>(wide_), narrow_);
    }
  }

  OPC_INLINE Vec<T, 1> result() const { return Rule::across(results()); }

  struct Outcome {
    Vec<T, 1> value;

    OPC_INLINE Outcome with(Outcome later) const { return {Rule::combine(value, later.value)}; }
    OPC_INLINE Vec<T, 1> result() const { return value; }
  };

  OPC_INLINE Outcome outcome() const { return {result()}; }

 private:
  template <class V, class L, class Value, class Filter>
  OPC_INLINE static V with(V old, L lanes, Value value, Filter filter) {
    V next;
    if constexpr (kIsProduct<Value>) {
      next = mulAdd(V(value.left), V(value.right), old);
    } else {
      next = Rule::combine(old, V(value));
    }
    if constexpr (kIsFilter<Filter> || !L::kWhole) next = select(counted<T>(lanes, filter), next, old);
    return next;
  }

  Vec<T, Wide> wide_;
  Vec<T, Narrow> narrow_;
};

// The greatest or least of floats. An unrolled vector is tested for NaN once, and then folded as if there were none.
template <class T, bool Greatest, int Narrow>
class FloatExtreme : public Fold<Extreme<T, Greatest>, Narrow, Narrow> {
 public:
  OPC_INLINE FloatExtreme() {}  // NOLINT(modernize-use-equals-default): it must be inlined

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, Value value, Filter filter = {}) {
    if constexpr (L::kSize == Narrow) {
      Fold<Extreme<T, Greatest>, Narrow, Narrow>::addLanes(lanes, value, filter);
    } else {
      Vec<T, L::kSize> x(value);
      if constexpr (kIsFilter<Filter>) x = select(counted<T>(lanes, filter), x, Ordering<T, Greatest>::identity());
      Vec<T, Narrow> folded = foldTo<Ordering<T, Greatest>, Narrow>(x);
      if (OPC_UNLIKELY(anyNan(x))) folded = simd::kNan<T>;
      this->add(folded);
    }
  }
};

template <class T, bool Greatest, int Wide, int Narrow>
using ExtremeOf = std::conditional_t<simd::kIsFloat<T> && Wide != Narrow, FloatExtreme<T, Greatest, Narrow>,
                                     Fold<Extreme<T, Greatest>, Wide, Narrow>>;

// An infinite total must stay infinite, and its excess would make it NaN.
template <class T, int N>
OPC_INLINE Vec<T, N> finiteOrZero(Vec<T, N> x) {
  if constexpr (simd::kIsComplex<T>) {
    return complex(finiteOrZero(real(x)), finiteOrZero(imag(x)));
  } else {
    return select(abs(x) < simd::kInfinity<T>, x, Vec<T, N>{});
  }
}

// A sum with Kahan's compensation: `excess` is how much too large rounding has made `total`.
template <class V>
struct Compensated {
  V total;
  V excess;

  OPC_INLINE Compensated plus(V value) const {
    const V term = value - excess;
    const V next = total + term;
    return {next, finiteOrZero((next - total) - term)};
  }
};

// Adds to a sum that is kept in memory. The excess of a zero is ignored, so only the totals need to be cleared.
template <class V, class Value>
OPC_INLINE Compensated<V> compensated(V total, V excess, Value value) {
  return Compensated<V>{total, select(total == V{}, V{}, excess)}.plus(V(value));
}

// Short blocks are summed plainly, and their sums with Kahan's compensation, so the error does not grow with length.
template <class T, int Wide, int Narrow>
class FloatSum {
 public:
  OPC_INLINE FloatSum() : blocks_{} {}

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, Value value, Filter filter = {}) {
    block_.addLanes(lanes, value, filter);
    if (OPC_UNLIKELY(--left_ == 0)) endBlock();
  }

  template <class Value, class Filter = Always>
  OPC_INLINE void add(Value value, Filter filter = {}) {
    addLanes(Lanes<Wide, true>(), value, filter);
  }

  OPC_INLINE Vec<T, Narrow> results() const { return block_.results() + (blocks_.total - blocks_.excess); }
  OPC_INLINE Vec<T, 1> result() const { return reduceSum(results()); }

  struct Outcome {
    Compensated<Vec<T, 1>> sum;

    OPC_INLINE Outcome with(Outcome later) const { return {sum.plus(later.sum.total)}; }
    OPC_INLINE Vec<T, 1> result() const { return sum.total; }
  };

  OPC_INLINE Outcome outcome() const { return {{result(), {}}}; }

 private:
  static constexpr int kBlock = 32;

  OPC_INLINE void endBlock() {
    blocks_ = blocks_.plus(block_.results());
    block_ = Fold<Adding<T>, Wide, Narrow>();
    left_ = kBlock;
  }

  Fold<Adding<T>, Wide, Narrow> block_;
  Compensated<Vec<T, Narrow>> blocks_;
  int left_ = kBlock;
};

// The mean of equal values is that value, which their rounded sum over their count need not be. So elements are
// compared with the first, until one differs.
template <class T, int Wide, int Narrow = Wide>
class MeanOf {
 public:
  OPC_INLINE MeanOf() : counts_{}, first_{}, equal_(scalar(true)) {}

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, Value value, Filter filter = {}) {
    const auto live = counted<T>(lanes, filter);
    if (OPC_UNLIKELY(anyEqual_) && any(live)) {
      const auto x = rounded<L::kSize>(value);
      if (count_ == 0) first_ = Vec<T, Narrow>(x[kIsFilter<Filter> ? firstTrue(live) : 0]);
      anyEqual_ = !any(live && x != first_[0]);
    }
    sum_.addLanes(lanes, value, filter);
    count_ += kIsFilter<Filter> ? countTrue(live) : lanes.count();
  }

  template <class Value, class Filter = Always>
  OPC_INLINE void add(Value value, Filter filter = {}) {
    if (OPC_UNLIKELY(anyEqual_)) {
      const auto x = rounded<Wide>(value);
      if constexpr (kIsFilter<Filter>) {
        first_ = select(counts_ == 0, x, first_);
        equal_ = equal_ && (Equal(x == first_) || !Equal(filter));
      } else {
        if (count_ == 0) first_ = x;
        equal_ = equal_ && Equal(x == first_);
      }
      anyEqual_ = any(equal_);
    }
    sum_.add(value, filter);
    if constexpr (kIsFilter<Filter>) {
      counts_ += convert<int64_t>(Vec<bool, Wide>(filter));
    } else {
      ++count_;
    }
  }

  OPC_INLINE Vec<T, Narrow> results() const {
    const Vec<T, Narrow> mean = divided(sum_.results(), counts_ + count_);
    return OPC_UNLIKELY(anyEqual_) ? select(equal_ && Equal(counts_ + count_ != 0), first_, mean) : mean;
  }

  struct Outcome {
    typename FloatSum<T, Wide, Narrow>::Outcome sum;
    Vec<T, 1> first;
    int64_t count;
    bool equal;

    OPC_INLINE Outcome with(Outcome later) const {
      if (count == 0 || later.count == 0) return count == 0 ? later : *this;
      return {sum.with(later.sum), first, count + later.count, equal && later.equal && all(first == later.first)};
    }
    OPC_INLINE Vec<T, 1> result() const {
      return OPC_UNLIKELY(equal) && count != 0 ? first : divided(sum.result(), scalar(count));
    }
  };

  OPC_INLINE Outcome outcome() const { return {sum_.outcome(), scalar(first_[0]), count_, anyEqual_}; }
  OPC_INLINE Vec<T, 1> result() const { return outcome().result(); }

 private:
  using Equal = Mask<simd::Part<T>, Narrow>;

  template <int N, class Value>
  OPC_INLINE static Vec<T, N> rounded(Value value) {
    if constexpr (kIsProduct<Value>) {
      return Vec<T, N>(value.left) * Vec<T, N>(value.right);
    } else {
      return Vec<T, N>(value);
    }
  }

  template <int N>
  OPC_INLINE static Vec<T, N> divided(Vec<T, N> sum, Vec<int64_t, N> count) {
    const auto divisor = convert<simd::Part<T>>(count);
    if constexpr (simd::kIsComplex<T>) {
      return complex(real(sum) / divisor, imag(sum) / divisor);
    } else {
      return sum / divisor;
    }
  }

  FloatSum<T, Wide, Narrow> sum_;
  Vec<int64_t, Narrow> counts_;
  int64_t count_ = 0;
  Vec<T, Narrow> first_;
  Equal equal_;           // by lane, if lanes are means of their own
  bool anyEqual_ = true;  // some mean has had only equal elements so far
};

template <class T, int Wide, int Narrow = Wide>
using SumOf = std::conditional_t<simd::kIsInteger<T>, Fold<Adding<T>, Wide, Narrow>, FloatSum<T, Wide, Narrow>>;
template <class T, int Wide, int Narrow = Wide>
using ProdOf = Fold<Multiplying<T>, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using MaxOf = ExtremeOf<T, true, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using MinOf = ExtremeOf<T, false, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using AnyOf = Fold<Deciding<false>, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using AllOf = Fold<Deciding<true>, Wide, Narrow>;

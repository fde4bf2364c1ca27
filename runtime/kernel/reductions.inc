// Accumulators. One that is `Wide` lanes wide takes vectors of that many lanes or of `Narrow`. Its lanes are either
// parts of one reduction (addLanes, then result) or reductions of their own (add, then results).

// In place of a filter.
struct Always {};

template <class F>
inline constexpr bool kIsFilter = !std::is_same_v<F, Always>;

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

template <class T, bool Greatest>
struct Extreme {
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
    if constexpr (Greatest)
      return max(a, b);
    else
      return min(a, b);
  }
  template <class V>
  OPC_INLINE static auto across(V x) {
    if constexpr (Greatest)
      return reduceMax(x);
    else
      return reduceMin(x);
  }
  // A NaN beats every number, and nothing beats a NaN.
  template <class V>
  OPC_INLINE static auto beats(V x, V best) {
    if constexpr (!simd::kIsFloat<T>) {
      return Greatest ? x > best : x < best;
    } else {
      return !(Greatest ? x <= best : x >= best) && !isnan(best);
    }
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

template <class Rule, int N, class T, int M>
OPC_INLINE Vec<T, N> foldTo(Vec<T, M> x) {
  if constexpr (M == N) {
    return x;
  } else {
    return foldTo<Rule, N>(Rule::combine(low(x), high(x)));
  }
}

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
    using V = Vec<T, L::kSize>;
    V x(value);
    if constexpr (kIsFilter<Filter> || !L::kWhole) x = select(counted<T>(lanes, filter), x, V(Rule::identity()));
    if constexpr (L::kSize == Wide) {
      wide_ = Rule::combine(wide_, x);
    } else {
      narrow_ = Rule::combine(narrow_, x);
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

 private:
  Vec<T, Wide> wide_;
  Vec<T, Narrow> narrow_;
};

// Short blocks are summed plainly, and their sums with Kahan's compensation, so the error does not grow with length.
template <class T, int Wide, int Narrow>
class FloatSum {
 public:
  OPC_INLINE FloatSum() : total_{}, excess_{} {}

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, Value value, Filter filter = {}) {
    block_.addLanes(lanes, value, filter);
    if (OPC_UNLIKELY(--left_ == 0)) endBlock();
  }

  template <class Value, class Filter = Always>
  OPC_INLINE void add(Value value, Filter filter = {}) {
    addLanes(Lanes<Wide, true>(), value, filter);
  }

  OPC_INLINE Vec<T, Narrow> results() const { return block_.results() + (total_ - excess_); }
  OPC_INLINE Vec<T, 1> result() const { return reduceSum(results()); }

 private:
  static constexpr int kBlock = 32;

  OPC_INLINE void endBlock() {
    const Vec<T, Narrow> term = block_.results() - excess_;
    const Vec<T, Narrow> total = total_ + term;
    excess_ = finiteOrZero((total - total_) - term);
    total_ = total;
    block_ = Fold<Adding<T>, Wide, Narrow>();
    left_ = kBlock;
  }

  // An infinite total must stay infinite, and its excess would make it NaN.
  template <class E>
  OPC_INLINE static Vec<E, Narrow> finiteOrZero(Vec<E, Narrow> x) {
    if constexpr (simd::kIsComplex<E>) {
      return complex(finiteOrZero(real(x)), finiteOrZero(imag(x)));
    } else {
      return select(abs(x) < simd::kInfinity<E>, x, Vec<E, Narrow>{});
    }
  }

  Fold<Adding<T>, Wide, Narrow> block_;
  Vec<T, Narrow> total_;
  Vec<T, Narrow> excess_;
  int left_ = kBlock;
};

template <class T, int Wide, int Narrow = Wide>
class MeanOf {
 public:
  OPC_INLINE MeanOf() : counts_{} {}

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, Value value, Filter filter = {}) {
    sum_.addLanes(lanes, value, filter);
    if constexpr (kIsFilter<Filter>) {
      count_ += countTrue(counted<T>(lanes, filter));
    } else {
      count_ += lanes.count();
    }
  }

  template <class Value, class Filter = Always>
  OPC_INLINE void add(Value value, Filter filter = {}) {
    sum_.add(value, filter);
    if constexpr (kIsFilter<Filter>) {
      counts_ += convert<int64_t>(Vec<bool, Wide>(filter));
    } else {
      ++count_;
    }
  }

  OPC_INLINE Vec<T, Narrow> results() const { return divided(sum_.results(), counts_ + count_); }
  OPC_INLINE Vec<T, 1> result() const { return divided(sum_.result(), scalar(count_)); }

 private:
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
};

// In each lane, the best value so far and the position of the vector that it came in, or -1.
template <class Rule, class Position, int N>
struct Leaders {
  using V = Vec<typename Rule::Element, N>;

  V best;
  Vec<Position, N> where;

  OPC_INLINE Leaders() : best(Rule::identity()), where(Position{-1}) {}

  template <class L, class Filter>
  OPC_INLINE void add(L lanes, int64_t position, V x, Filter filter) {
    auto takes = Rule::beats(x, best);
    if constexpr (kIsFilter<Filter>) takes = takes || decltype(takes)(where < Position{0});
    if constexpr (kIsFilter<Filter> || !L::kWhole) takes = takes && counted<typename Rule::Element>(lanes, filter);
    best = select(takes, x, best);
    where = select(takes, Vec<Position, N>(static_cast<Position>(position)), where);
  }

  // The first position that holds `winner`, or the greatest uint64.
  OPC_INLINE uint64_t firstOf(Vec<typename Rule::Element, 1> winner) const {
    using Unsigned = std::make_unsigned_t<Position>;
    const auto holds = !Rule::beats(V(winner), best);
    const auto positions = select(where < Position{0}, where, where + iota<Position, N>());
    const Unsigned first = reduceMin(bitcast<Unsigned>(select(holds, positions, Position{-1})));
    return static_cast<uint64_t>(int64_t{static_cast<Position>(first)});
  }
};

// Whether whole vectors can count a loop's positions in an int32.
OPC_INLINE bool isShort(int64_t extent) { return extent <= INT32_MAX; }

template <class Rule, int Wide, int Narrow, class Position>
class FirstExtreme {
 public:
  using T = typename Rule::Element;

  OPC_INLINE FirstExtreme() {}  // NOLINT(modernize-use-equals-default): it must be compiled for the instruction set

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, int64_t position, Value value, Filter filter = {}) {
    if constexpr (!kIsFilter<Filter>) fallback_ = 0;
    if constexpr (L::kWhole) {
      whole_.add(lanes, position, Vec<T, Wide>(value), filter);
    } else {
      partial_.add(lanes, position, Vec<T, Narrow>(value), filter);
    }
  }

  template <class Value, class Filter = Always>
  OPC_INLINE void add(int64_t position, Value value, Filter filter = {}) {
    addLanes(Lanes<Wide, true>(), position, value, filter);
  }

  OPC_INLINE Vec<int64_t, Wide> results() const { return select(whole_.where < int64_t{0}, fallback_, whole_.where); }

  OPC_INLINE Vec<int64_t, 1> result() const {
    const auto winner = Rule::across(Rule::combine(foldTo<Rule, Narrow>(whole_.best), partial_.best));
    const uint64_t a = whole_.firstOf(winner);
    const uint64_t b = partial_.firstOf(winner);
    const auto first = static_cast<int64_t>(a < b ? a : b);
    return scalar(first < 0 ? fallback_ : first);
  }

 private:
  Leaders<Rule, Position, Wide> whole_;
  Leaders<Rule, int64_t, Narrow> partial_;
  int64_t fallback_ = -1;  // without a filter, no lane has a leader when every value is the identity
};

template <class T, int Wide, int Narrow = Wide>
using SumOf = std::conditional_t<simd::kIsInteger<T>, Fold<Adding<T>, Wide, Narrow>, FloatSum<T, Wide, Narrow>>;
template <class T, int Wide, int Narrow = Wide>
using ProdOf = Fold<Multiplying<T>, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using MaxOf = Fold<Extreme<T, true>, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using MinOf = Fold<Extreme<T, false>, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using AnyOf = Fold<Deciding<false>, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide>
using AllOf = Fold<Deciding<true>, Wide, Narrow>;
template <class T, int Wide, int Narrow = Wide, class Position = int64_t>
using ArgMaxOf = FirstExtreme<Extreme<T, true>, Wide, Narrow, Position>;
template <class T, int Wide, int Narrow = Wide, class Position = int64_t>
using ArgMinOf = FirstExtreme<Extreme<T, false>, Wide, Narrow, Position>;

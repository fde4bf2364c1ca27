// The accumulators of argmax and argmin: the first extreme, or the first NaN, or -1 for nothing.

// Each lane has a search of its own.
template <class Rule, int N>
class SearchInEachLane {
 public:
  using T = typename Rule::Element;

  OPC_INLINE SearchInEachLane() : best_(Rule::identity()), where_(int64_t{-1}) {}

  template <class Value, class Filter = Always>
  OPC_INLINE void add(int64_t position, Value value, Filter filter = {}) {
    const Vec<T, N> x(value);
    Mask<T, N> takes = Rule::beats(x, best_);
    if constexpr (simd::kIsFloat<T>) takes = takes || (isnan(x) && !isnan(best_));
    if constexpr (kIsFilter<Filter>) {
      takes = (takes || where_ < int64_t{0}) && Mask<T, N>(filter);
    } else {
      fallback_ = 0;
    }
    best_ = select(takes, x, best_);
    where_ = select(takes, position, where_);
  }

  OPC_INLINE Vec<int64_t, N> results() const { return select(where_ < int64_t{0}, fallback_, where_); }

 private:
  Vec<T, N> best_;
  Vec<int64_t, N> where_;
  int64_t fallback_ = -1;  // without a filter, nothing is taken when every value is the identity
};

// The lanes share one search. Each remembers only the iteration in which it last saw a better value, and the position
// is then looked up among the values of that iteration.
template <class Rule, int Wide, int Narrow>
class SearchAcrossLanes {
 public:
  using T = typename Rule::Element;
  static constexpr int kStretch = 2048;

  // The latest values. As a member it would keep the others out of registers.
  struct Memory {
    alignas(rt::kCacheLine) T values[kStretch + Wide];
  };

  OPC_INLINE explicit SearchAcrossLanes(Memory& memory)
      : seen_(memory.values), leaders_(Rule::identity()), offsets_{}, best_(Rule::identity()) {}

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, int64_t position, Value value, Filter filter = {}) {
    Vec<T, L::kSize> x(value);
    if constexpr (kIsFilter<Filter> || !L::kWhole) x = select(counted<T>(lanes, filter), x, Rule::identity());
    if constexpr (!kIsFilter<Filter>) {
      first_ = 0;
    } else if (OPC_UNLIKELY(first_ < 0) && any(counted<T>(lanes, filter))) {
      first_ = position + firstTrue(counted<T>(lanes, filter));
    }
    if constexpr (simd::kIsFloat<T>) {
      if (OPC_UNLIKELY(anyNan(x)) && firstNan_ < 0) firstNan_ = position + firstTrue(isnan(x));
    }
    if (OPC_UNLIKELY(position - base_ >= kStretch)) endStretch(position);
    store(seen_ + (position - base_), x);
    const Vec<T, Narrow> folded = foldTo<Rule, Narrow>(x);
    offsets_ = select(Rule::beats(folded, leaders_), static_cast<Offset>(position - base_), offsets_);
    leaders_ = Rule::combine(folded, leaders_);
  }

  OPC_INLINE Vec<int64_t, 1> result() {
    endStretch(0);
    return firstNan_ >= 0 ? firstNan_ : where_ >= 0 ? where_ : first_;
  }

 private:
  using Offset = simd::Int<(simd::kBytes<T> > 1 ? simd::kBytes<T> : 2)>;

  OPC_INLINE void endStretch(int64_t nextBase) {
    const Vec<T, 1> winner = foldTo<Rule, 1>(leaders_);
    if (Rule::beats(winner[0], best_)) {
      const int64_t offset = reduceMin(select(leaders_ == winner, offsets_, Offset{kStretch}))[0];
      best_ = winner[0];
      where_ = base_ + offset + firstTrue(load<Wide>(seen_ + offset) == winner);
    }
    base_ = nextBase;
  }

  T* seen_;
  Vec<T, Narrow> leaders_;
  Vec<Offset, Narrow> offsets_;  // from base_, in the lanes whose leaders beat best_
  T best_;                       // of the stretches before this one
  int64_t base_ = 0;
  int64_t where_ = -1;  // stays so if every value is the identity
  int64_t first_ = -1;
  int64_t firstNan_ = -1;
};

template <class Rule, int Wide, int Narrow>
using Search = std::conditional_t<Narrow == 0, SearchInEachLane<Rule, Wide>, SearchAcrossLanes<Rule, Wide, Narrow>>;
template <class T, int Wide, int Narrow = 0>
using ArgMaxOf = Search<Ordering<T, true>, Wide, Narrow>;
template <class T, int Wide, int Narrow = 0>
using ArgMinOf = Search<Ordering<T, false>, Wide, Narrow>;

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

// In each lane, the best number so far and the position of the vector that it came in, which is negative if none has.
template <class Rule, int N>
struct Leaders {
  using T = typename Rule::Element;
  using Position = simd::Int<simd::kBytes<T> == 8 ? 8 : 4>;
  using Unsigned = std::make_unsigned_t<Position>;

  Vec<T, N> best;
  Vec<Position, N> where;

  OPC_INLINE Leaders() : best(Rule::identity()), where(simd::kMinInteger<Position>) {}

  template <class L, class Filter>
  OPC_INLINE void add(L lanes, int64_t position, Vec<T, N> x, Filter filter) {
    Mask<T, N> takes = Rule::beats(x, best);
    if constexpr (kIsFilter<Filter>) takes = takes || where < Position{0};
    if constexpr (kIsFilter<Filter> || !L::kWhole) {
      takes = takes && counted<T>(lanes, filter);
      best = select(takes, x, best);
    } else {
      best = Rule::combine(x, best);
    }
    where = select(takes, static_cast<Position>(position), where);
  }

  // The positions that hold `winner`. The other lanes have their top bit set.
  template <int M>
  OPC_INLINE Vec<Unsigned, M> holding(Vec<T, 1> winner) const {
    const auto positions = select(best == winner, where + iota<Position, N>(), Position{-1});
    return foldTo<Ordering<Unsigned, false>, M>(bitcast<Unsigned>(positions));
  }
};

// The lanes share one search.
template <class Rule, int Wide, int Narrow>
class SearchAcrossLanes {
 public:
  using T = typename Rule::Element;

  OPC_INLINE SearchAcrossLanes() : best_(Rule::identity()) {}

  template <class L, class Value, class Filter = Always>
  OPC_INLINE void addLanes(L lanes, int64_t position, Value value, Filter filter = {}) {
    const Vec<T, L::kSize> x(value);
    if constexpr (!kIsFilter<Filter>) fallback_ = 0;
    if constexpr (simd::kIsFloat<T>) {
      // The sum is a cheap first test: it is NaN if any of its terms is.
      if (OPC_UNLIKELY(any(isnan(foldTo<Adding<T>, Narrow>(x)))) && firstNan_ < 0) {
        const int lane = firstTrue(isnan(x) && counted<T>(lanes, filter));
        if (lane < L::kSize) firstNan_ = position + lane;
      }
    }
    if (OPC_UNLIKELY(position - base_ > kLongestStretch)) startStretch(position);
    if constexpr (L::kWhole) {
      whole_.add(lanes, position - base_, x, filter);
    } else {
      partial_.add(lanes, position - base_, x, filter);
    }
  }

  OPC_INLINE Vec<int64_t, 1> result() const {
    if (firstNan_ >= 0) return firstNan_;
    const auto winner = foldTo<Rule, 1>(Rule::combine(foldTo<Rule, Narrow>(whole_.best), partial_.best));
    const auto holders = lesserOf(whole_.template holding<Narrow>(winner), partial_.template holding<Narrow>(winner));
    const auto first = static_cast<Position>(reduceMin(holders)[0]);
    if (first >= 0 && (where_ < 0 || Rule::beats(winner[0], best_))) return base_ + first;
    return where_ < 0 ? fallback_ : where_;
  }

 private:
  using Position = typename Leaders<Rule, Wide>::Position;
  // Lanes count from the start of a stretch, so that positions take no more registers than the values do.
  static constexpr int64_t kLongestStretch = int64_t{1} << 30;

  OPC_INLINE void startStretch(int64_t position) {
    T best[Wide + Narrow];
    Position where[Wide + Narrow];
    store(best, whole_.best);
    store(best + Wide, partial_.best);
    store(where, whole_.where);
    store(where + Wide, partial_.where);
    for (int i = 0; i < Wide + Narrow; ++i) {
      const int64_t at = base_ + where[i] + i % Wide;
      if (where[i] < 0 || !(where_ < 0 || Rule::beats(best[i], best_) || (best[i] == best_ && at < where_))) continue;
      best_ = best[i];
      where_ = at;
    }
    whole_ = Leaders<Rule, Wide>();
    partial_ = Leaders<Rule, Narrow>();
    base_ = position;
  }

  Leaders<Rule, Wide> whole_;
  Leaders<Rule, Narrow> partial_;
  int64_t base_ = 0;
  T best_;  // of the stretches before this one
  int64_t where_ = -1;
  int64_t firstNan_ = -1;
  int64_t fallback_ = -1;  // without a filter, nothing is taken when every value is the identity
};

template <class Rule, int Wide, int Narrow>
using Search = std::conditional_t<Narrow == 0, SearchInEachLane<Rule, Wide>, SearchAcrossLanes<Rule, Wide, Narrow>>;
template <class T, int Wide, int Narrow = 0>
using ArgMaxOf = Search<Ordering<T, true>, Wide, Narrow>;
template <class T, int Wide, int Narrow = 0>
using ArgMinOf = Search<Ordering<T, false>, Wide, Narrow>;

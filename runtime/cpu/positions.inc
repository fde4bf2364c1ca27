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

// One search that all lanes share. An unrolled iteration has up to four parts, each a register; they are folded into
// one before the comparison. So each lane keeps its best value, the iteration that had it, and that iteration's first
// three parts. At the end, the first part that equals the best value tells the exact position.
template <class Rule, int Wide, int Narrow>
class SearchAcrossLanes {
 public:
  using T = typename Rule::Element;

  OPC_INLINE SearchAcrossLanes()
      : leaders_(Rule::identity()), offsets_{}, part0_{}, part1_{}, part2_{}, best_(Rule::identity()) {}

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
    const Part folded = foldTo<Rule, Narrow>(x);
    const auto takes = Rule::beats(folded, leaders_);
    offsets_ = select(takes, static_cast<Offset>(position - base_), offsets_);
    leaders_ = Rule::combine(folded, leaders_);
    if constexpr (Wide > Narrow) part0_ = select(takes, partOf<0>(x), part0_);
    if constexpr (L::kSize > 2 * Narrow) {
      part1_ = select(takes, partOf<1>(x), part1_);
      part2_ = select(takes, partOf<2>(x), part2_);
    }
  }

  OPC_INLINE Vec<int64_t, 1> result() {
    endStretch(0);
    return firstNan_ >= 0 ? firstNan_ : where_ >= 0 ? where_ : first_;
  }

  struct Outcome {
    int64_t position;
    T best;
    bool isNan;

    OPC_INLINE Outcome with(Outcome later) const {
      return position < 0 || (!isNan && (later.isNan || Rule::beats(later.best, best))) ? later : *this;
    }
    OPC_INLINE Vec<int64_t, 1> result() const { return position; }
  };

  OPC_INLINE Outcome outcome() {
    const int64_t position = result();
    return {position, best_, firstNan_ >= 0};
  }

 private:
  static_assert(Wide <= 4 * Narrow);
  using Part = Vec<T, Narrow>;
  using Offset = simd::Int<(simd::kBytes<T> > 1 ? simd::kBytes<T> : 2)>;
  // Lanes count from the start of a stretch, so that offsets take about as many registers as the values do.
  static constexpr Offset kStretch = sizeof(Offset) == 2 ? 1 << 14 : 1 << 30;

  template <int Number, int N>
  OPC_INLINE static Part partOf(Vec<T, N> x) {
    if constexpr (N == Narrow) {
      return x;
    } else if constexpr (Number * Narrow < N / 2) {
      return partOf<Number>(low(x));
    } else {
      return partOf<Number - N / 2 / Narrow>(high(x));
    }
  }

  OPC_INLINE void endStretch(int64_t nextBase) {
    const Vec<T, 1> winner = foldTo<Rule, 1>(leaders_);
    if (Rule::beats(winner[0], best_)) {
      Vec<Offset, Narrow> within(Wide - Narrow);
      if constexpr (Wide > 2 * Narrow) {
        within = select(part1_ == leaders_, Offset{Narrow}, select(part2_ == leaders_, Offset{2 * Narrow}, within));
      }
      within = select(part0_ == leaders_, Offset{0}, within) + iota<Offset, Narrow>();
      best_ = winner[0];
      where_ = base_ + reduceMin(select(leaders_ == winner, offsets_ + within, simd::kMaxInteger<Offset>))[0];
    }
    base_ = nextBase;
  }

  Part leaders_;
  Vec<Offset, Narrow> offsets_;  // from base_, in the lanes whose leaders beat best_
  Part part0_;
  Part part1_;
  Part part2_;
  T best_;  // of the stretches before this one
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

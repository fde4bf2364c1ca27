// The routines that work on a row of a temporary, for the instruction set of the enclosing
// runtime/cpu/simd/begin.h. Include runtime/cpu/long_rows.h before that.
#ifndef OPC_RUNTIME_CPU_ROUTINES_INC
#define OPC_RUNTIME_CPU_ROUTINES_INC

namespace routines {

namespace lanes = ::opc::simd::OPC_SIMD_NAMESPACE::detail;

// Adds to each lane all those before it.
template <bool Backward, int Distance = 1, int N>
OPC_INLINE Vec<double, N> sumLanes(Vec<double, N> x) {
  if constexpr (Distance >= N) {
    return x;
  } else {
    const Vec<double, N> zero{};
    Vec<double, N> earlier;
    earlier.raw = Backward ? lanes::pick<Distance, 1>(x.raw, zero.raw, ::opc::simd::UpTo<N>{})
                           : lanes::pick<N - Distance, 1>(zero.raw, x.raw, ::opc::simd::UpTo<N>{});
    return sumLanes<Backward, 2 * Distance>(x + earlier);
  }
}

// An rt::ScanPiece for rows::Sum<float>, in vectors.
template <bool Backward>
OPC_INLINE double sumFloats(float* row, int64_t length, const double* before, bool stores) {
  constexpr int kCount = lanes::kRegisterLanes<double>;
  const double start = before != nullptr ? *before : 0;
  double total = 0;
  int64_t done = 0;
  for (; done + kCount <= length; done += kCount) {
    float* const at = row + (Backward ? length - done - kCount : done);
    const auto sums = sumLanes<Backward>(convert<double>(load<kCount>(at)));
    if (stores) store(at, convert<float>(sums + (start + total)));
    total += sums[Backward ? 0 : kCount - 1];
  }
  for (; done < length; ++done) {
    float& element = row[Backward ? length - 1 - done : done];
    total += element;
    if (stores) element = static_cast<float>(start + total);
  }
  return total;
}

// An rt::ScanPiece.
template <class Rule, bool Backward, class T>
typename Rule::State scanPiece(T* row, int64_t length, const typename Rule::State* before, bool stores) {
  if constexpr (std::is_same_v<Rule, ::opc::rows::Sum<float>>) {
    return sumFloats<Backward>(row, length, before, stores);
  } else {
    auto total = Rule::of(row[Backward ? length - 1 : 0]);
    for (int64_t done = 0; done < length; ++done) {
      T& element = row[Backward ? length - 1 - done : done];
      if (done > 0) total = Rule::combine(total, Rule::of(element));
      if (stores) element = Rule::result(before != nullptr ? Rule::combine(*before, total) : total);
    }
    return total;
  }
}

template <class Rule, bool Backward, class T>
void scan(const ::opc::rt::Task& task, T* row, int64_t length) {
  if (OPC_UNLIKELY(length >= ::opc::rt::kShortestCut)) {
    ::opc::rt::scanInPieces<Rule, Backward>(task, row, length, scanPiece<Rule, Backward, T>);
  } else if constexpr (std::is_same_v<Rule, ::opc::rows::Sum<float>>) {
    sumFloats<Backward>(row, length, nullptr, true);
  } else if (length > 0) {
    ::opc::rows::scanRow<Rule, Backward>(row, length);
  }
}

inline void order(const ::opc::rt::Task& task, int64_t* row, int64_t length,
                  const ::opc::rt::View<int64_t, 2, true>& spare) {
  const int64_t count = spare.sizes.of[0] < length ? spare.sizes.of[0] : length;
  if (count > 0) ::opc::rt::orderRow(task, row, length, count, spare.data);
}

}  // namespace routines

#endif

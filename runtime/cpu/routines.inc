// The routines that work on a row of a temporary, for the instruction set of the enclosing
// runtime/cpu/simd/begin.h. Include runtime/rows/serial.h before that.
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

// As rows::Sum<float>, in vectors.
template <bool Backward>
void sumFloats(float* row, int64_t length) {
  constexpr int kCount = lanes::kRegisterLanes<double>;
  double total = 0;
  int64_t done = 0;
  for (; done + kCount <= length; done += kCount) {
    float* const at = row + (Backward ? length - done - kCount : done);
    const auto sums = sumLanes<Backward>(convert<double>(load<kCount>(at)));
    store(at, convert<float>(sums + total));
    total += sums[Backward ? 0 : kCount - 1];
  }
  for (; done < length; ++done) {
    float& element = row[Backward ? length - 1 - done : done];
    total += element;
    element = static_cast<float>(total);
  }
}

template <class Rule, bool Backward, class T>
void scan(T* row, int64_t length) {
  if constexpr (std::is_same_v<Rule, ::opc::rows::Sum<float>>) {
    sumFloats<Backward>(row, length);
  } else if (length > 0) {
    ::opc::rows::scanRow<Rule, Backward>(row, length);
  }
}

inline void order(int64_t* row, int64_t length, const ::opc::rt::View<int64_t, 2, true>& spare) {
  const int64_t count = spare.sizes.of[0] < length ? spare.sizes.of[0] : length;
  if (count > 0) ::opc::rows::orderRow(row, length, count, spare.data);
}

}  // namespace routines

#endif

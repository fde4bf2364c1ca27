// The routines that work on the rows of a temporary, for the instruction set of the enclosing
// runtime/cpu/simd/begin.h. Include runtime/rows/serial.h before that.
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

template <class T, int Rank>
int64_t elementsOf(const ::opc::rt::View<T, Rank, true>& rows) {
  uint64_t count = 1;
  for (const int64_t size : rows.sizes.of) count *= static_cast<uint64_t>(size);
  return static_cast<int64_t>(count);
}

template <class Rule, bool Backward, class T, int Rank>
void scan(const ::opc::rt::View<T, Rank, true>& rows) {
  const int64_t length = rows.sizes.of[Rank - 1];
  for (int64_t start = 0, end = elementsOf(rows); start < end; start += length) {
    if constexpr (std::is_same_v<Rule, ::opc::rows::Sum<float>>) {
      sumFloats<Backward>(rows.data + start, length);
    } else {
      ::opc::rows::scanRow<Rule, Backward>(rows.data + start, length);
    }
  }
}

template <int Rank>
void order(const ::opc::rt::View<int64_t, Rank, true>& rows, const ::opc::rt::View<int64_t, 2, true>& spare) {
  const int64_t length = rows.sizes.of[Rank - 1];
  const int64_t count = spare.sizes.of[0];
  for (int64_t start = 0, end = elementsOf(rows); count > 0 && start < end; start += length)
    ::opc::rows::orderRow(rows.data + start, length, count, spare.data);
}

}  // namespace routines

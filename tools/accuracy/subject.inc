// One Subject. This is included for each instruction set.
namespace opc::accuracy::OPC_SIMD_NAMESPACE {
namespace {

using namespace simd::OPC_SIMD_NAMESPACE;

template <class Math, class T>
void applyToBlock(const T* xs, const T* ys, T* result) {
  for (int i = 0; i < kBlock; i += kLanes<T>) {
    if constexpr (Math::kArity == 1) {
      store(result + i, Math::of(load<kLanes<T>>(xs + i)));
    } else {
      store(result + i, Math::of(load<kLanes<T>>(xs + i), load<kLanes<T>>(ys + i)));
    }
  }
}

#define OPC_MATH(op, name, parameters, ...)                                        \
  struct op##Math {                                                                \
    static constexpr int kArity = std::string_view(parameters).size() > 1 ? 2 : 1; \
    OPC_INLINE static auto of(auto... operands) { return name(operands...); }      \
  };
#include "types/builtins.def"

constexpr Function kFunctions[] = {
#define OPC_MATH(op, name, ...) \
  {#name, op##Math::kArity, applyToBlock<op##Math, float>, applyToBlock<op##Math, double>},
#include "types/builtins.def"
};

constexpr int N = kLanes<float>;

template <class Narrow>
void narrow(const float* x, uint32_t* result) {
  for (int i = 0; i < kBlock; i += N) {
    const auto bits = convert<uint32_t>(bitcast<typename Narrow::Bits>(convert<Narrow>(load<N>(x + i))));
    const auto nan = (bits & (Narrow::kSign - 1)) >= Narrow::kOverflow + (Narrow::kHasInfinity ? 1 : 0);
    store(result + i, select(nan, Narrow::kNan, bits));
  }
}

constexpr Narrowing kNarrowings[] = {
    {"float16", narrow<float16>, narrowScalar<float16>},
    {"bfloat16", narrow<bfloat16>, narrowScalar<bfloat16>},
    {"float8_e4m3fn", narrow<float8_e4m3fn>, narrowScalar<float8_e4m3fn>},
    {"float8_e5m2", narrow<float8_e5m2>, narrowScalar<float8_e5m2>},
};

void widen(const float* x, double* result) {
  for (int i = 0; i < kBlock; i += N) store(result + i, convert<double>(load<N>(x + i)));
}

double measure(const float* results, const double* exacts, double* errors) {
  constexpr int M = kLanes<double>;
  constexpr double kOverflow = 0x1p128;  // infinity counts as the float after the largest
  Vec<double, M> worst{};
  for (int i = 0; i < kBlock; i += M) {
    const auto result = convert<double>(load<M>(results + i));
    const auto exact = load<M>(exacts + i);
    const auto binade = bitcast<uint64_t>(clamp(abs(exact), 0x1p-126, 0x1p127)) >> 52;
    const auto perUlp = bitcast<double>((2 * 1023 + 23 - binade) << 52);
    const auto error = abs(clamp(result, -kOverflow, kOverflow) - clamp(exact, -kOverflow, kOverflow)) * perUlp;
    const auto wrong = isnan(result) || bitcast<int64_t>(copysign(result, exact)) != bitcast<int64_t>(result) ||
                       ((exact == 0 || isinf(exact)) && result != exact);
    const auto counted = select(isnan(exact) && isnan(result), 0, select(wrong || isnan(exact), INFINITY, error));
    store(errors + i, counted);
    worst = greaterOf(worst, counted);
  }
  return reduceMax(worst);
}

constexpr Subject kSubject = {"", kFunctions, kNarrowings, widen, measure};

}  // namespace
}  // namespace opc::accuracy::OPC_SIMD_NAMESPACE

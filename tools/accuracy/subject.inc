// One Subject. This is included for each instruction set.
namespace opc::accuracy::OPC_SIMD_NAMESPACE {
namespace {

using namespace simd::OPC_SIMD_NAMESPACE;

#define OPC_FUNCTION(name, arity, ...)                           \
  struct name##Kernel {                                          \
    template <class T>                                           \
    static void run(const T* xs, const T* ys, T* result) {       \
      for (int i = 0; i < kBlock; i += kLanes<T>) {              \
        const auto x = load<kLanes<T>>(xs + i);                  \
        [[maybe_unused]] const auto y = load<kLanes<T>>(ys + i); \
        store(result + i, name(__VA_ARGS__));                    \
      }                                                          \
    }                                                            \
  };
OPC_EACH_FUNCTION
#undef OPC_FUNCTION

#define OPC_FUNCTION(name, arity, ...) {#name, arity, name##Kernel::run<float>, name##Kernel::run<double>},
constexpr Function kFunctions[] = {OPC_EACH_FUNCTION};
#undef OPC_FUNCTION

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
    const auto wrong = isnan(result) || bitcast<int64_t>(copySign(result, exact)) != bitcast<int64_t>(result) ||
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

// Measures the errors of the vector library. docs/accuracy.md gives the method.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace opc::accuracy {

// Arrays have this many elements.
inline constexpr int kBlock = 1024;

// A function of one argument ignores `y`.
template <class T>
using Kernel = void (*)(const T* x, const T* y, T* result);

struct Function {
  std::string_view name;
  int arity;
  Kernel<float> inFloat32;
  Kernel<double> inFloat64;
};

// From float32 to the bit pattern of a narrow float, with one pattern for NaN.
struct Narrowing {
  std::string_view name;
  void (*convert)(const float* x, uint32_t* result);
  uint32_t (*reference)(float x);
};

// The library, compiled for one instruction set. All have the same functions in the same order.
struct Subject {
  std::string_view name;
  std::span<const Function> functions;
  std::span<const Narrowing> narrowings;
  void (*widen)(const float* x, double* result);
  // Gives each error in ULP, and returns the largest.
  double (*measure)(const float* results, const double* exact, double* errors);
};

// Those that this processor runs, the fastest last.
std::vector<Subject> availableSubjects();

// The largest error, in ULP, and its arguments. A wrong NaN, infinity, zero or sign is an infinite error.
struct Worst {
  double error = 0;
  double x = 0;
  double y = 0;
};

// Blocks of consecutive float32 bit patterns: every `stride`th from `first` to before `end`.
struct Range {
  uint64_t first = 0;
  uint64_t end = uint64_t{1} << 32;
  uint64_t stride = 1;
};

// Each gives a result for each subject.
std::vector<Worst> sweepFunction(std::span<const Subject> subjects, size_t function, Range range);
std::vector<Worst> sweepNarrowing(std::span<const Subject> subjects, size_t narrowing, Range range);
template <class T>
std::vector<Worst> sample(std::span<const Subject> subjects, size_t function, int64_t count);

}  // namespace opc::accuracy

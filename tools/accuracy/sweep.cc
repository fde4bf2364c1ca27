// Runs through float32 bit patterns. The reference for a function is its float64 version, which sample.cc checks.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "tools/accuracy/accuracy.h"

namespace opc::accuracy {
namespace {

template <class T>
struct alignas(64) Block : std::array<T, kBlock> {};

void fill(Block<float>& block, uint64_t first) {
  for (uint32_t i = 0; i < kBlock; ++i) block[i] = std::bit_cast<float>(static_cast<uint32_t>(first) + i);
}

// Rounding is monotonic, so inputs between two with one result have it too.
void fillReference(const Narrowing& narrowing, std::span<const float> inputs, std::span<uint32_t> results) {
  const uint32_t first = narrowing.reference(inputs.front());
  if (first == narrowing.reference(inputs.back())) {
    std::ranges::fill(results, first);
    return;
  }
  const size_t half = inputs.size() / 2;
  fillReference(narrowing, inputs.first(half), results.first(half));
  fillReference(narrowing, inputs.subspan(half), results.subspan(half));
}

}  // namespace

std::vector<Worst> sweepFunction(std::span<const Subject> subjects, size_t function, Range range) {
  const Subject fastest = availableSubjects().back();
  std::vector<Worst> worst(subjects.size());
  Block<float> inputs;
  Block<float> results;
  Block<double> exact;
  Block<double> errors;
  for (uint64_t first = range.first; first < range.end; first += range.stride * kBlock) {
    fill(inputs, first);
    fastest.widen(inputs.data(), exact.data());
    fastest.functions[function].inFloat64(exact.data(), exact.data(), exact.data());
    for (size_t s = 0; s < subjects.size(); ++s) {
      subjects[s].functions[function].inFloat32(inputs.data(), inputs.data(), results.data());
      const double error = fastest.measure(results.data(), exact.data(), errors.data());
      if (error > worst[s].error) worst[s] = {error, inputs[std::ranges::find(errors, error) - errors.begin()]};
    }
  }
  return worst;
}

std::vector<Worst> sweepNarrowing(std::span<const Subject> subjects, size_t narrowing, Range range) {
  std::vector<Worst> worst(subjects.size());
  Block<float> inputs;
  Block<uint32_t> results;
  Block<uint32_t> expected;
  for (uint64_t first = range.first; first < range.end; first += range.stride * kBlock) {
    fill(inputs, first);
    fillReference(subjects.front().narrowings[narrowing], inputs, expected);
    for (size_t s = 0; s < subjects.size(); ++s) {
      subjects[s].narrowings[narrowing].convert(inputs.data(), results.data());
      if (results == expected) continue;
      worst[s] = {INFINITY, inputs[std::ranges::mismatch(results, expected).in1 - results.begin()]};
    }
  }
  return worst;
}

}  // namespace opc::accuracy

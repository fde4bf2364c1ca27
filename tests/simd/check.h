// What the tests of the vector library share. They are compiled with -DOPC_TEST_TARGET=OPC_SIMD_... and
// -DOPC_TEST_LANES=n, and use no framework, because they are cross-compiled too.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <limits>

#include "runtime/cpu/simd/isa.h"

namespace check {

using opc::bfloat16;
using opc::complex128;
using opc::complex64;
using opc::float16;
using opc::float8_e4m3fn;
using opc::float8_e5m2;
using namespace opc::simd;

constexpr int N = OPC_TEST_LANES;
constexpr int kCount = 4096;  // elements in each array

inline long checks = 0;
inline long failures = 0;

inline uint64_t randomBits() {
  static uint64_t state = 1;
  uint64_t z = state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

inline double randomBetween(double low, double high) {
  return low + (high - low) * std::ldexp(static_cast<double>(randomBits() >> 11), -53);
}

template <class T>
bool same(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return same(a.re, b.re) && same(a.im, b.im);
  } else if constexpr (kIsFloat<T> || kIsNarrow<T>) {
    return std::memcmp(&a, &b, sizeof(T)) == 0 || (std::isnan(+a) && std::isnan(+b));
  } else {
    return std::memcmp(&a, &b, sizeof(T)) == 0;
  }
}

template <class T>
void print(T x) {
  if constexpr (kIsComplex<T>) {
    std::printf(" (%a, %a)", x.re, x.im);
  } else if constexpr (kIsFloat<T> || kIsNarrow<T>) {
    std::printf(" %a", static_cast<double>(+x));
  } else {
    std::printf(" %lld", static_cast<long long>(x));
  }
}

template <class T>
const char* nameOf() {
  return std::strchr(__PRETTY_FUNCTION__, '=') + 1;
}

template <class... Values>
__attribute__((noinline, cold)) void fail(const char* what, const char* type, Values... values) {
  if (++failures > 40) return;
  std::printf("%s [%s:", what, type);
  (print(values), ...);
  std::printf("\n");
}

template <class T, class... Values>
void expect(bool holds, const char* what, Values... values) {
  ++checks;
  if (!holds) fail(what, nameOf<T>(), values...);
}

constexpr int kEdges = 24;

template <class T>
T edge(int i) {
  using Limits = std::numeric_limits<T>;
  if constexpr (kIsFloat<T>) {
    const T sizes[kEdges / 2] = {0,
                                 1,
                                 0.5,
                                 1.5,
                                 2.5,
                                 3,
                                 0.5 - Limits::epsilon() / 4,
                                 Limits::denorm_min(),
                                 Limits::min(),
                                 Limits::max(),
                                 Limits::infinity(),
                                 Limits::quiet_NaN()};
    return i % 2 == 0 ? sizes[i / 2] : -sizes[i / 2];
  } else {
    const uint64_t top = Limits::max();
    const uint64_t values[kEdges / 2] = {0, 1, 2, 7, 17, kBits<T> - 1, kBits<T>, 256, top / 2, top - 1, top, top + 1};
    return static_cast<T>(i % 2 == 0 ? values[i / 2] : 0 - values[i / 2]);
  }
}

// Of any size, and often on or beside a power of two or a tie of some narrower float.
template <class T>
T randomValue() {
  const uint64_t bits = randomBits();
  const uint64_t choice = randomBits();
  const int nudge = static_cast<int>(choice % 3) - 1;
  const int kept = 1 + static_cast<int>((choice >> 8) % 26);
  if constexpr (kIsFloat<T>) {
    auto pattern = static_cast<UintOf<T>>(bits);
    if ((choice >> 16) % 4 == 0) return __builtin_bit_cast(T, pattern);
    const int exponent = (choice >> 20) % 4 == 0 ? static_cast<int>((choice >> 24) % 270) - 140
                                                 : static_cast<int>((choice >> 24) % 96) - 28;
    const auto value =
        static_cast<T>(std::ldexp(static_cast<double>((bits | uint64_t{1} << 63) >> (64 - kept)), exponent - kept));
    pattern = __builtin_bit_cast(UintOf<T>, bits % 2 == 0 ? value : -value) + nudge;
    return __builtin_bit_cast(T, pattern);
  } else {
    const uint64_t size = (choice >> 16) % 2 == 0 ? bits : bits >> (64 - kept) << (64 - kept);
    const uint64_t value = (size >> (64 - kBits<T>) >> (choice >> 24) % kBits<T>)+nudge;
    return static_cast<T>(bits % 2 == 0 ? value : 0 - value);
  }
}

// Element i of operand 0, 1 or 2. The first two start with every pair of edge values.
template <class T>
T value(int operand, int i) {
  if constexpr (kIsTruth<T>) {
    return randomBits() % 2 == 0;
  } else if constexpr (kIsNarrow<T>) {
    return T::fromBits(static_cast<typename T::Bits>(i < 512 ? i << (kBits<T> - 8) | i / 256 : randomBits()));
  } else if constexpr (kIsComplex<T>) {
    return {value<Part<T>>(operand, i), value<Part<T>>(1 - operand % 2, i)};
  } else {
    if (i < kEdges * kEdges) return edge<T>((operand == 0 ? i : operand == 1 ? i / kEdges : i * 7 + i / 5) % kEdges);
    return randomValue<T>();
  }
}

template <class T, int Operand = 0>
const T* operand() {
  static T values[kCount];
  static bool filled = false;
  for (int i = 0; !filled && i < kCount; ++i) values[i] = value<T>(Operand, i);
  filled = true;
  return values;
}

template <class T>
T* scratch() {
  static T values[kCount];
  return values;
}

// Compares scratch<R>() with a reference for each element.
template <class R, class A, class B = A>
__attribute__((noinline)) void compare(const char* what, R (*reference)(A, B, A)) {
  const A* a = operand<A>();
  const B* b = operand<B, 1>();
  const A* c = operand<A, 2>();
  const R* results = scratch<R>();
  for (int i = 0; i < kCount; ++i) {
    const R expected = reference(a[i], b[i], c[i]);
    expect<A>(same(results[i], expected), what, a[i], b[i], results[i], expected);
  }
}

}  // namespace check

#define EACH_INTEGER(f) f(int8_t) f(uint8_t) f(int16_t) f(uint16_t) f(int32_t) f(uint32_t) f(int64_t) f(uint64_t)
#define EACH_FLOAT(f) f(float) f(double)
#define EACH_NARROW(f) f(float16) f(bfloat16) f(float8_e4m3fn) f(float8_e5m2)
#define EACH_SMALL(f) \
  f(float8_e4m3fnuz) f(float8_e5m2fnuz) f(float4_e2m1fn) f(float6_e3m2fn) f(float8_e8m0fnu) f(int4) f(uint4)
#define EACH_COMPLEX(f) f(complex64) f(complex128)
#define EACH_TYPE(f) f(bool) EACH_INTEGER(f) EACH_FLOAT(f) EACH_NARROW(f) EACH_COMPLEX(f)

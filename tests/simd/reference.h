// The language's rules for scalars, written plainly and apart from the library.
#pragma once

#include "tests/simd/check.h"

namespace reference {

using namespace check;

template <class T>
T quotient(T a, T b) {
  if (b == 0) return 0;
  return kIsSigned<T> && b == T(-1) ? static_cast<T>(0 - static_cast<uint64_t>(a)) : static_cast<T>(a / b);
}

template <class T>
T remainder(T a, T b) {
  return b == 0 || (kIsSigned<T> && b == T(-1)) ? 0 : static_cast<T>(a % b);
}

template <class T, class Count>
T shiftLeft(T a, Count count) {
  return static_cast<uint64_t>(count) >= kBits<T> ? 0 : static_cast<T>(static_cast<uint64_t>(a) << count);
}

template <class T, class Count>
T shiftRight(T a, Count count) {
  return static_cast<T>(static_cast<uint64_t>(count) < kBits<T> ? a >> count : std::signbit(a) ? -1 : 0);
}

// Adding zero hides the sign of a zero, which min and max leave open.
template <class T>
T max(T a, T b) {
  return (std::isnan(a) || a > b ? a : b) + T{0};
}

template <class T>
T min(T a, T b) {
  return (std::isnan(a) || a < b ? a : b) + T{0};
}

// The integer rounded to `digits` bits, which a double then holds exactly.
template <class T>
double roundInteger(T x, int digits) {
  uint64_t size = std::signbit(x) ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x);
  const int dropped = size == 0 ? 0 : 64 - __builtin_clzll(size) - digits;
  if (dropped <= 0) return static_cast<double>(x);
  const uint64_t rest = size & ((uint64_t{1} << dropped) - 1);
  const uint64_t half = uint64_t{1} << (dropped - 1);
  size = (size >> dropped) + (rest > half || (rest == half && (size >> dropped) % 2 == 1) ? 1 : 0);
  return std::ldexp(std::signbit(x) ? -static_cast<double>(size) : static_cast<double>(size), dropped);
}

// What a pattern without a sign would mean if there were no infinity or NaN.
template <class Narrow>
double decode(uint32_t bits) {
  constexpr uint32_t kOne = 1U << Narrow::kFractionBits;
  const int exponent = static_cast<int>(bits / kOne);
  return std::ldexp(bits % kOne + (exponent > 0 ? kOne : 0),
                    (exponent > 0 ? exponent : 1) - Narrow::kBias - Narrow::kFractionBits);
}

template <class Narrow>
double widen(Narrow x) {
  const uint32_t size = x.bits % Narrow::kSign;
  const double special = size == Narrow::kOverflow && Narrow::kHasInfinity ? INFINITY : NAN;
  return std::copysign(size < Narrow::kOverflow ? decode<Narrow>(size) : special, x.bits < Narrow::kSign ? 1 : -1);
}

// Searches the patterns for the nearest.
template <class Narrow>
Narrow narrow(double x) {
  uint32_t low = 0;
  for (uint32_t high = Narrow::kOverflow; low < high;) {
    const uint32_t middle = (low + high) / 2;
    const double tie = (decode<Narrow>(middle) + decode<Narrow>(middle + 1)) / 2;
    if (std::fabs(x) > tie || (std::fabs(x) == tie && middle % 2 == 1)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const uint32_t bits = std::isnan(x) ? Narrow::kSign - 1 : low + (std::signbit(x) ? Narrow::kSign : 0);
  return Narrow::fromBits(static_cast<typename Narrow::Bits>(bits));
}

template <class To, class From>
To convert(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (kIsNarrow<From>) {
    return convert<To>(widen(x));
  } else if constexpr (kIsTruth<To>) {
    return x != From{};
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {convert<Part<To>>(x.re), convert<Part<To>>(x.im)};
  } else if constexpr (kIsComplex<To>) {
    return {convert<Part<To>>(x), 0};
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(x.re);
  } else if constexpr (kIsNarrow<To> && kIsInteger<From>) {
    return narrow<To>(roundInteger(x, To::kFractionBits + 1));
  } else if constexpr (kIsNarrow<To>) {
    return narrow<To>(x);
  } else if constexpr (kIsFloat<To> && kIsInteger<From>) {
    return static_cast<To>(roundInteger(x, Limits::digits));
  } else if constexpr (kIsInteger<To> && kIsFloat<From>) {
    if (std::isnan(x)) return 0;
    if (x >= std::ldexp(1.0, Limits::digits)) return Limits::max();
    return x <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace reference

// The instruction sets, and the choice among them at run time. README.md describes the library.
#ifndef OPC_RUNTIME_CPU_SIMD_ISA_H
#define OPC_RUNTIME_CPU_SIMD_ISA_H

#include <cstdlib>

#include "runtime/cpu/simd/traits.h"

// The values of OPC_SIMD_TARGET.
#define OPC_SIMD_BASELINE 1
#define OPC_SIMD_AVX2 2
#define OPC_SIMD_AVX512 3
#define OPC_SIMD_WIDE 4

// Whether the AVX2 and AVX-512 targets exist.
#ifdef __x86_64__
#define OPC_SIMD_X86 1
#else
#define OPC_SIMD_X86 0
#endif

// Noted here because some compilers also define __AVX__ for a target pragma.
#ifdef __AVX__
#define OPC_SIMD_BASELINE_HAS_AVX
#endif

// Without the optimiser, what is inlined is never simplified, and compiling takes many times as long.
#ifdef __OPTIMIZE__
#define OPC_INLINE_LAMBDA __attribute__((always_inline))
#else
#define OPC_INLINE_LAMBDA
#endif
#define OPC_INLINE inline OPC_INLINE_LAMBDA

#if defined(__i386__) && !defined(__SSE2_MATH__)
#error "compile with -msse2 -mfpmath=sse: x87 arithmetic rounds differently"
#endif
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "compile without -ffast-math: kernels rely on infinities, NaN and the order of operations"
#endif

namespace opc::simd {

enum class Isa : uint8_t { Baseline, Avx2, Avx512 };

inline const char* name(Isa isa) { return isa == Isa::Avx512 ? "avx512" : isa == Isa::Avx2 ? "avx2" : "baseline"; }

// The best set that this processor and its operating system have.
inline Isa supportedIsa() {
#if OPC_SIMD_X86
  __builtin_cpu_init();
  // Every processor with AVX2 and FMA has F16C, which Clang 14 cannot ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi") ||
      !__builtin_cpu_supports("bmi2")) {
    return Isa::Baseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return avx512 ? Isa::Avx512 : Isa::Avx2;
#else
  return Isa::Baseline;
#endif
}

// The lesser of `best` and the set named `cap`. A null or unknown name is no cap.
inline Isa cappedIsa(Isa best, const char* cap) {
  for (int i = 0; cap != nullptr && i < static_cast<int>(best); ++i) {
    if (__builtin_strcmp(cap, name(static_cast<Isa>(i))) == 0) return static_cast<Isa>(i);
  }
  return best;
}

// The set to run. $OPC_ISA is read once.
inline Isa chosenIsa() {
  static const Isa chosen = cappedIsa(supportedIsa(), std::getenv("OPC_ISA"));
  return chosen;
}

}  // namespace opc::simd

#endif

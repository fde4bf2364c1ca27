// Starts code for the instruction set OPC_SIMD_TARGET, which end.h ends. See README.md. There is no include guard.
#include "runtime/cpu/simd/isa.h"
#include "runtime/cpu/simd/wide_integers.h"
#include "runtime/math/coefficients.h"

#ifdef OPC_SIMD_NAMESPACE
#error "runtime/cpu/simd/end.h must come before another begin.h"
#endif

#if OPC_SIMD_TARGET == OPC_SIMD_BASELINE
#define OPC_SIMD_NAMESPACE baseline
#ifndef OPC_SIMD_HAS_BASELINE
#define OPC_SIMD_HAS_BASELINE
#define OPC_SIMD_FIRST 1
#endif

#elif OPC_SIMD_TARGET == OPC_SIMD_WIDE
#define OPC_SIMD_NAMESPACE wide
#ifndef OPC_SIMD_HAS_WIDE
#define OPC_SIMD_HAS_WIDE
#define OPC_SIMD_FIRST 1
#endif

#elif OPC_SIMD_TARGET == OPC_SIMD_AVX2 && OPC_SIMD_X86
#define OPC_SIMD_NAMESPACE avx2
#ifndef OPC_SIMD_HAS_AVX2
#define OPC_SIMD_HAS_AVX2
#define OPC_SIMD_FIRST 1
#endif
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c,bmi,bmi2"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma,f16c,bmi,bmi2")
#endif

#elif OPC_SIMD_TARGET == OPC_SIMD_AVX512 && OPC_SIMD_X86
#define OPC_SIMD_NAMESPACE avx512
#ifndef OPC_SIMD_HAS_AVX512
#define OPC_SIMD_HAS_AVX512
#define OPC_SIMD_FIRST 1
#endif
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,fma,f16c,bmi,bmi2"))), \
                             apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512vl,avx512bw,avx512dq,fma,f16c,bmi,bmi2")
#endif

#else
#error "OPC_SIMD_TARGET must name an instruction set of this processor family"
#endif

#ifndef OPC_SIMD_FIRST
#define OPC_SIMD_FIRST 0
#else
#pragma GCC diagnostic push
// These would be about branches that are compiled out, and about how functions that are always inlined pass vectors.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wpsabi"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wunused-but-set-parameter"
#endif

namespace opc::simd::OPC_SIMD_NAMESPACE {

// Each part uses only those before it.
// clang-format off
#include "runtime/cpu/simd/vec.inc"
#include "runtime/cpu/simd/x86.inc"
#include "runtime/cpu/simd/lanes.inc"
#include "runtime/cpu/simd/arithmetic.inc"
#include "runtime/cpu/simd/unfused.inc"
#include "runtime/cpu/simd/reduce.inc"
#include "runtime/cpu/simd/float.inc"
#include "runtime/cpu/simd/convert.inc"
#include "runtime/cpu/simd/divisor.inc"
#include "runtime/cpu/simd/integer.inc"
#include "runtime/cpu/simd/memory.inc"
#include "runtime/cpu/simd/remainder.inc"
#include "runtime/cpu/simd/complex.inc"
#include "runtime/cpu/simd/exponential.inc"
#include "runtime/cpu/simd/logarithm.inc"
#include "runtime/cpu/simd/trigonometry.inc"
#include "runtime/cpu/simd/special.inc"
// clang-format on

}  // namespace opc::simd::OPC_SIMD_NAMESPACE

#pragma GCC diagnostic pop
#endif

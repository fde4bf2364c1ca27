// Scalars that follow the language's rules, under the names that the CPU's vector library has for them.
// Products are rounded by intrinsics, so results do not depend on --fmad.
#ifndef OPC_RUNTIME_CUDA_DEVICE_SCALAR_CUH
#define OPC_RUNTIME_CUDA_DEVICE_SCALAR_CUH

#include "runtime/cuda/device/elements.cuh"

namespace opc::device {

template <class T>
struct Scalar {
  T value;

  Scalar() = default;
  OPC_DEVICE Scalar(T plain) : value(plain) {}
  OPC_DEVICE operator T() const { return value; }
  OPC_DEVICE T operator[](int) const { return value; }
};

template <class T>
OPC_DEVICE Scalar<T> scalar(T value) {
  return value;
}

// Of two operands one is a Scalar, and the other may be plain.
template <class A, class B>
struct Operands {};
template <class T, class B>
struct Operands<Scalar<T>, B> {
  using Type = T;
};
template <class A, class T>
struct Operands<A, Scalar<T>> {
  using Type = T;
};
template <class T, class U>
struct Operands<Scalar<T>, Scalar<U>> {
  using Type = T;
};
template <class A, class B>
using Common = typename Operands<A, B>::Type;

// The same operations on plain values.
namespace plain {

#define OPC_ARITHMETIC(name, op, ofFloats, ofDoubles)                                  \
  OPC_DEVICE float name(float a, float b) { return ofFloats(a, b); }                   \
  OPC_DEVICE double name(double a, double b) { return ofDoubles(a, b); }               \
  template <class T>                                                                   \
  OPC_DEVICE T name(T a, T b) {                                                        \
    return static_cast<T>(static_cast<Wrapping<T>>(a) op static_cast<Wrapping<T>>(b)); \
  }
OPC_ARITHMETIC(add, +, __fadd_rn, __dadd_rn)
OPC_ARITHMETIC(subtract, -, __fsub_rn, __dsub_rn)
OPC_ARITHMETIC(multiply, *, __fmul_rn, __dmul_rn)
#undef OPC_ARITHMETIC

template <class P>
OPC_DEVICE Complex<P> add(Complex<P> a, Complex<P> b) {
  return {add(a.re, b.re), add(a.im, b.im)};
}

template <class P>
OPC_DEVICE Complex<P> subtract(Complex<P> a, Complex<P> b) {
  return {subtract(a.re, b.re), subtract(a.im, b.im)};
}

template <class P>
OPC_DEVICE Complex<P> multiply(Complex<P> a, Complex<P> b) {
  return {subtract(multiply(a.re, b.re), multiply(a.im, b.im)), add(multiply(a.re, b.im), multiply(a.im, b.re))};
}

template <class T>
OPC_DEVICE T negate(T x) {
  if constexpr (kIsComplex<T>) {
    return {-x.re, -x.im};
  } else if constexpr (kIsFloat<T>) {
    return -x;
  } else {
    return subtract(T{}, x);
  }
}

template <class T>
OPC_DEVICE T divide(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a / b;
  } else {
    return b == 0 ? T{} : kIsSigned<T> && b == static_cast<T>(-1) ? negate(a) : static_cast<T>(a / b);
  }
}

// 2^-down where z is above 2^limit, 2^up where it is below 2^-limit, and otherwise 1.
template <class P>
OPC_DEVICE P moderator(Complex<P> z, int limit, int down, int up) {
  const P size = ::fmax(::fabs(z.re), ::fabs(z.im));
  return size > twoTo<P>(limit) ? twoTo<P>(-down) : size < twoTo<P>(-limit) ? twoTo<P>(up) : P{1};
}

// Smith's method, on operands moved away from the ends of the range. Each part is divided by a zero divisor.
template <class P>
OPC_DEVICE Complex<P> divide(Complex<P> a, Complex<P> b) {
  if (b.re == 0 && b.im == 0) return {a.re * greatest<P>(), a.im * greatest<P>()};
  constexpr int kUp = sizeof(P) == 4 ? 46 : 104;
  constexpr int kLimit = (sizeof(P) == 4 ? 127 : 1023) - kUp;
  const P factorA = moderator(a, kLimit, 2, kUp);
  const P factorB = moderator(b, kLimit, 2, kUp);
  const bool turn = ::fabs(b.re) < ::fabs(b.im);  // multiplying both by -i puts the larger part of the divisor first
  const P re = (turn ? a.im : a.re) * factorA;
  const P im = (turn ? -a.re : a.im) * factorA;
  const P larger = (turn ? b.im : b.re) * factorB;
  const P smaller = (turn ? -b.re : b.im) * factorB;
  const P ratio = smaller / larger;
  const P divisor = ::fma(smaller, ratio, larger);
  const P factor = factorB / factorA;
  return {multiply(::fma(im, ratio, re) / divisor, factor), multiply(::fma(-re, ratio, im) / divisor, factor)};
}

template <class T>
OPC_DEVICE bool equal(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return a.re == b.re && a.im == b.im;
  } else {
    return a == b;
  }
}

// A NaN wins.
template <bool Greatest, class T>
OPC_DEVICE T extreme(T a, T b) {
  if constexpr (kSame<T, float> && Greatest) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  } else if constexpr (kSame<T, float>) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  } else if constexpr (kSame<T, double>) {
    a = a != a || b != b ? a + b : Greatest ? ::fmax(a, b) : ::fmin(a, b);
  } else {
    a = (Greatest ? a > b : a < b) ? a : b;
  }
  return a;
}

template <class T>
OPC_DEVICE Part<T> magnitude(T x) {
  if constexpr (kIsComplex<T>) {
    return ::hypot(x.re, x.im);
  } else if constexpr (kIsFloat<T>) {
    return ::fabs(x);
  } else {
    return kIsSigned<T> && !(x > 0) ? negate(x) : x;
  }
}

}  // namespace plain

#define OPC_BINARY(name, Result, expression)          \
  template <class A, class B, class T = Common<A, B>> \
  OPC_DEVICE Scalar<Result> name(A left, B right) {   \
    const T a = left;                                 \
    const T b = right;                                \
    return expression;                                \
  }
OPC_BINARY(operator+, T, plain::add(a, b))
OPC_BINARY(operator-, T, plain::subtract(a, b))
OPC_BINARY(operator*, T, plain::multiply(a, b))
OPC_BINARY(operator/, T, plain::divide(a, b))
OPC_BINARY(operator%, T, b == 0 ? T{} : plain::subtract(a, plain::multiply(plain::divide(a, b), b)))
OPC_BINARY(operator&, T, static_cast<T>(a& b))
OPC_BINARY(operator|, T, static_cast<T>(a | b))
OPC_BINARY(operator^, T, static_cast<T>(a ^ b))
OPC_BINARY(andNot, T, static_cast<T>(a & ~b))
OPC_BINARY(operator&&, bool, static_cast<bool>(a& b))
OPC_BINARY(operator||, bool, static_cast<bool>(a | b))
OPC_BINARY(operator==, bool, plain::equal(a, b))
OPC_BINARY(operator!=, bool, !plain::equal(a, b))
OPC_BINARY(operator<, bool, a < b)
OPC_BINARY(operator<=, bool, a <= b)
OPC_BINARY(operator>, bool, a > b)
OPC_BINARY(operator>=, bool, a >= b)
OPC_BINARY(max, T, plain::extreme<true>(a, b))
OPC_BINARY(min, T, plain::extreme<false>(a, b))
OPC_BINARY(pow, T, ::pow(a, b))
OPC_BINARY(atan2, T, ::atan2(a, b))
OPC_BINARY(copysign, T, ::copysign(a, b))
OPC_BINARY(fmod, T, ::fmod(a, b))
OPC_BINARY(complex, Complex<T>, (Complex<T>{a, b}))
#undef OPC_BINARY

#define OPC_UNARY(name, Result, expression)           \
  template <class T>                                  \
  OPC_DEVICE Scalar<Result> name(Scalar<T> operand) { \
    const T x = operand;                              \
    return expression;                                \
  }
OPC_UNARY(operator+, T, x)
OPC_UNARY(operator-, T, plain::negate(x))
OPC_UNARY(operator~, T, static_cast<T>(~x))
OPC_UNARY(operator!, T, !x)
OPC_UNARY(abs, Part<T>, plain::magnitude(x))
OPC_UNARY(real, Part<T>, x.re)
OPC_UNARY(imag, Part<T>, x.im)
OPC_UNARY(conj, T, (T{x.re, -x.im}))
OPC_UNARY(isnan, bool, x != x)
OPC_UNARY(isinf, bool, ::fabs(x) == greatest<T>())
OPC_UNARY(round, T, ::rint(x))
OPC_UNARY(popcount, T, static_cast<T>(__popcll(static_cast<BitsOf<T>>(x))))
OPC_UNARY(leading_zeros, T, static_cast<T>(__clzll(static_cast<BitsOf<T>>(x)) - (64 - 8 * sizeof(T))))
// NVIDIA states the errors of these, and of pow and atan2, as 4 ULP or less.
#define OPC_MATH(name) OPC_UNARY(name, T, ::name(x))
OPC_MATH(floor)
OPC_MATH(ceil)
OPC_MATH(trunc)
OPC_MATH(sqrt)
OPC_MATH(rsqrt)
OPC_MATH(exp)
OPC_MATH(exp2)
OPC_MATH(expm1)
OPC_MATH(log)
OPC_MATH(log2)
OPC_MATH(log1p)
OPC_MATH(sin)
OPC_MATH(cos)
OPC_MATH(tan)
OPC_MATH(tanh)
OPC_MATH(erf)
#undef OPC_MATH
#undef OPC_UNARY

template <class A, class B, class T = Common<A, B>>
OPC_DEVICE Scalar<T> select(bool condition, A a, B b) {
  return condition ? Scalar<T>(a) : Scalar<T>(b);
}

// Of three operands one is a Scalar, and all have one type.
template <class A, class B, class C, class T = Common<A, Either<kSame<A, B>, C, B>>>
OPC_DEVICE Scalar<T> fma(A a, B b, C c) {
  return ::fma(static_cast<T>(a), static_cast<T>(b), static_cast<T>(c));
}

template <class A, class B, class C, class T = Common<A, Either<kSame<A, B>, C, B>>>
OPC_DEVICE Scalar<T> clamp(A x, B low, C high) {
  return min(max(Scalar<T>(x), low), high);
}

// A negative count is a huge one.
template <class T, class Count>
OPC_DEVICE Scalar<T> operator<<(Scalar<T> x, Count count) {
  const auto by = static_cast<uint64_t>(count);
  return by < 8 * sizeof(T) ? static_cast<T>(static_cast<Wrapping<T>>(x.value) << by) : T{};
}

template <class T, class Count>
OPC_DEVICE Scalar<T> operator>>(Scalar<T> x, Count count) {
  const auto by = static_cast<uint64_t>(count);
  return static_cast<T>(by < 8 * sizeof(T) ? x.value >> by : kIsSigned<T> ? x.value >> (8 * sizeof(T) - 1) : 0);
}

template <auto Constant, class T>
OPC_DEVICE Scalar<T> divideBy(Scalar<T> x) {
  return x / static_cast<T>(Constant);
}

template <auto Constant, class T>
OPC_DEVICE Scalar<T> remainderBy(Scalar<T> x) {
  return x % static_cast<T>(Constant);
}

}  // namespace opc::device

#endif

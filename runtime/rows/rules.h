// How a scan combines elements, on a CPU and on a GPU. Both compile this file, so it includes nothing.
//
// A rule turns each element into a State with `of`, joins those of neighbouring stretches of a row with `combine`, and
// rounds one to an element with `result`. A State is wide enough that the grouping hardly ever shows in a result.
#ifndef OPC_RUNTIME_ROWS_RULES_H
#define OPC_RUNTIME_ROWS_RULES_H

#ifdef __CUDACC__
#define OPC_ROWS __device__ inline
#else
#define OPC_ROWS inline
#endif

namespace opc::rows {

// NOLINTNEXTLINE(misc-redundant-expression): infinity and NaN give NaN
OPC_ROWS bool isFinite(double x) { return x - x == 0; }

// Integers wrap.
template <class T>
struct Sum {
  using State = unsigned long long;
  OPC_ROWS static State of(T x) { return static_cast<State>(x); }
  OPC_ROWS static State combine(State a, State b) { return a + b; }
  OPC_ROWS static T result(State x) { return static_cast<T>(x); }
};

template <>
struct Sum<float> {
  using State = double;
  OPC_ROWS static State of(float x) { return x; }
  OPC_ROWS static State combine(State a, State b) { return a + b; }
  OPC_ROWS static float result(State x) { return static_cast<float>(x); }
};

template <>
struct Sum<double> {
  struct State {
    double total;
    double lost;  // by rounding; NaN once the total is infinite
  };
  OPC_ROWS static State of(double x) { return {x, 0}; }
  OPC_ROWS static State combine(State a, State b) {
    const double total = a.total + b.total;
    const double ofB = total - a.total;
    return {total, a.lost + (b.lost + ((a.total - (total - ofB)) + (b.total - ofB)))};
  }
  OPC_ROWS static double result(State x) { return isFinite(x.lost) ? x.total + x.lost : x.total; }
};

template <template <class> class Complex, class P>
struct Sum<Complex<P>> {
  struct State {
    typename Sum<P>::State re;
    typename Sum<P>::State im;
  };
  OPC_ROWS static State of(Complex<P> z) { return {Sum<P>::of(z.re), Sum<P>::of(z.im)}; }
  OPC_ROWS static State combine(State a, State b) { return {Sum<P>::combine(a.re, b.re), Sum<P>::combine(a.im, b.im)}; }
  OPC_ROWS static Complex<P> result(State z) { return {Sum<P>::result(z.re), Sum<P>::result(z.im)}; }
};

// (re + i * im) * kUnit^exponent. A product of these never overflows, so in [0, 2, 2, 2, ...] the zero meets no
// infinity, however the factors are grouped. Without `IsComplex`, `im` is zero.
template <bool IsComplex>
struct Scaled {
  static constexpr double kUnit = 0x1p400;
  static constexpr int kOutOfRange = 4;  // an exponent at which no double is left

  double re;
  double im;
  long long exponent;

  OPC_ROWS Scaled times(Scaled b) const {
    if constexpr (IsComplex)
      return Scaled{re * b.re - im * b.im, re * b.im + im * b.re, exponent + b.exponent}.moderate();
    return Scaled{re * b.re, 0, exponent + b.exponent}.moderate();
  }

  // The same number, with a size between 1 / kUnit and kUnit if it is finite and not zero.
  OPC_ROWS Scaled moderate() const {
    Scaled z = *this;
    while (z.size() > kUnit && isFinite(z.size())) z = z.shifted(1);
    while (z.size() < 1 / kUnit && z.size() > 0) z = z.shifted(-1);
    return z;
  }

  // The same number with an exponent of zero, as near as doubles allow.
  OPC_ROWS Scaled plain() const {
    Scaled z = *this;
    for (int i = 0; i < kOutOfRange && z.exponent != 0; ++i) z = z.shifted(z.exponent > 0 ? -1 : 1);
    return z;
  }

  OPC_ROWS double size() const {
    const double a = re < 0 ? -re : re;
    const double b = im < 0 ? -im : im;
    return IsComplex && b > a ? b : a;
  }

  OPC_ROWS Scaled shifted(int step) const {
    const double factor = step > 0 ? 1 / kUnit : kUnit;
    return {re * factor, IsComplex ? im * factor : 0, exponent + step};
  }
};

template <class T>
struct Prod : Sum<T> {
  OPC_ROWS static unsigned long long combine(unsigned long long a, unsigned long long b) { return a * b; }
};

template <class T>
struct ProdOfFloats {
  using State = Scaled<false>;
  OPC_ROWS static State of(T x) { return State{x, 0, 0}.moderate(); }
  OPC_ROWS static State combine(State a, State b) { return a.times(b); }
  OPC_ROWS static T result(State x) { return static_cast<T>(x.plain().re); }
};

template <>
struct Prod<float> : ProdOfFloats<float> {};
template <>
struct Prod<double> : ProdOfFloats<double> {};

template <template <class> class Complex, class P>
struct Prod<Complex<P>> {
  using State = Scaled<true>;
  OPC_ROWS static State of(Complex<P> z) { return State{z.re, z.im, 0}.moderate(); }
  OPC_ROWS static State combine(State a, State b) { return a.times(b); }
  OPC_ROWS static Complex<P> result(State z) {
    z = z.plain();
    return {static_cast<P>(z.re), static_cast<P>(z.im)};
  }
};

// A NaN wins.
template <class T, bool Greatest>
struct Extreme {
  using State = T;
  OPC_ROWS static State of(T x) { return x; }
  // NOLINTNEXTLINE(misc-redundant-expression): it tests for NaN
  OPC_ROWS static State combine(State a, State b) { return (Greatest ? a > b : a < b) || a != a ? a : b; }
  OPC_ROWS static T result(State x) { return x; }
};

template <class T>
using Max = Extreme<T, true>;
template <class T>
using Min = Extreme<T, false>;

}  // namespace opc::rows

#endif

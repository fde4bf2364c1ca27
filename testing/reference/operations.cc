#include "testing/reference/operations.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/integer.h"
#include "testing/reference/floats.h"

namespace opc::testing::reference {
namespace {

using enum Operator;

bool isComparison(Operator op) { return op == Eq || op == Ne || op == Lt || op == Le || op == Gt || op == Ge; }

int64_t integerOf(Number value) {
  return value < 0 ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value));
}

// Tries every combination of the operands' values, if there are few.
Range applyToIntegers(Operator op, Kind kind, std::span<const Estimate> operands) {
  constexpr Number kMostCombinations = 64;
  const Range& a = operands[0].real;
  if (op == Min || op == Max) return extreme(op, a, operands[1].real);
  if (op == Clamp) return extreme(Min, extreme(Max, a, operands[1].real), operands[2].real);
  const Range& b = operands.back().real;
  const Number across = a.high - a.low + 1;
  const Number down = operands.size() > 1 ? b.high - b.low + 1 : 1;
  if (across * down > kMostCombinations) return anything(kind).real;
  Range result;
  for (int i = 0; i < across; ++i) {
    for (int j = 0; j < down; ++j) {
      const std::array<int64_t, 2> values = {integerOf(a.low + i), integerOf(b.low + j)};
      result.include(
          numberOf(kind, ir::bitsOf(kind, ir::applyInteger(op, kind, std::span(values).first(operands.size())))));
    }
  }
  return result;
}

Range on(Operator op, Kind kind, const Range& a, const Range& b) { return applyFloat(op, kind, std::array{a, b}); }

bool isFinite(const Estimate& z) { return z.real.isFinite() && z.imag.isFinite(); }
Number sizeOf(const Estimate& z) { return std::max(z.real.magnitude(), z.imag.magnitude()); }

// Whether a product of three such numbers can neither overflow nor underflow.
bool isModerate(Kind part, const Estimate& z) {
  return isFinite(z) && (sizeOf(z) == 0 || std::abs(std::ilogb(sizeOf(z))) < info(part).format.maxExponent() / 3);
}

// The language does not say what infinities and NaNs do in a complex product or quotient.
Estimate multiplyComplex(Kind part, const Estimate& a, const Estimate& b) {
  const Estimate product{on(Sub, part, on(Mul, part, a.real, b.real), on(Mul, part, a.imag, b.imag)),
                         on(Add, part, on(Mul, part, a.real, b.imag), on(Mul, part, a.imag, b.real))};
  return isFinite(product) ? product : anything(complexOf(part));
}

// Methods differ, so the error is measured against the larger part; near overflow or underflow nothing is promised.
Estimate divideComplex(Kind part, const Estimate& a, const Estimate& b) {
  if (!isModerate(part, a) || !isModerate(part, b)) return anything(complexOf(part));
  const Estimate scaled = multiplyComplex(part, a, {b.real, applyFloat(Neg, part, std::array{b.imag})});
  const Range norm = on(Add, part, on(Mul, part, b.real, b.real), on(Mul, part, b.imag, b.imag));
  Estimate quotient{on(Div, part, scaled.real, norm), on(Div, part, scaled.imag, norm)};
  if (!isFinite(quotient)) return anything(complexOf(part));
  const Number error = 2 * kBuiltinUlps * ulpOf(part, sizeOf(quotient));
  for (Range* range : {&quotient.real, &quotient.imag})
    *range = roundTo(part, Range{range->low - error, range->high + error});
  return quotient;
}

Range modulus(Kind part, const Estimate& z) {
  const Range x = applyFloat(Abs, part, std::array{z.real});
  const Range y = applyFloat(Abs, part, std::array{z.imag});
  Range result{.nan = x.nan || y.nan};
  if (x.hasNumbers() && y.hasNumbers()) result.include({std::hypot(x.low, y.low), std::hypot(x.high, y.high)});
  if (x.high == kInfinity || y.high == kInfinity) result.include(kInfinity);
  return loosen(part, result, kBuiltinUlps);
}

Range compareComplex(Operator op, const Estimate& a, const Estimate& b) {
  return extreme(op == Eq ? Min : Max, compare(op, a.real, b.real), compare(op, a.imag, b.imag));
}

Estimate applyToComplex(Operator op, Kind kind, std::span<const Estimate> operands) {
  const Kind part = partOf(kind);
  const Estimate& a = operands[0];
  const Estimate& b = operands.back();
  const auto negated = [&](const Range& x) { return applyFloat(Neg, part, std::array{x}); };
  // clang-format off
  switch (op) {
    case Add: case Sub: return {on(op, part, a.real, b.real), on(op, part, a.imag, b.imag)};
    case Mul: return multiplyComplex(part, a, b);
    case Div: return divideComplex(part, a, b);
    case Eq: case Ne: return {compareComplex(op, a, b)};
    case Neg: return {negated(a.real), negated(a.imag)};
    case Conj: return {a.real, negated(a.imag)};
    case Abs: return {modulus(part, a)};
    case Real: return {a.real};
    case Imag: return {a.imag};
    default: return a;
  }
  // clang-format on
}

Range truncateAndSaturate(Kind to, const Range& x) {
  const Range limits = anything(to).real;
  const auto integer = [&](Number value) { return std::clamp(std::trunc(value), limits.low, limits.high) + 0.0L; };
  Range result = x.hasNumbers() ? Range{integer(x.low), integer(x.high)} : Range{};
  if (x.nan) result.include(0);
  return result;
}

Range wrap(Kind to, const Range& x) {
  const auto wrapped = [&](Number value) { return numberOf(to, ir::bitsOf(to, integerOf(value))); };
  const Range result{wrapped(x.low), wrapped(x.high)};
  return result.high - result.low == x.high - x.low ? result : anything(to).real;
}

}  // namespace

Estimate apply(Operator op, Kind kind, std::span<const Estimate> operands) {
  if (is(kind, kComplex)) return applyToComplex(op, kind, operands);
  if (isComparison(op)) return {compare(op, operands[0].real, operands[1].real)};
  if (!is(kind, kFloat)) return {applyToIntegers(op, kind, operands)};
  if (op == Complex) return {operands[0].real, operands[1].real};
  std::array<Range, 3> ranges;
  for (size_t i = 0; i < operands.size(); ++i) ranges.at(i) = operands[i].real;
  return {applyFloat(op, kind, std::span(ranges).first(operands.size()))};
}

Estimate convert(Kind to, Kind from, const Estimate& x) {
  const auto partKind = [](Kind kind) { return is(kind, kComplex) ? partOf(kind) : kind; };
  if (partKind(to) == partKind(from)) return is(to, kComplex) ? x : Estimate{x.real};
  if (is(to, kBoolean)) return {compareComplex(Ne, x, {Range::of(0)})};
  if (is(to, kComplex)) return {roundTo(partOf(to), x.real), roundTo(partOf(to), x.imag)};
  if (is(to, kFloat)) return {roundTo(to, x.real)};
  return {is(from, kFloat | kComplex) ? truncateAndSaturate(to, x.real) : wrap(to, x.real)};
}

Estimate bitcast(Kind to, Kind from, const Estimate& value) {
  const Range& x = value.real;
  // A NaN's payload, and which half of a complex number comes first in an integer, depend on the target.
  if (!x.isPoint() || is(from, kComplex) || is(to, kComplex)) return anything(to);
  return decode(to, {encode(from, x.low)});
}

Range misfits(Kind kind, const Estimate& x, const Estimate& converted) {
  const Range limits = anything(kind).real;
  if (!is(kind, kFloat | kComplex))
    return Range::truth(x.real.high >= limits.low && x.real.low <= limits.high, !limits.contains(x.real));
  if (is(kind, kFloat) && !info(kind).format.hasNan()) {  // it saturates, so the result does not tell
    const Number tie = largestOf(kind) + (ulpOf(kind, largestOf(kind)) / 2);
    const bool onlyInfinite = x.real.low == kInfinity || x.real.high == -kInfinity;
    return Range::truth(!isFinite(x) || (x.real.low < tie && x.real.high > -tie),
                        !onlyInfinite && x.real.magnitude() >= tie);
  }
  const auto mayBeFinite = [](const Estimate& z) {
    return z.real.low < kInfinity && z.real.high > -kInfinity && z.imag.low < kInfinity && z.imag.high > -kInfinity;
  };
  return Range::truth(!isFinite(x) || mayBeFinite(converted), mayBeFinite(x) && !isFinite(converted));
}

bool overflows(Operator op, Number a, Number b) {
  Number exact = op == Add ? a + b : op == Sub ? a - b : op == Mul ? a * b : 0;
  if (op == Neg || op == Abs || (op == Div && b == -1)) exact = -a;
  if (op == Shl) exact = std::ldexp(a, static_cast<int>(std::clamp<Number>(b, 0, 64)));
  if (op == IntegerPow) {
    exact = 1;
    for (int step = 0; step < 64 && step < b; ++step) exact *= a;  // by then any base but -1, 0 and 1 has overflowed
  }
  return exact < -0x1p63L || exact >= 0x1p63L;
}

// A stable form holds an exponential, a tanh, a square or a root, and what follows from those is inexact too. The
// rounding of z - w in exp(z) / (exp(z) + exp(w)) is worth hundreds of ULP. Near the ends of a kind's range, the form
// and the formula overflow and underflow at different points.
Range allowStableForms(Operator op, Kind kind, std::span<const Estimate> operands, const Range& result) {
  constexpr int kUlps = 1024;
  const auto isExact = [](const Estimate& x) { return x.real.isPoint(); };
  const bool squares = (op == Mul || op == Fma) && operands[0].real.contains(operands[1].real);
  const bool starts = op == Exp || op == Tanh || op == Sqrt || op == Rsqrt || op == Pow || squares;
  if (!starts && std::ranges::all_of(operands, isExact)) return result;
  const bool moderate = std::ranges::all_of(operands, [&](const Estimate& x) { return isModerate(kind, x); });
  return moderate && result.isFinite() ? loosen(kind, result, kUlps) : Range::all();
}

}  // namespace opc::testing::reference

#include "testing/reference/floats.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "testing/reference/special.h"

namespace opc::testing::reference {
namespace {

using enum Operator;

constexpr Number kLargest = std::numeric_limits<Number>::max();
constexpr Number kSmallest = std::numeric_limits<Number>::min();
// Covers the rounding of one operation on Numbers.
constexpr Number kSlack = 2 * std::numeric_limits<Number>::epsilon();

// A range cut at the zeros and infinities. Within one piece of each operand, a function below is monotonic in each.
class Pieces {
 public:
  explicit Pieces(const Range& range) {
    if (range.isPoint() || (range.isFinite() && range.hasNumbers() && !range.hasZero())) {
      pieces_[count_++] = range;
      return;
    }
    constexpr Range kClasses[] = {{-kInfinity, -kInfinity}, {-kLargest, -kSmallest}, {-0.0L, -0.0L}, {0.0L, 0.0L},
                                  {kSmallest, kLargest},    {kInfinity, kInfinity}};
    for (const Range& each : kClasses) {
      const Range piece{std::max(range.low, each.low, before), std::min(range.high, each.high, before)};
      if (!before(piece.high, piece.low)) pieces_[count_++] = piece;
    }
    if (range.nan) pieces_[count_++] = {NAN, NAN};
  }
  const Range* begin() const { return pieces_.data(); }
  const Range* end() const { return pieces_.data() + count_; }

 private:
  std::array<Range, 7> pieces_;
  size_t count_ = 0;
};

// The values of `function` over a box, from those at the corners of its pieces.
template <class Function>
Range image(const Range& a, const Range& b, Function function) {
  if (a.isPoint() && b.isPoint()) return Range::of(function(a.low, b.low));
  Range result;
  const Pieces others(b);
  for (const Range& x : Pieces(a)) {
    for (const Range& y : others) {
      Range corners;
      for (Number p : {x.low, x.high}) {
        corners.include(function(p, y.low));
        if (y.low < y.high) corners.include(function(p, y.high));
      }
      if (corners.nan && corners.hasNumbers()) return Range::all();  // the domain ends inside
      result.include(corners);
    }
  }
  return result;
}

Range withSlack(Range range) {
  if (!range.hasNumbers()) return range;
  range.low *= range.low > 0 ? 1 - kSlack : 1 + kSlack;
  range.high *= range.high > 0 ? 1 + kSlack : 1 - kSlack;
  return range;
}

template <class T>
T arithmetic(Operator op, T a, T b) {
  return op == Add ? a + b : op == Mul ? a * b : a / b;
}

bool isAnything(const Range& x) { return x.nan && x.low == -kInfinity && x.high == kInfinity; }

// Between finite numbers, and without a divisor of zero, the extremes are at the corners.
template <class T>
Range atCorners(Operator op, const Range& a, const Range& b) {
  const std::array x = {static_cast<T>(a.low), static_cast<T>(a.high)};
  const std::array y = {static_cast<T>(b.low), static_cast<T>(b.high)};
  if (op == Add) return {x[0] + y[0], x[1] + y[1]};
  Range result;
  for (const T p : x) {
    for (const T q : y) result.include(arithmetic(op, p, q));
  }
  return result;
}

// Rounded once, as the hardware does it.
Range rounded(Operator op, Kind kind, const Range& a, const Range& b) {
  const bool single = info(kind).bits == 32;
  const Number largest = single ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const auto fits = [&](const Range& x) { return !x.nan && x.hasNumbers() && x.low >= -largest && x.high <= largest; };
  // Most of the evaluator's time goes here, so the usual cases do without Pieces.
  if (fits(a) && fits(b) && (op != Div || static_cast<float>(b.low) > 0 || static_cast<float>(b.high) < 0))
    return single ? atCorners<float>(op, a, b) : atCorners<double>(op, a, b);
  const auto spreads = [&](const Range& x) { return isAnything(x) || (fits(x) && (op == Add || !x.hasZero())); };
  if ((isAnything(a) || isAnything(b)) && spreads(a) && spreads(b)) return Range::all();
  const auto finite = [&](Number x) { return std::isfinite(x) ? std::clamp(x, -largestOf(kind), largestOf(kind)) : x; };
  const auto nonZero = [&](Number x) { return std::abs(x) == kSmallest ? std::copysign(ulpOf(kind, 0), x) : x; };
  return image(a, b, [&](Number x, Number y) -> Number {
    if (std::abs(x) == kLargest || std::abs(y) == kLargest) x = finite(x), y = finite(y);
    x = nonZero(x), y = nonZero(y);
    if (single) return arithmetic(op, static_cast<float>(x), static_cast<float>(y));
    return arithmetic(op, static_cast<double>(x), static_cast<double>(y));
  });
}

// Monotonic in each operand, so its extremes are at the corners.
Range multiplyAndAdd(Kind kind, const Range& a, const Range& b, const Range& c) {
  const bool points = a.isPoint() && b.isPoint() && c.isPoint();
  if (!points && !(a.isFinite() && b.isFinite() && c.isFinite())) return Range::all();
  const auto as = []<class T>(T x, Number y, Number z) -> Number {
    return std::fma(x, static_cast<T>(y), static_cast<T>(z));
  };
  Range result;
  for (const Number x : {a.low, a.high}) {
    for (const Number y : {b.low, b.high}) {
      for (const Number z : {c.low, c.high}) {
        result.include(info(kind).bits == 32 ? as(static_cast<float>(x), y, z) : as(static_cast<double>(x), y, z));
      }
    }
  }
  if (!points && result.hasZero()) result.include({-0.0L, 0.0L});
  return result;
}

Range negate(const Range& x) { return {-x.high, -x.low, x.nan}; }

Number builtin(Operator op, Number x, Number w) {
  // clang-format off
  switch (op) {
    case Abs: return std::abs(x);
    case Floor: return std::floor(x);
    case Ceil: return std::ceil(x);
    case Trunc: return std::trunc(x);
    case Round: return std::nearbyint(x);
    case CopySign: return std::copysign(x, w);
    case Fmod: return std::fmod(x, w);
    case GeluSlope: return geluSlope(x);
    case Digamma: return digamma(x);
#define OPC_MATH(op, name, parameters, cost, description, reference, ...) case op: return reference;
#include "types/builtins.def"
    case IsNan: return std::isnan(x) ? 1 : 0;
    case IsInf: return std::isinf(x) ? 1 : 0;
    default: throw std::logic_error("no float form of " + std::string(info(op).spelling));
  }
  // clang-format on
}

// These are not monotonic: sin and cos move no faster than their argument, and tan rises between its poles.
Range periodic(Operator op, const Range& x) {
  const Number width = x.high - x.low;
  const Number first = builtin(op, x.low, 0);
  const Number last = builtin(op, x.high, 0);
  const bool nan = !x.isFinite();
  if (op == Tan) return width < 1 && first <= last ? Range{first, last, nan} : Range{-kInfinity, kInfinity, nan};
  if (!(width < 1)) return {-1, 1, nan};
  return {std::max<Number>(std::min(first, last) - width * width / 8, -1),
          std::min<Number>(std::max(first, last) + width * width / 8, 1), nan};
}

// Where a function turns, other than at zero.
std::span<const Number> turningPoints(Operator op) {
  static constexpr Number kOfSilu[] = {-1.2784645427610737951L};
  static constexpr Number kOfGelu[] = {-0.7517915246935644575L};
  static constexpr Number kOfGeluSlope[] = {-std::numbers::sqrt2_v<Number>, std::numbers::sqrt2_v<Number>};
  if (op == Silu) return kOfSilu;
  if (op == Gelu) return kOfGelu;
  return op == GeluSlope ? kOfGeluSlope : std::span<const Number>();
}

// Between its poles digamma rises, so lgamma lies above its tangents.
Range betweenPoles(Operator op, const Range& x) {
  if (std::ceil(x.low) <= std::min<Number>(x.high, 0) || !x.isFinite()) return Range::all();
  Range result = Range::of(builtin(op, x.low, 0));
  result.include(builtin(op, x.high, 0));
  if (op == Lgamma && digamma(x.low) < 0 && digamma(x.high) > 0)
    result.include(std::lgamma(x.low) + digamma(x.low) * (x.high - x.low));
  return result;
}

// The size of the terms that cancel where one of these slopes changes its sign.
Number cancelledSize(Operator op, const Range& x) {
  if (op == GeluSlope) return x.low < 0 && x.high > -2 ? 0.25L : 0;
  return op == Digamma && x.low < 0 && x.isFinite() ? std::log(2 - x.low) + 1 : 0;
}

// It is exact, and rises with the dividend until that passes a multiple of the divisor.
Range remainder(const Range& a, const Range& b) {
  if (a.isPoint() && b.isPoint()) return Range::of(std::fmod(a.low, b.low));
  if (!a.isFinite() || !b.isFinite() || b.hasZero()) return Range::all();
  const Range ends{std::fmod(a.low, b.low), std::fmod(a.high, b.low)};
  if (b.isPoint() && a.high - a.low < b.magnitude() / 2 && ends.low < ends.high && !a.hasZero()) return ends;
  return {std::signbit(a.low) ? -b.magnitude() : 0, std::signbit(a.high) ? -0.0L : b.magnitude()};
}

Range applyBuiltin(Operator op, Kind kind, const Range& x, const Range& y) {
  if (op == Fmod) return remainder(x, y);
  if ((op == Sin || op == Cos || op == Tan) && x.low < x.high) return loosen(kind, periodic(op, x), kBuiltinUlps);
  if (op == Pow && std::signbit(x.low) && y.low < y.high) return Range::all();  // whether y is an integer decides
  const auto function = [op](Number a, Number b) { return builtin(op, a, b); };
  Range result = (op == Lgamma || op == Digamma) && x.low < x.high ? betweenPoles(op, x) : image(x, y, function);
  if (op == IsNan || op == IsInf) return result;
  if (op == CopySign && y.nan) result.include(negate(result));  // a NaN may have either sign
  for (const Number turn : turningPoints(op)) {
    if (x.low < turn && turn < x.high) result.include(function(turn, 0));
  }
  if (const Number size = cancelledSize(op, x); size > 0 && result.hasNumbers()) {
    result.low -= kBuiltinUlps * ulpOf(kind, size);
    result.high += kBuiltinUlps * ulpOf(kind, size);
  }
  const bool isExact = op == Abs || op == Floor || op == Ceil || op == Trunc || op == Round || op == CopySign;
  return loosen(kind, result, isExact ? 0 : kBuiltinUlps);
}

}  // namespace

Range loosen(Kind kind, Range range, int ulps) {
  if (ulps > 0 && std::isfinite(range.low)) range.low -= ulps * ulpOf(kind, range.low);
  if (ulps > 0 && std::isfinite(range.high)) range.high += ulps * ulpOf(kind, range.high);
  return roundTo(kind, range);
}

Range unroundedProduct(Kind kind, const Range& a, const Range& b) {
  const Range unrounded = image(a, b, [](Number x, Number y) { return x * y; });
  return info(kind).bits == 32 ? unrounded : withSlack(unrounded);
}

Range compare(Operator op, const Range& a, const Range& b) {
  if (op == Gt || op == Ge) return compare(op == Gt ? Lt : Le, b, a);
  const bool numbers = a.hasNumbers() && b.hasNumbers();
  const bool unordered = a.nan || b.nan;
  const bool less = numbers && a.low < b.high;
  const bool greater = numbers && a.high > b.low;
  const bool equal = numbers && a.low <= b.high && b.low <= a.high;
  if (op == Lt) return Range::truth(unordered || greater || equal, less);
  if (op == Le) return Range::truth(unordered || greater, less || equal);
  const bool differ = unordered || less || greater;
  return op == Eq ? Range::truth(differ, equal) : Range::truth(equal, differ);
}

Range extreme(Operator minOrMax, const Range& a, const Range& b) {
  Range result{.nan = a.nan || b.nan};
  if (!a.hasNumbers() || !b.hasNumbers()) return result;
  const auto pick = [&](Number x, Number y) { return before(x, y) == (minOrMax == Min) ? x : y; };
  result.low = pick(a.low, b.low);
  result.high = pick(a.high, b.high);
  if (a.hasZero() && b.hasZero()) {  // of two zeros, either may win
    for (const Range* operand : {&a, &b}) {
      result.include({std::max(operand->low, -0.0L, before), std::min(operand->high, 0.0L, before)});
    }
  }
  return result;
}

Range applyFloat(Operator op, Kind kind, std::span<const Range> operands) {
  if (op == Plus) return operands[0];
  if (op == Neg) return negate(operands[0]);
  const Range& a = operands[0];
  const Range b = operands.size() > 1 ? operands[1] : Range::of(0);
  if (op == Sub) return rounded(Add, kind, a, negate(b));
  if (op == Add || op == Mul || op == Div) return rounded(op, kind, a, b);
  if (op == Min || op == Max) return extreme(op, a, b);
  if (op == Clamp) return extreme(Min, extreme(Max, a, b), operands[2]);
  if (op == Fma) return multiplyAndAdd(kind, a, b, operands[2]);
  return applyBuiltin(op, kind, a, b);
}

}  // namespace opc::testing::reference

#include "testing/reference/reductions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <optional>
#include <vector>

#include "testing/reference/floats.h"
#include "testing/reference/operations.h"

namespace opc::testing::reference {
namespace {

using Elements = std::span<const Contribution>;

// A bound on the relative error of `count` roundings in a row.
Number roundingError(Kind kind, Number count) { return std::expm1(count * ulpOf(kind, 1) / 2); }

// Exact where the order does not matter: for integers and booleans, and for the least and the greatest.
Estimate fold(Operator op, Kind kind, Number start, Elements elements) {
  Estimate result{Range::of(start)};
  for (const Contribution& element : elements) {
    const Estimate next = apply(op, kind, std::array{result, element.value});
    if (element.certain) result = next;
    result.include(next);
  }
  return result;
}

// One direction of a sum of floats.
struct Side {
  Number total = 0;       // of the finite terms
  Number outward = 0;     // of those that lead toward the infinity on this side
  bool infinite = false;  // a term may be that infinity
  bool surely = false;    // a term is, unless it is NaN

  // The term's ends, with their signs turned so that this side is the positive one.
  void add(Number near, Number far, Number largest) {
    infinite = infinite || far == kInfinity;
    surely = surely || near == kInfinity;
    const Number term = std::isinf(far) ? std::copysign(largest * largest, far) : far;
    total += term;
    outward += std::max<Number>(term, 0);
  }
};

class FloatSum {
 public:
  explicit FloatSum(Kind kind) : kind_(kind), largest_(largestOf(kind)) {}

  void add(Range term, bool certain) {
    if (!certain) term.include(0);
    if (!term.hasNumbers() && !spoiled_) spoiled_ = term;
    nan_ = nan_ || term.nan;
    up_.add(term.low, term.high, largest_);
    down_.add(-term.high, -term.low, largest_);
    magnitudes_ += std::min(term.magnitude(), largest_ * largest_);
    whole_ = whole_ && term.low == term.high && term.low == std::trunc(term.low);
    ++count_;
  }

  Range result() const {
    // A long sum must be about as accurate as a pairwise one: runs in sequence, then a tree.
    constexpr Number kLongestRun = 256;
    if (spoiled_) return *spoiled_;
    if (up_.surely && down_.surely) return {.nan = true};
    const Number relative = roundingError(kind_, std::min(count_, kLongestRun + std::log2(count_ + 1)) + 1);
    const bool isExact = whole_ && ulpOf(kind_, std::min(magnitudes_, largest_)) <= 1;
    const Number error = isExact ? 0 : relative * magnitudes_ + count_ * ulpOf(kind_, 0);
    const bool above = up_.infinite || up_.outward * (1 + relative) >= largest_;
    const bool below = down_.infinite || down_.outward * (1 + relative) >= largest_;
    Range sum{below ? -kInfinity : -down_.total - error, above ? kInfinity : up_.total + error,
              nan_ || (above && below)};
    if (up_.surely) sum.low = kInfinity;
    if (down_.surely) sum.high = -kInfinity;
    if (sum.hasZero()) sum.include({-0.0L, 0.0L});
    return roundTo(kind_, sum);
  }

 private:
  Kind kind_;
  Number largest_;
  Side up_;
  Side down_;
  Number count_ = 0;
  Number magnitudes_ = 0;
  bool nan_ = false;
  bool whole_ = true;
  std::optional<Range> spoiled_;  // the first term that is no number
};

Range sumOfFloats(Kind kind, Elements elements, Range Estimate::* part) {
  FloatSum sum(kind);
  for (const Contribution& element : elements) sum.add(element.value.*part, element.certain);
  return sum.result();
}

// The sum may be divided by the count, or multiplied by the reciprocal. Equal values give their own.
Range meanOfFloats(Kind kind, Elements elements, Range Estimate::* part, bool ofComplex) {
  const auto fewest = std::count_if(elements.begin(), elements.end(), [](auto& element) { return element.certain; });
  const Range count{static_cast<Number>(fewest), static_cast<Number>(elements.size())};
  const Range sum = sumOfFloats(kind, elements, part);
  Range mean = loosen(kind, applyFloat(Operator::Div, kind, std::array{sum, roundTo(kind, count)}), 2);
  Range any;                           // the values that some element may have
  Range every{-kInfinity, kInfinity};  // and that all may
  for (const Contribution& element : elements) {
    const Range x = roundTo(kind, element.value.*part);
    any.include(x);
    if (element.certain) every = {std::max(every.low, x.low), std::min(every.high, x.high)};
  }
  if (fewest > 0 && any.isPoint() && any.low != 0 && !ofComplex) return any;
  if (every.hasNumbers() && any.hasNumbers())
    mean.include({std::max(every.low, any.low), std::min(every.high, any.high)});
  return mean;
}

// Each factor is a disc in the complex plane. If a partial product could overflow, anything may come out.
class FloatProduct {
 public:
  explicit FloatProduct(Kind kind) : kind_(kind) {}

  void add(Estimate z, bool certain) {
    if (settled_) return;
    if (!certain) z.include({Range::of(1)});
    if (!z.real.isFinite() || !z.imag.isFinite()) settled_ = anything(kind_);
    if (!is(kind_, kComplex) && !z.real.hasNumbers()) settled_ = z;
    const std::complex<Number> middle((z.real.low + z.real.high) / 2, (z.imag.low + z.imag.high) / 2);
    const Number reach = std::abs(middle) + std::hypot(z.real.high - z.real.low, z.imag.high - z.imag.low) / 2;
    centre_ *= middle;
    outer_ *= reach;
    growth_ *= std::max<Number>(reach, 1);
    ++count_;
  }

  Estimate result() const {
    if (settled_) return *settled_;
    const Kind part = is(kind_, kComplex) ? partOf(kind_) : kind_;
    const Number relative = roundingError(part, (is(kind_, kComplex) ? 4 : 1) * count_ + 1);
    if (!(growth_ * (1 + relative) < largestOf(part) / 2)) return anything(kind_);
    // What an underflow loses may be magnified by all the large factors.
    const Number radius = outer_ * (1 + relative) - std::abs(centre_) + 2 * (count_ + 1) * ulpOf(part, 0) * growth_;
    const auto around = [&](Number x) { return roundTo(part, Range{x - radius, x + radius}); };
    return is(kind_, kComplex) ? Estimate{around(centre_.real()), around(centre_.imag())}
                               : Estimate{around(centre_.real())};
  }

 private:
  Kind kind_;
  std::complex<Number> centre_ = 1;
  Number outer_ = 1;
  Number growth_ = 1;
  Number count_ = 0;
  std::optional<Estimate> settled_;  // by the first factor that is not finite
};

Estimate productOfFloats(Kind kind, Elements elements) {
  FloatProduct product(kind);
  for (const Contribution& element : elements) product.add(element.value, element.certain);
  return product.result();
}

// The positions that may hold the first NaN or else the first extreme.
Range positionOfExtreme(bool greatest, Elements elements) {
  std::vector<Range> values;
  Range positions;
  Number toBeat = -kInfinity;
  for (const Contribution& element : elements) {
    const Range& x = element.value.real;
    values.push_back(greatest ? x : Range{-x.high, -x.low, x.nan});
    if (x.nan) positions.include(static_cast<Number>(element.position));
    if (element.certain && !x.hasNumbers()) return positions;
    if (element.certain) toBeat = std::max(toBeat, values.back().low);
  }
  bool anyCertain = false;
  Number earlier = -kInfinity;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool mayWin = values[i].high >= toBeat && (!anyCertain || values[i].high > earlier);
    if (mayWin && values[i].hasNumbers()) positions.include(static_cast<Number>(elements[i].position));
    if (elements[i].certain) earlier = std::max(earlier, values[i].low);
    anyCertain = anyCertain || elements[i].certain;
  }
  if (!anyCertain) positions.include(-1);
  return positions;
}

}  // namespace

Estimate reduce(Reduction reduction, Kind kind, Elements elements) {
  const bool inexact = is(kind, kFloat | kComplex);
  const auto byParts = [&](auto function) {
    if (!is(kind, kComplex)) return Estimate{function(kind, elements, &Estimate::real)};
    return Estimate{function(partOf(kind), elements, &Estimate::real),
                    function(partOf(kind), elements, &Estimate::imag)};
  };
  switch (reduction) {
    case Reduction::Sum:
      return inexact ? byParts(sumOfFloats) : fold(Operator::Add, kind, 0, elements);
    case Reduction::Prod:
      return inexact ? productOfFloats(kind, elements) : fold(Operator::Mul, kind, 1, elements);
    case Reduction::Mean: {
      const Estimate mean = byParts(
          [&](Kind each, Elements all, auto part) { return meanOfFloats(each, all, part, is(kind, kComplex)); });
      return is(kind, kComplex) && !(mean.real.isFinite() && mean.imag.isFinite()) ? anything(kind) : mean;
    }
    case Reduction::Max:
      return fold(Operator::Max, kind, anything(kind).real.low, elements);
    case Reduction::Min:
      return fold(Operator::Min, kind, anything(kind).real.high, elements);
    case Reduction::ArgMax:
    case Reduction::ArgMin:
      return {positionOfExtreme(reduction == Reduction::ArgMax, elements)};
    case Reduction::Any:
      return fold(Operator::LogicalOr, kind, 0, elements);
    case Reduction::All:
      break;
  }
  return fold(Operator::LogicalAnd, kind, 1, elements);
}

std::vector<Estimate> scan(Reduction reduction, Kind kind, Elements elements) {
  const bool inexact = is(kind, kFloat | kComplex);
  std::vector<Estimate> results;
  results.reserve(elements.size());
  if (inexact && reduction == Reduction::Sum) {
    FloatSum real(is(kind, kComplex) ? partOf(kind) : kind);
    FloatSum imag = real;
    for (const Contribution& element : elements) {
      real.add(element.value.real, true);
      imag.add(element.value.imag, true);
      results.push_back({real.result(), is(kind, kComplex) ? imag.result() : Range::of(0)});
    }
  } else if (inexact && reduction == Reduction::Prod) {
    FloatProduct product(kind);
    for (const Contribution& element : elements) {
      product.add(element.value, true);
      results.push_back(product.result());
    }
  } else {
    for (const Contribution& element : elements) {
      results.push_back(results.empty()
                            ? element.value
                            : reduce(reduction, kind, std::array{Contribution{results.back(), 0, true}, element}));
    }
  }
  return results;
}

}  // namespace opc::testing::reference

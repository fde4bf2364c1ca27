#include "consteval/functions.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "consteval/enclosure.h"
#include "consteval/real.h"
#include "support/limits.h"

namespace opc::constant::real {
namespace {

// An enclosure is raised to an integer up to this by multiplying, which needs no sign and lets square roots cancel.
constexpr int64_t kMultipliedPower = 64;
// The roots of a fraction up to this long are searched for.
constexpr size_t kSearchedBits = 256;

bool equals(const Value& x, const Rational& number) { return isRational(x) && Rational(x) == number; }

// Why `x` is not known to have at least the sign `least`, if it is not.
std::optional<Failure> outsideDomain(const Value& x, int least) {
  const Result<int> side = sign(x);
  if (!side) return side.failure();
  if (*side < least) return Failure::Domain;
  return std::nullopt;
}

// For a function that is zero at zero and irrational at every other fraction.
Value throughOrigin(Step step, const Value& x) { return x.isZero() ? x : enclose(step, x); }

Value timesPi(const Rational& factor) { return multiply(factor, enclose(Step::Pi)); }

// The q of q * pi.
std::optional<Rational> multipleOfPi(const Value& x) {
  const auto [offset, scale, core] = linear(x);
  if (offset != 0 || (scale != 0 && !asStep(core, Step::Pi))) return std::nullopt;
  return scale;
}

// sin(q * pi), brought into the first quadrant so that equal values have equal expressions.
Value sineOfMultiple(const Rational& q) {
  const Rational halfTurns = q.floor();
  const Rational rest = q - halfTurns;
  const Rational angle = std::min(rest, 1 - rest);
  const Rational side = halfTurns.isOdd() ? -1 : 1;
  // The sines of 0, 30, 45, 60 and 90 degrees are sqrt(0)/2 to sqrt(4)/2.
  Rational square = 0;
  for (const int64_t degrees : {0, 30, 45, 60, 90}) {
    if (angle * 180 == degrees) return multiply(side / 2, squareRoot(square));
    square = square + 1;
  }
  return multiply(side, enclose(Step::Sin, timesPi(angle)));
}

Value atan(const Value& x) {
  if (equals(x, 1) || equals(x, -1)) return timesPi(Rational(x) / 4);
  return throughOrigin(Step::Atan, x);
}

// Powers of one number become multiples of one logarithm, which makes log2(8) and log(1000) / log(10) rational.
Value logarithmOfFraction(const Rational& x) {
  if (x < 1) return negate(logarithmOfFraction(1 / x));
  const int64_t exponent = x.binaryExponent();
  if (x == powerOfTwo(exponent)) return multiply(Rational(exponent), enclose(Step::Log, Rational(2)));
  if (x.bits() <= kSearchedBits && x.mayHaveRoot()) {
    for (int64_t degree = 2; degree <= static_cast<int64_t>(x.bits()); ++degree) {
      if (const auto root = x.root(degree)) return multiply(Rational(degree), logarithmOfFraction(*root));
    }
  }
  return enclose(Step::Log, x);
}

// `x` is positive.
Value logarithm(const Value& x) {
  if (isRational(x)) return logarithmOfFraction(Rational(x));
  if (const Node* power = asStep(x, Step::Exp)) return power->left;
  if (const Node* root = asStep(x, Step::Sqrt); root && isRational(root->left)) {
    return multiply(powerOfTwo(-1), logarithm(root->left));
  }
  return enclose(Step::Log, x);
}

// base^exponent for a positive base, unless it is irrational.
std::optional<Result<Value>> rationalPower(const Rational& base, const Rational& exponent) {
  if (base == 1) return base.value();
  const Rational degree = exponent.denominator();
  if (degree > static_cast<int64_t>(base.bits())) return std::nullopt;
  const auto root = base.root(degree.lowBits());
  if (!root) return std::nullopt;
  const Rational count = exponent.numerator();
  if (count.abs() * static_cast<int64_t>(root->bits() - 1) >= int64_t{Limits::kNumberBits}) return Failure::NumberLimit;
  const Rational power = root->power(static_cast<int64_t>(count.lowBits()));
  if (power.bits() > Limits::kNumberBits) return Failure::NumberLimit;
  return power.value();
}

// Whether the power lies so far from 1 that no fraction within the size limit is near it.
bool isOutOfRange(const Value& base, const Value& exponent) {
  const Value bits = multiply(exponent, *log2(base));
  const Result<int> order = compare(larger(bits, negate(bits)), Rational(Limits::kNumberBits));
  return !order || *order >= 0;
}

Result<Value> positivePower(const Value& base, const Value& exponent) {
  if (isRational(base) && isRational(exponent)) {
    // pow(1 + 1e-9, 1e9) is an ordinary number, though its fraction is too long to keep.
    const auto exact = rationalPower(Rational(base), Rational(exponent));
    if (exact && (*exact || isOutOfRange(base, exponent))) return *exact;
  }
  if (equals(exponent, powerOfTwo(-1))) return squareRoot(base);
  if (equals(exponent, -powerOfTwo(-1))) return rsqrt(base);
  return exp(multiply(exponent, logarithm(base)));
}

Result<Value> multipliedPower(const Value& base, int64_t count) {
  if (count < 0) {
    const Result<Value> inverse = divide(Rational(1), base);
    return inverse ? multipliedPower(*inverse, -count) : inverse;
  }
  if (count == 0) return Value::integer(1);
  if (count == 1) return base;
  const Value square = multiply(base, base);
  Result<Value> even = isRational(square) ? pow(square, Rational(count / 2)) : multipliedPower(square, count / 2);
  if (!even || count % 2 == 0) return even;
  return multiply(*even, base);
}

// A negative base has only integer powers.
Result<Value> negativePower(const Value& base, const Value& exponent) {
  const Result<Rational> below = settle(exponent, &Rational::floor);
  if (!below) return below.failure();
  if (!isRational(exponent) && below->bits() > Limits::kNumberBits) return Failure::NumberLimit;
  const Result<int> excess = compare(exponent, *below);
  if (!excess) return excess.failure();
  if (*excess != 0) return Failure::Domain;
  Result<Value> magnitude = positivePower(negate(base), *below);
  if (!magnitude || !below->isOdd()) return magnitude;
  return negate(*magnitude);
}

}  // namespace

Result<Value> sqrt(const Value& x) {
  if (const auto failure = outsideDomain(x, 0)) return *failure;
  return squareRoot(x);
}

Result<Value> rsqrt(const Value& x) {
  if (const auto failure = outsideDomain(x, 1)) return *failure;
  return divide(Rational(1), squareRoot(x));
}

Result<Value> pow(const Value& base, const Value& exponent) {
  if (exponent.isZero()) return Value::integer(1);
  const auto count = exponent.asInt64();
  if (!isRational(base) && !asStep(base, Step::Exp) && count && Rational(*count).abs() <= kMultipliedPower) {
    return multipliedPower(base, *count);
  }
  const Result<int> side = sign(base);
  if (!side) return side.failure();
  if (*side > 0) return positivePower(base, exponent);
  if (*side < 0) return negativePower(base, exponent);
  if (const auto failure = outsideDomain(exponent, 1)) return *failure;
  return Value();
}

Value exp(const Value& x) {
  if (x.isZero()) return Value::integer(1);
  const auto [offset, scale, core] = linear(x);
  if (const Node* inverse = asStep(core, Step::Log); inverse && offset == 0) {
    if (scale == 1) return inverse->left;
    const auto exact = isRational(inverse->left) ? rationalPower(Rational(inverse->left), scale) : std::nullopt;
    if (exact && *exact) return **exact;
  }
  return enclose(Step::Exp, x);
}

Result<Value> exp2(const Value& x) { return pow(Value::integer(2), x); }

Value expm1(const Value& x) {
  const Value whole = exp(x);
  return isRational(whole) ? subtract(whole, Rational(1)) : enclose(Step::Expm1, x);
}

Result<Value> log(const Value& x) {
  if (const auto failure = outsideDomain(x, 1)) return *failure;
  return logarithm(x);
}

Result<Value> log2(const Value& x) {
  const Result<Value> natural = log(x);
  return natural ? divide(*natural, logarithm(Rational(2))) : natural;
}

Result<Value> log10(const Value& x) {
  // Powers of ten are too long for their roots to be searched for.
  if (isRational(x) && Rational(x) > 0) {
    const auto digits = std::llround(static_cast<double>(Rational(x).binaryExponent()) * std::log10(2.0));
    if (Rational(x) == Rational(10).power(digits)) return Value::integer(digits);
  }
  const Result<Value> natural = log(x);
  return natural ? divide(*natural, logarithm(Rational(10))) : natural;
}

Result<Value> log1p(const Value& x) {
  if (const Node* inverse = asStep(x, Step::Expm1)) return inverse->left;
  if (const auto failure = outsideDomain(add(x, Rational(1)), 1)) return *failure;
  // So that log1p(1) is log(2). Near zero that form would need more bits to refine.
  if (isRational(x) && Rational(x) != 0 && Rational(x).binaryExponent() > -16) return logarithm(add(x, Rational(1)));
  return throughOrigin(Step::Log1p, x);
}

Value sin(const Value& x) {
  const auto q = multipleOfPi(x);
  return q ? sineOfMultiple(*q) : enclose(Step::Sin, x);
}

Value cos(const Value& x) {
  const auto q = multipleOfPi(x);
  return q ? sineOfMultiple(*q + powerOfTwo(-1)) : enclose(Step::Cos, x);
}

Result<Value> tan(const Value& x) {
  const Value cosine = cos(x);
  if (cosine.isZero()) return Failure::Domain;
  return divide(sin(x), cosine);
}

Result<Value> atan2(const Value& y, const Value& x) {
  const Result<int> across = sign(x);
  if (across && *across > 0) {
    const Result<Value> slope = divide(y, x);
    return slope ? atan(*slope) : slope;
  }
  const Result<int> up = sign(y);
  if (!up) return up.failure();
  if (*up != 0) {
    const Result<Value> slope = divide(x, y);
    return slope ? subtract(timesPi(Rational(*up) / 2), atan(*slope)) : slope;
  }
  if (!across) return across.failure();
  return timesPi(*across < 0 ? 1 : 0);
}

Value tanh(const Value& x) { return throughOrigin(Step::Tanh, x); }

Value erf(const Value& x) { return throughOrigin(Step::Erf, x); }

Value erfc(const Value& x) { return x.isZero() ? Value::integer(1) : enclose(Step::Erfc, x); }

Result<Value> erfinv(const Value& x) {
  if (const Node* inverse = asStep(x, Step::Erf)) return inverse->left;
  for (const Value& margin : {add(Rational(1), x), subtract(Rational(1), x)}) {
    if (const auto failure = outsideDomain(margin, 1)) return *failure;
  }
  return throughOrigin(Step::Erfinv, x);
}

Result<Value> lgamma(const Value& x) {
  constexpr int64_t kLastFactorial = 50;
  if (x.isInteger() && Rational(x) <= kLastFactorial) {
    if (Rational(x) <= 0) return Failure::Domain;
    Rational factorial = 1;
    for (int64_t factor = 2; factor < Rational(x); ++factor) factorial = factorial * factor;
    return logarithm(factorial);
  }
  return enclose(Step::Lgamma, x);
}

Result<Value> silu(const Value& x) { return divide(x, add(Rational(1), exp(negate(x)))); }

Value gelu(const Value& x) {
  return multiply(multiply(x, powerOfTwo(-1)), erfc(negate(multiply(x, squareRoot(powerOfTwo(-1))))));
}

Result<Value> copysign(const Value& x, const Value& sign) {
  const Result<int> wanted = real::sign(sign);
  if (!wanted) return wanted.failure();
  const Value size = larger(x, negate(x));
  return *wanted < 0 ? negate(size) : size;
}

Result<Value> fmod(const Value& a, const Value& b) {
  Result<Value> quotient = divide(a, b);
  if (!quotient) return quotient;
  const Result<Rational> whole = settle(*quotient, &Rational::trunc);
  if (!whole) return whole.failure();
  if (!isRational(*quotient) && whole->bits() > Limits::kNumberBits) return Failure::NumberLimit;
  return subtract(a, multiply(*whole, b));
}

}  // namespace opc::constant::real

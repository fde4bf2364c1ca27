#include "consteval/fit.h"

#include <bit>

#include "consteval/enclosure.h"
#include "consteval/real.h"
#include "consteval/rounding.h"
#include "support/limits.h"

namespace opc::constant {
namespace {

using Form = Value::Form;

uint64_t lowMask(int bits) { return ~uint64_t{0} >> (64 - bits); }

Result<Fitted> fitFloat(const Value& real, Kind kind) {
  if (is(kind, kUntyped)) return Fitted{real};
  const FloatFormat& format = info(kind).format;
  if (Representation::isWord(real) && format.hasZero()) {  // a short integer needs no rounding
    const int64_t bound = int64_t{1} << std::min(format.fractionBits, format.maxExponent());
    if (Representation::numerator(real) > -bound && Representation::numerator(real) < bound) return Fitted{real};
  }
  const auto overflows = [&](const Rational& x) {
    return x != 0 && x.binaryExponent() >= format.maxExponent() && x.abs() > largestFinite(format);
  };
  // All that overflows on one side is one answer, so that an enclosure need not be refined to tell which.
  const Result<Rational> rounded = settle(real, [&](const Rational& x) {
    const Rational nearest = roundToFormat(x, format);
    return overflows(nearest) ? Rational(x.sign()).scaled(format.maxExponent() + 1) : nearest;
  });
  if (!rounded) return rounded.failure();
  if (overflows(*rounded) || (!format.hasZero() && rounded->sign() <= 0)) return Failure::Overflow;
  Fitted fitted{*rounded, !isRational(real) || Rational(real) != *rounded};
  if (*rounded == 0) {
    const Result<int> side = real::sign(real);
    fitted.underflow = side && *side != 0;
  } else if (!format.hasZero()) {
    const Result<int> side = real::compare(real, smallestNormal(kind));
    fitted.underflow = side && *side < 0;
  }
  return fitted;
}

// An enclosure is an integer only if its interval closes on one.
Result<Value> enclosedInteger(const Value& enclosure, Kind kind) {
  const Result<Rational> below = settle(enclosure, &Rational::floor);
  if (!below) return below.failure();
  if (below->bits() > Limits::kNumberBits) return is(kind, kUntyped) ? Failure::NumberLimit : Failure::Overflow;
  const Result<int> excess = real::compare(enclosure, *below);
  if (!excess) return excess.failure();
  if (*excess != 0) return Failure::Truncated;
  return below->value();
}

Result<Fitted> fitInteger(const Value& real, Kind kind, const Target& target) {
  if (!isRational(real)) {
    const Result<Value> integer = enclosedInteger(real, kind);
    return integer ? fitInteger(*integer, kind, target) : integer.failure();
  }
  if (!real.isInteger()) return Failure::Truncated;
  if (is(kind, kUntyped)) return Fitted{real};
  if (Representation::isWord(real)) {
    const int64_t word = Representation::numerator(real);
    const bool isUnsigned = is(kind, kUnsigned);
    const int bits = std::bit_width(static_cast<uint64_t>(word < 0 ? ~word : word)) + (isUnsigned ? 0 : 1);
    if (bits > target.bitsOf(kind) || (isUnsigned && word < 0)) return Failure::Overflow;
    return Fitted{real};
  }
  const Rational x(real);
  if (x < Rational(lowest(kind, target)) || x > Rational(highest(kind, target))) return Failure::Overflow;
  return Fitted{real};
}

Result<Fitted> fitComplex(const Value& number, Kind kind) {
  Result<Fitted> re = fitFloat(realPart(number), partOf(kind));
  if (!re) return re;
  Result<Fitted> im = fitFloat(imaginaryPart(number), partOf(kind));
  if (!im) return im;
  return Fitted{makeComplex(re->value, im->value), re->inexact || im->inexact, re->underflow || im->underflow};
}

uint64_t encodeFloat(const Rational& x, const FloatFormat& format) {
  if (!format.hasZero()) return x.sign() > 0 ? x.binaryExponent() + format.bias() : format.magnitudeMask();
  // A normal number's leading bit carries into the exponent field, which makes that right for subnormals too.
  const int64_t place = lastPlace(x, format);
  const auto binade = static_cast<uint64_t>(place + format.fractionBits - format.minExponent());
  return (x.sign() < 0 ? format.signBit() : 0) + (binade << format.fractionBits) + x.abs().scaled(-place).lowBits();
}

Result<Value> decodeFloat(uint64_t bits, Kind kind) {
  const FloatFormat& format = info(kind).format;
  const uint64_t magnitude = bits & format.magnitudeMask();
  if (!format.isFinite(bits)) return Failure::Domain;
  if (!format.hasZero()) return powerOfTwo(static_cast<int64_t>(magnitude) - format.bias()).value();
  const uint64_t binade = std::max<uint64_t>(magnitude >> format.fractionBits, 1) - 1;
  const auto significand = static_cast<int64_t>(magnitude - (binade << format.fractionBits));
  const int64_t place = static_cast<int64_t>(binade) + format.minExponent() - format.fractionBits;
  return Rational((bits & format.signBit()) != 0 ? -significand : significand).scaled(place).value();
}

}  // namespace

Result<Fitted> fit(const Value& value, Kind kind, const Target& target) {
  kind = storedKind(kind);
  if (value.form() == Form::Boolean || value.form() == Form::String) {
    if (!is(kind, value.form() == Form::Boolean ? kBoolean : kString)) return Failure::WrongClass;
    return Fitted{value};
  }
  if (!is(kind, kNumeric)) return Failure::WrongClass;
  if (is(kind, kComplex)) return fitComplex(value, kind);
  if (value.form() == Form::Complex) {
    const Result<int> side = real::sign(imaginaryPart(value));
    if (!side) return side.failure();
    return *side == 0 ? fit(realPart(value), kind, target) : Failure::Truncated;
  }
  return is(kind, kFloat) ? fitFloat(value, kind) : fitInteger(value, kind, target);
}

Bits encode(const Value& fitted, Kind kind, const Target& target) {
  if (is(kind, kBoolean)) return {fitted.asBool() ? 1U : 0U};
  if (is(kind, kFloat)) return {encodeFloat(Rational(fitted), info(kind).format)};
  if (!is(kind, kComplex)) return {Rational(fitted).lowBits() & lowMask(target.bitsOf(kind))};
  const FloatFormat& format = info(partOf(kind)).format;
  return {encodeFloat(Rational(realPart(fitted)), format), encodeFloat(Rational(imaginaryPart(fitted)), format)};
}

Result<Value> decode(Bits bits, Kind kind, const Target& target) {
  kind = storedKind(kind);
  if (is(kind, kBoolean)) return Value::boolean(bits.real != 0);
  if (is(kind, kFloat)) return decodeFloat(bits.real, kind);
  if (is(kind, kComplex)) {
    const Result<Value> re = decodeFloat(bits.real, partOf(kind));
    const Result<Value> im = decodeFloat(bits.imag, partOf(kind));
    if (!re || !im) return Failure::Domain;
    return makeComplex(*re, *im);
  }
  const int spare = 64 - target.bitsOf(kind);
  if (is(kind, kUnsigned)) return Value::unsignedInteger(bits.real << spare >> spare);
  return Value::integer(static_cast<int64_t>(bits.real << spare) >> spare);
}

uint64_t infinityBits(Kind kind, bool negative) {
  const FloatFormat& format = info(kind).format;
  return (negative ? format.signBit() : 0) | (format.highestBits() + (format.hasNan() ? 1 : 0));
}

// A format without NaN makes -0 of it, as in ml_dtypes.
uint64_t nanBits(Kind kind) {
  const FloatFormat& format = info(kind).format;
  return (format.highestBits() + 1) | (format.hasInfinity() ? uint64_t{1} << (format.fractionBits - 1) : 0);
}

double toDouble(const Value& fitted) {
  return std::bit_cast<double>(encodeFloat(Rational(fitted), info(Kind::Float64).format));
}

Value fromDouble(double number) { return *decodeFloat(std::bit_cast<uint64_t>(number), Kind::Float64); }

Value highest(Kind kind, const Target& target) {
  if (is(kind, kFloat)) return largestFinite(info(kind).format);
  return Value::unsignedInteger(lowMask(target.bitsOf(kind) - (is(storedKind(kind), kUnsigned) ? 0 : 1)));
}

Value lowest(Kind kind, const Target& target) {
  if (is(kind, kFloat) && !info(kind).format.hasZero()) return smallestNormal(kind);
  if (is(kind, kFloat)) return -largestFinite(info(kind).format);
  if (is(storedKind(kind), kUnsigned)) return {};
  return Value::integer(static_cast<int64_t>(~lowMask(target.bitsOf(kind) - 1)));
}

Value epsilon(Kind kind) { return powerOfTwo(-info(kind).format.fractionBits); }

Value smallestNormal(Kind kind) {
  const FloatFormat& format = info(kind).format;
  return powerOfTwo(format.minExponent() - (format.hasZero() ? 0 : 1));
}

}  // namespace opc::constant

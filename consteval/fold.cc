#include "consteval/fold.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>

#include "consteval/enclosure.h"
#include "consteval/functions.h"
#include "consteval/real.h"
#include "consteval/rope.h"
#include "support/limits.h"
#include "support/philox.h"

namespace opc::constant {
namespace {

using Form = Value::Form;

// `order` is -1, 0 or 1.
Result<Value> comparison(Operator op, const Result<int>& order) {
  if (!order) return order.failure();
  const std::optional<bool> holds = compares(op, *order <=> 0);
  if (!holds) return Failure::WrongClass;
  return Value::boolean(*holds);
}

Result<Value> foldBooleans(Operator op, bool a, bool b) {
  switch (op) {
    case Operator::Not:
      return Value::boolean(!a);
    case Operator::LogicalAnd:
      return Value::boolean(a && b);
    case Operator::LogicalOr:
      return Value::boolean(a || b);
    default:
      return comparison(op, static_cast<int>(a) - static_cast<int>(b));
  }
}

Result<Value> foldStrings(Operator op, const Value& a, const Value& b) {
  switch (op) {
    case Operator::Add:
      if (a.stringSize() + b.stringSize() > Limits::kStringBytes) return Failure::StringLimit;
      return rope::join(a, b);
    case Operator::Min:
      return rope::compare(a, b) <= 0 ? a : b;
    case Operator::Max:
      return rope::compare(a, b) >= 0 ? a : b;
    case Operator::Eq:
    case Operator::Ne:
      return comparison(op, a.stringSize() == b.stringSize() ? rope::compare(a, b) : 1);
    default:
      return comparison(op, rope::compare(a, b));
  }
}

Result<Value> shift(Operator op, const Rational& x, const Rational& count) {
  if (count < 0) return Failure::NegativeShift;
  if (x == 0) return Value();
  const auto length = static_cast<int64_t>(x.bits());
  if (op == Operator::Shr)
    return x.scaled(-static_cast<int64_t>(std::min<Rational>(count, length).lowBits())).floor().value();
  if (count > int64_t{Limits::kNumberBits} - length) return Failure::NumberLimit;
  return x.scaled(static_cast<int64_t>(count.lowBits())).value();
}

// Of two's complement in `bits`, in which `x` must fit either as signed or as unsigned.
Result<Value> countBits(Operator op, const Rational& x, int bits) {
  if (x < -powerOfTwo(bits - 1) || x >= powerOfTwo(bits)) return Failure::Overflow;
  const uint64_t pattern = x.lowBits() & (UINT64_MAX >> (64 - bits));
  return Value::integer(op == Operator::Popcount ? std::popcount(pattern) : bits - std::bit_width(pattern));
}

// The operators that only integers have, and their division. An untyped kind counts as 64 bits wide.
Result<Value> foldIntegers(Operator op, const Rational& a, const Rational& b, Kind kind, const Target& target) {
  const int bits = is(kind, kUntyped) ? 64 : target.bitsOf(kind);
  switch (op) {
    case Operator::Div:
    case Operator::Rem:
      if (b == 0) return Failure::DivisionByZero;
      return (op == Operator::Div ? a.quotient(b) : a % b).value();
    case Operator::And:
      return (a & b).value();
    case Operator::Or:
      return (a | b).value();
    case Operator::Xor:
      return (a ^ b).value();
    case Operator::AndNot:
      return (a & ~b).value();
    case Operator::Complement:
      return (is(kind, kUnsigned) ? ~a + powerOfTwo(bits) : ~a).value();
    case Operator::Popcount:
    case Operator::LeadingZeros:
      return countBits(op, a, bits);
    case Operator::IntegerPow:
      return b < 0 ? Failure::Domain : real::pow(a, b);
    case Operator::RandomWord:
      return Value::unsignedInteger(randomWord(a.lowBits(), b.lowBits()));
    case Operator::RandomPair:
      return Value::unsignedInteger(randomPair(a.lowBits(), b.lowBits()));
    default:
      return shift(op, a, b);
  }
}

Result<Value> toInteger(const Value& x, Rational (Rational::*rounding)() const) {
  const Result<Rational> integer = settle(x, rounding);
  if (!integer) return integer.failure();
  return integer->value();
}

// With one operand or both, as the function takes.
template <class Function>
Result<Value> call(Function function, const Value& a, const Value& b) {
  if constexpr (std::is_invocable_v<Function, Value>) {
    return function(a);
  } else {
    return function(a, b);
  }
}

Result<Value> foldFunction(Operator op, const Value& a, const Value& b) {
  switch (op) {
    case Operator::Floor:
      return toInteger(a, &Rational::floor);
    case Operator::Ceil:
      return toInteger(a, &Rational::ceil);
    case Operator::Trunc:
      return toInteger(a, &Rational::trunc);
    case Operator::Round:
      return toInteger(a, &Rational::round);
    case Operator::CopySign:
      return real::copysign(a, b);
    case Operator::Fmod:
      return real::fmod(a, b);
#define OPC_MATH(op, name, ...) \
  case Operator::op:            \
    return call(real::name, a, b);
#include "types/builtins.def"
    case Operator::IsNan:
    case Operator::IsInf:
      return Value::boolean(false);
    default:
      return Failure::WrongClass;
  }
}

Result<Value> foldReals(Operator op, std::span<const Value> operands) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  switch (op) {
    case Operator::Add:
      return real::add(a, b);
    case Operator::Sub:
      return real::subtract(a, b);
    case Operator::Mul:
      return real::multiply(a, b);
    case Operator::Div:
      return real::divide(a, b);
    case Operator::Neg:
      return real::negate(a);
    case Operator::Plus:
    case Operator::Real:
    case Operator::Conj:
    case Operator::StopGradient:
    case Operator::WithSlope:
      return a;
    case Operator::Imag:
      return Value();
    case Operator::Complex:
      return makeComplex(a, b);
    case Operator::Abs:
      return real::larger(a, real::negate(a));
    case Operator::Min:
      return real::smaller(a, b);
    case Operator::Max:
      return real::larger(a, b);
    case Operator::Clamp:
      return real::smaller(real::larger(a, operands[1]), b);
    case Operator::Fma:
      return real::add(real::multiply(a, operands[1]), b);
    default:
      return info(op).notation == Notation::Infix ? comparison(op, real::compare(a, b)) : foldFunction(op, a, b);
  }
}

struct Parts {
  Value re;
  Value im;

  static Parts of(const Value& number) { return {realPart(number), imaginaryPart(number)}; }
  Value join() const { return makeComplex(re, im); }
  Parts conjugate() const { return {re, real::negate(im)}; }
  Value norm() const { return real::add(real::multiply(re, re), real::multiply(im, im)); }
  Parts times(const Parts& other) const {
    return {real::subtract(real::multiply(re, other.re), real::multiply(im, other.im)),
            real::add(real::multiply(re, other.im), real::multiply(im, other.re))};
  }
};

Result<Value> divideParts(const Parts& dividend, const Value& divisor) {
  Result<Value> re = real::divide(dividend.re, divisor);
  if (!re) return re;
  Result<Value> im = real::divide(dividend.im, divisor);
  return im ? makeComplex(*re, *im) : im;
}

// Zero if equal. One part that differs settles it, whatever is known of the other.
Result<int> differ(const Parts& a, const Parts& b) {
  const Result<int> re = real::compare(a.re, b.re);
  if (re && *re != 0) return re;
  const Result<int> im = real::compare(a.im, b.im);
  return im && *im == 0 ? re : im;
}

Result<Value> foldComplex(Operator op, const Parts& a, const Parts& b) {
  switch (op) {
    case Operator::Add:
      return makeComplex(real::add(a.re, b.re), real::add(a.im, b.im));
    case Operator::Sub:
      return makeComplex(real::subtract(a.re, b.re), real::subtract(a.im, b.im));
    case Operator::Mul:
      return a.times(b).join();
    case Operator::Div:
      return b.im.isZero() ? divideParts(a, b.re) : divideParts(a.times(b.conjugate()), b.norm());
    case Operator::Plus:
      return a.join();
    case Operator::Neg:
      return makeComplex(real::negate(a.re), real::negate(a.im));
    case Operator::Conj:
      return a.conjugate().join();
    case Operator::Real:
      return a.re;
    case Operator::Imag:
      return a.im;
    case Operator::Abs:
      return real::squareRoot(a.norm());
    case Operator::Eq:
    case Operator::Ne:
      return comparison(op, differ(a, b));
    default:
      return Failure::Truncated;
  }
}

Result<Value> foldNumbers(Operator op, std::span<const Value> operands, Kind kind, const Target& target) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  if (info(op).accepts == kInteger || (op == Operator::Div && is(kind, kInteger))) {
    if (!a.isInteger() || !b.isInteger()) return Failure::Truncated;
    return foldIntegers(op, Rational(a), Rational(b), kind, target);
  }
  const auto isComplex = [](const Value& x) { return x.form() == Form::Complex; };
  if (std::any_of(operands.begin(), operands.end(), isComplex)) return foldComplex(op, Parts::of(a), Parts::of(b));
  return foldReals(op, operands);
}

// The commonest operators on integers of one word, without the fractions. Nothing for others, or for a longer result.
std::optional<int64_t> foldWords(Operator op, int64_t a, int64_t b, Kind kind) {
  int64_t result = 0;
  switch (op) {
    case Operator::Add:
      return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Operator::Sub:
      return __builtin_sub_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Operator::Mul:
      return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Operator::Div:
      return b > 0 && is(kind, kInteger) ? std::optional(a / b) : std::nullopt;
    case Operator::Rem:
      return b > 0 ? std::optional(a % b) : std::nullopt;
    case Operator::And:
      return a & b;
    case Operator::AndNot:
      return a & ~b;
    case Operator::Or:
      return a | b;
    case Operator::Xor:
      return a ^ b;
    case Operator::Shl:
      return b >= 0 && b < 63 ? foldWords(Operator::Mul, a, int64_t{1} << b, kind) : std::nullopt;
    case Operator::Shr:
      return b >= 0 ? std::optional(a >> std::min<int64_t>(b, 63)) : std::nullopt;
    case Operator::Min:
      return std::min(a, b);
    case Operator::Max:
      return std::max(a, b);
    default:
      return std::nullopt;
  }
}

bool tooLong(const Value& x) {
  if (x.form() == Form::Complex) return tooLong(realPart(x)) || tooLong(imaginaryPart(x));
  return isRational(x) && Representation::isBoxed(x) && Rational(x).bits() > Limits::kNumberBits;
}

// Booleans, strings and numbers never meet.
Form classOf(const Value& x) {
  return x.form() == Form::Boolean || x.form() == Form::String ? x.form() : Form::Rational;
}

}  // namespace

Value pi() { return enclose(Step::Pi); }

Result<Value> apply(Operator op, std::span<const Value> operands, Kind kind, const Target& target) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  if (Representation::isWord(a) && Representation::isWord(b)) {
    const auto word = foldWords(op, Representation::numerator(a), Representation::numerator(b), kind);
    if (word) return Representation::fraction(*word, 1);
  }
  for (const Value& operand : operands) {
    if (classOf(operand) != classOf(a)) return Failure::WrongClass;
  }
  if (a.form() == Form::Boolean) return foldBooleans(op, a.asBool(), b.asBool());
  if (a.form() == Form::String) return foldStrings(op, a, b);
  // Shifts and powers look at the limit first. The rest do bounded work on operands that are within it.
  Result<Value> result = foldNumbers(op, operands, kind, target);
  if (result && tooLong(*result)) return Failure::NumberLimit;
  return result;
}

bool isLess(const Value& a, const Value& b) {
  if (isRational(a) && isRational(b)) return Rational(a) < Rational(b);
  const Result<Value> less = apply(Operator::Lt, std::array{a, b}, Kind::UntypedFloat, hostTarget());
  return less && less->asBool();
}

Value encodeRune(const Value& integer) {
  const int64_t number = integer.asInt64().value_or(-1);
  const bool valid = number >= 0 && number <= 0x10FFFF && (number < 0xD800 || number > 0xDFFF);
  std::string bytes;
  utf8::unchecked::append(valid ? static_cast<char32_t>(number) : U'\uFFFD', std::back_inserter(bytes));
  return Value::string(std::move(bytes));
}

}  // namespace opc::constant

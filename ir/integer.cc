#include "ir/integer.h"

#include <bit>
#include <stdexcept>
#include <string>

#include "support/philox.h"

namespace opc::ir {
namespace {

int widthOf(Kind kind) { return is(kind, kBoolean) ? 1 : info(kind).bits; }
bool isSigned(Kind kind) { return !is(kind, kUnsigned | kBoolean); }

uint64_t divide(Operator op, Kind kind, int64_t a, int64_t b) {
  const bool quotient = op == Operator::Div;
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  if (b == 0) return 0;
  if (!isSigned(kind)) return quotient ? x / y : x % y;
  if (b == -1) return quotient ? 0 - x : 0;
  return static_cast<uint64_t>(quotient ? a / b : a % b);
}

uint64_t shift(Operator op, Kind kind, int64_t a, uint64_t count) {
  const bool fillsWithOnes = op == Operator::Shr && isSigned(kind) && a < 0;
  const auto x = static_cast<uint64_t>(a);
  if (count >= 64) return fillsWithOnes ? UINT64_MAX : 0;
  if (op == Operator::Shl) return x << count;
  return fillsWithOnes ? ~(~x >> count) : x >> count;
}

// A negative exponent is a fault, so its result does not matter.
uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}

}  // namespace

uint64_t bitsOf(Kind kind, int64_t value) {
  return static_cast<uint64_t>(value) & (UINT64_MAX >> (64 - widthOf(kind)));
}

int64_t wrapTo(Kind kind, uint64_t bits) {
  const int spare = 64 - widthOf(kind);
  return isSigned(kind) ? static_cast<int64_t>(bits << spare) >> spare : static_cast<int64_t>(bits << spare >> spare);
}

uint64_t highestInteger(Kind kind) { return bitsOf(kind, -1) >> (isSigned(kind) ? 1 : 0); }

int64_t lowestInteger(Kind kind) { return isSigned(kind) ? -static_cast<int64_t>(highestInteger(kind)) - 1 : 0; }

bool integerLess(Kind kind, int64_t a, int64_t b) {
  return isSigned(kind) ? a < b : static_cast<uint64_t>(a) < static_cast<uint64_t>(b);
}

int64_t applyInteger(Operator op, Kind kind, std::span<const int64_t> operands) {
  const int64_t a = operands[0];
  const int64_t b = operands.size() > 1 ? operands[1] : 0;
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const auto least = [&](int64_t p, int64_t q) { return integerLess(kind, q, p) ? q : p; };
  const auto greatest = [&](int64_t p, int64_t q) { return integerLess(kind, p, q) ? q : p; };
  using enum Operator;
  // clang-format off
  switch (op) {
    case Add: return wrapTo(kind, x + y);
    case Sub: return wrapTo(kind, x - y);
    case Mul: return wrapTo(kind, x * y);
    case Div: case Rem: return wrapTo(kind, divide(op, kind, a, b));
    case And: case LogicalAnd: return a & b;
    case Or: case LogicalOr: return a | b;
    case Xor: return a ^ b;
    case AndNot: return a & ~b;
    case Shl: case Shr: return wrapTo(kind, shift(op, kind, a, y));
    case Eq: return a == b ? 1 : 0;
    case Ne: return a != b ? 1 : 0;
    case Lt: return integerLess(kind, a, b) ? 1 : 0;
    case Le: return integerLess(kind, b, a) ? 0 : 1;
    case Gt: return integerLess(kind, b, a) ? 1 : 0;
    case Ge: return integerLess(kind, a, b) ? 0 : 1;
    case Plus: return a;
    case Neg: return wrapTo(kind, 0 - x);
    case Not: case Complement: return wrapTo(kind, ~x);
    case Abs: return integerLess(kind, a, 0) ? wrapTo(kind, 0 - x) : a;
    case Min: return least(a, b);
    case Max: return greatest(a, b);
    case Clamp: return least(greatest(a, b), operands[2]);
    case Popcount: return std::popcount(bitsOf(kind, a));
    case LeadingZeros: return widthOf(kind) - std::bit_width(bitsOf(kind, a));
    case IntegerPow: return wrapTo(kind, power(x, y));
    case RandomWord: return wrapTo(kind, randomWord(x, y));
    case RandomPair: return wrapTo(kind, randomPair(x, y));
    default: throw std::logic_error("no integer form of " + std::string(info(op).spelling));
  }
  // clang-format on
}

}  // namespace opc::ir

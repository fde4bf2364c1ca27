// Exact fractions of any size: inline while both parts fit 64 bits, and in Boost.Multiprecision beyond that.
// Nothing here knows the size limit.
#pragma once

#include <gmp.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "consteval/representation.h"

namespace opc::constant {

inline bool isRational(const Value& value) { return value.form() == Value::Form::Rational; }

class Rational {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Rational(int64_t integer = 0) : value_(Representation::fraction(integer, 1)) {}
  explicit Rational(Value value) : value_(std::move(value)) {}
  operator const Value&() const { return value_; }  // NOLINT(google-explicit-constructor)
  const Value& value() const { return value_; }

  static Rational fromUnsigned(uint64_t integer);
  static Rational fromDigits(const std::string& digits, int base);
  static Rational fromGmp(mpq_srcptr fraction);
  void toGmp(mpq_ptr fraction) const;

  int sign() const;
  bool isInteger() const;
  Rational numerator() const;
  Rational denominator() const;
  // Of the numerator or the denominator, whichever is longer.
  size_t bits() const;
  // The floor of log2 |x|. Not for zero.
  int64_t binaryExponent() const;
  // 12 or -1/3.
  std::string text() const;

  friend Rational operator+(const Rational& a, const Rational& b);
  friend Rational operator-(const Rational& a, const Rational& b);
  friend Rational operator*(const Rational& a, const Rational& b);
  friend Rational operator/(const Rational& a, const Rational& b);
  friend std::strong_ordering operator<=>(const Rational& a, const Rational& b);
  friend bool operator==(const Rational& a, const Rational& b);
  Rational operator-() const { return 0 - *this; }

  Rational abs() const { return sign() < 0 ? -*this : *this; }
  // x * 2^exponent.
  Rational scaled(int64_t exponent) const;
  Rational power(int64_t exponent) const;
  // Of a number that is not negative, if the root is rational.
  std::optional<Rational> root(uint64_t degree) const;
  // False if no root of any degree is rational. It is quick.
  bool mayHaveRoot() const;

  Rational floor() const;
  Rational ceil() const { return -(-*this).floor(); }
  Rational trunc() const { return sign() < 0 ? ceil() : floor(); }
  // To the nearest multiple of 2^place. Ties go to the even one.
  Rational roundAt(int64_t place) const;
  Rational round() const { return roundAt(0); }

  // The rest is for integers, in two's complement. Division truncates.
  Rational quotient(const Rational& divisor) const;
  friend Rational operator%(const Rational& a, const Rational& b);
  friend Rational operator&(const Rational& a, const Rational& b);
  friend Rational operator|(const Rational& a, const Rational& b);
  friend Rational operator^(const Rational& a, const Rational& b);
  Rational operator~() const { return -1 - *this; }
  uint64_t lowBits() const;
  bool isOdd() const { return (lowBits() & 1) != 0; }

 private:
  Value value_;
};

inline Rational powerOfTwo(int64_t exponent) { return Rational(1).scaled(exponent); }

}  // namespace opc::constant

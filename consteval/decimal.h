// Real numbers in base ten.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "consteval/rational.h"

namespace opc::constant {

struct Decimal {
  bool negative = false;
  std::string digits = "0";
  int64_t exponent = 0;  // of the first digit
  bool exact = false;    // then the digits end in no needless zero

  // 1500, 0.015 or 1.5e-9.
  std::string text() const;
};

// The power of ten of the first digit. Not for zero.
int64_t decimalExponent(const Rational& x);

// The first `count` significant digits. An enclosure that cannot be told from a short decimal gives that decimal, and
// one that stays wide gives fewer digits, or nothing.
std::optional<Decimal> leadingDigits(const Value& real, int count);

}  // namespace opc::constant

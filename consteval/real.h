// Arithmetic on real numbers, rational or enclosed. No interval can show that two numbers are equal, so this keeps
// track of what algebra shows cheaply: x - x, 2*pi / pi and sqrt(2) * sqrt(2) are rational.
#pragma once

#include "consteval/rational.h"
#include "consteval/value.h"

namespace opc::constant::real {

// A number as offset + scale * core. A rational number has the scale 0.
struct Linear {
  Rational offset;
  Rational scale;
  Value core;
};
Linear linear(const Value& x);

Value add(const Value& a, const Value& b);
Value subtract(const Value& a, const Value& b);
Value multiply(const Value& a, const Value& b);
Value negate(const Value& x);
Result<Value> divide(const Value& a, const Value& b);
// `x` is known not to be negative.
Value squareRoot(const Value& x);

Value larger(const Value& a, const Value& b);
Value smaller(const Value& a, const Value& b);

// -1, 0 or 1.
Result<int> sign(const Value& x);
Result<int> compare(const Value& a, const Value& b);

}  // namespace opc::constant::real

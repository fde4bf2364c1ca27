// The math builtins on real numbers: exact where the result is rational, and an enclosure otherwise.
#pragma once

#include "consteval/value.h"

namespace opc::constant::real {

Result<Value> sqrt(const Value& x);
Result<Value> rsqrt(const Value& x);
Result<Value> pow(const Value& base, const Value& exponent);

Value exp(const Value& x);
Result<Value> exp2(const Value& x);
Value expm1(const Value& x);
Result<Value> log(const Value& x);
Result<Value> log2(const Value& x);
Result<Value> log10(const Value& x);
Result<Value> log1p(const Value& x);

Value sin(const Value& x);
Value cos(const Value& x);
Result<Value> tan(const Value& x);
Result<Value> atan2(const Value& y, const Value& x);

Value tanh(const Value& x);
Value erf(const Value& x);
Value erfc(const Value& x);
Result<Value> erfinv(const Value& x);
Result<Value> lgamma(const Value& x);
Result<Value> silu(const Value& x);
Value gelu(const Value& x);

Result<Value> copysign(const Value& x, const Value& sign);
Result<Value> fmod(const Value& a, const Value& b);

}  // namespace opc::constant::real

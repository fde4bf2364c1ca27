// The math builtins that the C library lacks, in long double.
#pragma once

namespace opc::testing::reference {

long double erfinv(long double x);
long double digamma(long double x);
long double silu(long double x);
long double gelu(long double x);
long double geluSlope(long double x);

}  // namespace opc::testing::reference

#include "consteval/ulp.h"

#include "consteval/enclosure.h"
#include "consteval/real.h"
#include "consteval/rounding.h"

namespace opc::constant {

Value errorInUlps(const Value& exact, const Value& fitted, Kind kind) {
  const auto placeOf = [&](const Rational& x) {
    return Rational(lastPlace(std::max<Rational>(x, 0), info(kind).format));
  };
  const Result<Rational> settled = settle(real::larger(exact, real::negate(exact)), placeOf);
  // What cannot be told from a power of two is measured as that power.
  const Rational place = settled ? *settled : placeOf(Rational(fitted).abs());
  return real::multiply(real::subtract(fitted, exact), powerOfTwo(-static_cast<int64_t>(place.lowBits())));
}

}  // namespace opc::constant

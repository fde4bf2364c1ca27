#include "testing/reference/estimate.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "ir/integer.h"

namespace opc::testing::reference {
namespace {

constexpr Number kNan = std::numeric_limits<Number>::quiet_NaN();

// Narrow floats go through the compiler's exact arithmetic, which is slow, so their values are remembered.
Number narrowValue(Kind kind, uint64_t bits) {
  static std::map<Kind, std::unordered_map<uint64_t, double>> tables;
  const auto [entry, fresh] = tables[kind].try_emplace(bits);
  if (fresh) {
    const auto value = constant::decode({bits}, kind, hostTarget());
    const FloatFormat& format = info(kind).format;
    const Number number = value ? constant::toDouble(*value) : format.isInfinite(bits) ? kInfinity : kNan;
    entry->second = std::copysign(static_cast<double>(number), (bits & format.signBit()) != 0 ? -1 : 1);
  }
  return entry->second;
}

constant::Result<constant::Fitted> fitMagnitude(Kind kind, Number value) {
  const Number magnitude = std::abs(value);
  const auto nearest = static_cast<double>(magnitude);
  const constant::Value exact = nearest == magnitude
                                    ? constant::fromDouble(nearest)
                                    : constant::Value::unsignedInteger(static_cast<uint64_t>(magnitude));
  return constant::fit(exact, kind, hostTarget());
}

bool isNarrowEnough(const Range& range, Kind kind) {
  if (!range.hasNumbers() || range.isPoint()) return true;
  if (!range.isFinite() || is(kind, kBoolean)) return false;
  const Number width = range.high - range.low;
  return width <= range.magnitude() / 4 || (is(kind, kFloat) ? width <= 1e-3L : width <= 1);
}

std::string describe(Number value, Kind kind) {
  if (is(kind, kBoolean)) return value != 0 ? "true" : "false";
  if (is(kind, kInteger)) return fmt::format("{:.0f}", value);
  if (std::isnan(value)) return "nan";
  if (value == 0) return std::signbit(value) ? "-0.0" : "0";
  return info(kind).bits > 32 ? fmt::format("{}", static_cast<double>(value))
                              : fmt::format("{}", static_cast<float>(value));
}

std::string describe(const Range& range, Kind kind) {
  if (!range.hasNumbers()) return "nan";
  std::string text = describe(range.low, kind);
  if (before(range.low, range.high)) text += " to " + describe(range.high, kind);
  return range.nan ? text + " or nan" : text;
}

}  // namespace

Number Range::magnitude() const { return hasNumbers() ? std::max(std::abs(low), std::abs(high)) : 0; }

bool Range::contains(const Range& other) const {
  return (nan || !other.nan) && !before(other.low, low) && !before(high, other.high);
}

Estimate anything(Kind kind) {
  if (is(kind, kComplex)) return {Range::all(), Range::all()};
  if (is(kind, kFloat)) return {Range::all()};
  return {{static_cast<Number>(ir::lowestInteger(kind)), static_cast<Number>(ir::highestInteger(kind))}};
}

Number roundTo(Kind kind, Number value) {
  if (!is(kind, kNarrow))
    return info(kind).bits == 32 ? Number{static_cast<float>(value)} : Number{static_cast<double>(value)};
  if (!std::isfinite(value)) return value;
  const auto fitted = fitMagnitude(kind, value);
  const Number magnitude = fitted ? constant::toDouble(fitted->value) : kInfinity;
  return magnitude == 0 && !info(kind).format.hasNegativeZero() ? 0 : std::copysign(magnitude, value);
}

Range roundTo(Kind kind, const Range& range) {
  const FloatFormat& format = info(kind).format;
  Range rounded = range;
  if (!format.hasZero() && range.low <= 0) {  // only what is positive has a value
    rounded = range.high > 0 ? Range{std::numeric_limits<double>::denorm_min(), range.high, true} : Range::of(kNan);
  }
  if (rounded.hasNumbers()) {
    const Number low = roundTo(kind, rounded.low);
    rounded = {low, before(rounded.low, rounded.high) ? roundTo(kind, rounded.high) : low, rounded.nan};
  }
  if (!format.hasInfinity() && !std::isfinite(rounded.magnitude())) {
    if (format.hasNan() && rounded.low == rounded.high) return Range::of(kNan);
    const auto limited = [&](Number x) { return std::clamp(x, -largestOf(kind), largestOf(kind)); };
    rounded = {limited(rounded.low), limited(rounded.high), rounded.nan || format.hasNan()};
  }
  if (!format.hasNan() && std::exchange(rounded.nan, false)) rounded.include({-0.0L, 0.0L});
  return rounded;
}

Number largestOf(Kind kind) { return numberOf(kind, info(kind).format.highestBits()); }

Number ulpOf(Kind kind, Number value) {
  const FloatFormat& format = info(kind).format;
  const int exponent = value == 0 ? format.minExponent() : std::max(std::ilogb(value), format.minExponent());
  return std::ldexp(Number{1}, exponent - format.fractionBits);
}

Number numberOf(Kind kind, uint64_t bits) {
  if (is(kind, kBoolean)) return bits != 0 ? 1 : 0;
  if (is(kind, kUnsigned)) return static_cast<Number>(ir::bitsOf(kind, static_cast<int64_t>(bits)));
  if (is(kind, kInteger)) return static_cast<Number>(ir::wrapTo(kind, bits));
  if (is(kind, kNarrow)) return narrowValue(kind, bits);
  return info(kind).bits == 32 ? Number{std::bit_cast<float>(static_cast<uint32_t>(bits))}
                               : Number{std::bit_cast<double>(bits)};
}

uint64_t encode(Kind kind, Number value) {
  if (!is(kind, kFloat))
    return value < 0 ? ir::bitsOf(kind, static_cast<int64_t>(value)) : static_cast<uint64_t>(value);
  if (std::isnan(value)) return constant::nanBits(kind);
  if (!is(kind, kNarrow)) {
    return info(kind).bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                 : std::bit_cast<uint64_t>(static_cast<double>(value));
  }
  const FloatFormat& format = info(kind).format;
  if (!format.hasZero() && value <= 0) return constant::nanBits(kind);
  if (std::isfinite(value)) {
    if (const auto fitted = fitMagnitude(kind, value)) {
      const uint64_t magnitude = constant::encode(fitted->value, kind, hostTarget()).real;
      const bool negative = std::signbit(value) && (magnitude != 0 || format.hasNegativeZero());
      return (negative ? format.signBit() : 0) | magnitude;
    }
  }
  return constant::infinityBits(kind, std::signbit(value));
}

Estimate decode(Kind kind, constant::Bits bits) {
  if (!is(kind, kComplex)) return {Range::of(numberOf(kind, bits.real))};
  return {Range::of(numberOf(partOf(kind), bits.real)), Range::of(numberOf(partOf(kind), bits.imag))};
}

bool admits(const Estimate& estimate, Kind kind, constant::Bits bits) {
  if (is(kind, kBoolean) && bits.real > 1) return false;
  if (info(kind).bits < 8 && bits.real >> info(kind).bits != 0) return false;
  const Estimate found = decode(kind, bits);
  return estimate.real.contains(found.real) && estimate.imag.contains(found.imag);
}

bool isInformative(const Estimate& estimate, Kind kind) {
  if (!is(kind, kComplex)) return isNarrowEnough(estimate.real, kind);
  return isNarrowEnough(estimate.real, partOf(kind)) || isNarrowEnough(estimate.imag, partOf(kind));
}

std::string describe(const Estimate& estimate, Kind kind) {
  if (!is(kind, kComplex)) return describe(estimate.real, kind);
  return fmt::format("complex({}, {})", describe(estimate.real, partOf(kind)), describe(estimate.imag, partOf(kind)));
}

}  // namespace opc::testing::reference

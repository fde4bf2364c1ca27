#include "testing/values.h"

#include <algorithm>
#include <cmath>

#include "ir/integer.h"

namespace opc::testing {
namespace {

using reference::Number;

Number randomSign(Random& random) { return random.oneIn(2) ? -1 : 1; }

uint64_t nearestPart(Kind kind, Number number) {
  if (is(kind, kFloat))
    return reference::encode(kind, static_cast<double>(info(kind).format.hasZero() ? number : std::abs(number)));
  const reference::Range limits = reference::anything(kind).real;
  return reference::encode(kind, std::clamp(std::trunc(number), limits.low, limits.high));
}

uint64_t edgeInteger(Random& random, Kind kind) {
  const int64_t offset = random.between(-1, 1);
  const uint64_t centres[] = {0, static_cast<uint64_t>(ir::lowestInteger(kind)), ir::highestInteger(kind),
                              static_cast<uint64_t>(info(kind).bits), uint64_t{1} << random.below(info(kind).bits)};
  return ir::bitsOf(kind, static_cast<int64_t>(random.pick(centres) + static_cast<uint64_t>(offset)));
}

uint64_t drawInteger(Random& random, Kind kind, Flavour flavour, int64_t size) {
  const auto between = [&](int64_t low, int64_t high) { return static_cast<Number>(random.between(low, high)); };
  const auto withSign = [&](Number magnitude) {
    return is(kind, kUnsigned) ? magnitude : magnitude * randomSign(random);
  };
  switch (flavour) {
    case Flavour::Index:
    case Flavour::FewStrays:
      return nearestPart(kind, between(0, std::max<int64_t>(size, 1) - 1));
    case Flavour::Positive:
      return nearestPart(kind, between(1, 7));
    case Flavour::Least:
      return 0;
    case Flavour::Ordinary:
    case Flavour::FewEdges:
      return nearestPart(kind, withSign(between(1, 100)));
    case Flavour::Ties:
      return nearestPart(kind, between(-2, 3));
    case Flavour::Wide: {
      const uint64_t bits = random.bits();
      return ir::bitsOf(kind, ir::wrapTo(kind, bits) >> random.below(info(kind).bits) | 1);
    }
    case Flavour::Edges:
      return edgeInteger(random, kind);
    case Flavour::AnyBits:
      break;
  }
  return ir::bitsOf(kind, static_cast<int64_t>(random.bits()));
}

uint64_t edgeFloat(Random& random, Kind kind) {
  // Where conversions saturate or lose precision, and where exp overflows or underflows.
  constexpr Number kNotable[] = {0.5,    1,      1.5,    2.5,    127.5, 128,    255.5,  256,
                                 448,    464,    32768,  65504,  65520, 0x1p23, 0x1p24, 0x1p31,
                                 0x1p32, 0x1p52, 0x1p63, 0x1p64, 88.7L, 103.9L, 709.7L, 745};
  const uint64_t sign = random.below(2) * info(kind).format.signBit();
  const uint64_t infinity = constant::infinityBits(kind, false);
  const uint64_t smallestNormal = uint64_t{1} << info(kind).format.fractionBits;
  const uint64_t notable = std::min(nearestPart(kind, random.pick(kNotable)), infinity - 1);
  const uint64_t edges[] = {0,        0,       1,       smallestNormal - 1, smallestNormal, infinity - 1,
                            infinity, notable, notable, notable - 1,        notable + 1,    constant::nanBits(kind)};
  return sign | random.pick(edges);
}

uint64_t drawFloat(Random& random, Kind kind, Flavour flavour) {
  switch (flavour) {
    case Flavour::Index:
      return nearestPart(kind, random.uniform(0, 1));
    case Flavour::Positive:
      return nearestPart(kind, random.uniform(0.1, 8));
    case Flavour::Least:
      return nearestPart(kind, random.uniform(0.9, 1.1));
    case Flavour::Ordinary:
    case Flavour::FewEdges:
    case Flavour::FewStrays:
      return nearestPart(kind, random.uniform(-4, 4));
    case Flavour::Ties:
      return nearestPart(kind, static_cast<Number>(random.between(-6, 6)) / 2);
    case Flavour::Wide: {
      const Number sign = randomSign(random);
      return nearestPart(kind, sign * std::exp2(random.uniform(-12, 12)));
    }
    case Flavour::Edges:
      return edgeFloat(random, kind);
    case Flavour::AnyBits:
      break;
  }
  const uint64_t bits = random.bits() >> (64 - info(kind).bits);
  return std::isnan(reference::numberOf(kind, bits)) ? constant::nanBits(kind) : bits;
}

constant::Bits drawValue(Random& random, Kind kind, Flavour flavour, int64_t size) {
  if (is(kind, kComplex)) return {drawFloat(random, partOf(kind), flavour), drawFloat(random, partOf(kind), flavour)};
  if (is(kind, kFloat)) return {drawFloat(random, kind, flavour)};
  if (is(kind, kInteger)) return {drawInteger(random, kind, flavour, size)};
  if (flavour == Flavour::Positive || flavour == Flavour::FewEdges) return {1};
  return {flavour == Flavour::Least || flavour == Flavour::FewStrays ? 0 : random.below(2)};
}

}  // namespace

std::vector<constant::Bits> drawValues(Random& random, Kind kind, Flavour flavour, int64_t count, int64_t size) {
  std::vector<constant::Bits> values(count);
  for (constant::Bits& value : values) value = drawValue(random, kind, flavour, size);
  if (values.empty() || (flavour != Flavour::FewEdges && flavour != Flavour::FewStrays)) return values;
  for (int64_t left = random.between(1, 2); left > 0; --left) {
    constant::Bits& value = random.oneIn(3) ? values.back() : values[random.below(values.size())];
    const bool stray = flavour == Flavour::FewStrays && is(kind, kInteger);
    value = stray ? nearestValue(kind, static_cast<Number>(random.oneIn(2) ? -1 : size))
                  : drawValue(random, kind, Flavour::Edges, size);
  }
  return values;
}

constant::Bits nearestValue(Kind kind, Number number) {
  return {nearestPart(is(kind, kComplex) ? partOf(kind) : kind, number)};
}

AttrValue attributeOf(Kind kind, constant::Bits bits) {
  const auto real = [](Kind part, uint64_t stored) { return static_cast<double>(reference::numberOf(part, stored)); };
  if (is(kind, kBoolean)) return {bits.real != 0};
  if (is(kind, kInteger)) return {ir::wrapTo(kind, bits.real)};
  if (is(kind, kFloat)) return {real(kind, bits.real)};
  return {std::complex<double>(real(partOf(kind), bits.real), real(partOf(kind), bits.imag))};
}

Number numberOf(const AttrValue& value, Kind kind) {
  if (const auto* integer = std::get_if<int64_t>(&value.value))
    return reference::numberOf(kind, ir::bitsOf(kind, *integer));
  if (const auto* real = std::get_if<double>(&value.value)) return *real;
  return 0;
}

}  // namespace opc::testing

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <random>

#include "consteval/ulp.h"
#include "folding.h"

namespace opc::constant {
namespace {

Term twoTo(int exponent) { return fold(Op::Exp2, {exponent}); }

TEST(Rounding, AgreesWithMpfrInEveryFormat) {
  std::mt19937_64 random(4);
  for (const Kind kind : floatKinds()) {
    const FloatFormat& format = info(kind).format;
    const int least = format.minExponent() - format.fractionBits - 3;
    const int greatest = format.maxExponent() + 1;
    for (int i = 0; i < 3000; ++i) {
      // A float or a tie, often at an end of the range or of a binade, and often moved by a little or a lot.
      const int step = static_cast<int>(random() % (i % 3 == 0 ? greatest - least + 1 : format.fractionBits + 5));
      const int exponent = i % 3 == 1 ? greatest - step % 3 : least + step;
      const int length = std::clamp(exponent - least - 2, 0, format.fractionBits + 1);
      const uint64_t ones = (uint64_t{2} << length) - 1;
      const uint64_t digits = i % 5 == 0 ? ones - random() % 2 * 2 % ones : (random() & ones) | (ones / 2 + 1);
      const Term nudge = Term(static_cast<int>(random() % 3) - 1) / 3 * twoTo(-static_cast<int>(random() % 200));
      const Term x = (Value::unsignedInteger(digits) + nudge) * twoTo(exponent - length) * (i % 2 == 0 ? 1 : -1);
      const std::string expected = roundedByMpfr(Mpfr(x, 1000), kind);
      ASSERT_EQ(text(as(kind, x)), expected) << text(x) << " as " << name(kind);
      if (const auto fitted = fit(*x, kind, amd64())) {
        ASSERT_EQ(fitted->inexact, expected != text(x));
        ASSERT_EQ(fitted->underflow, expected == "0" && !x->isZero());
      }
    }
  }
}

TEST(Rounding, FractionsOfMachineWordsAgreeWithMpfr) {
  std::mt19937_64 random(6);
  const auto draw = [&] { return Term(Value::unsignedInteger((random() >> (random() % 64)) | 1)); };
  for (const Kind kind : floatKinds()) {
    for (int i = 0; i < 2000; ++i) {
      const Term x = draw() / (i % 4 < 2 ? draw() : twoTo(static_cast<int>(random() % 66))) * (i % 2 == 0 ? 1 : -1);
      ASSERT_EQ(text(as(kind, x)), roundedByMpfr(Mpfr(x, 1000), kind)) << text(x) << " as " << name(kind);
    }
  }
}

TEST(Rounding, AgreesWithHardware) {
  std::mt19937_64 random(5);
  const auto draw = [&](int range) {
    return std::ldexp(static_cast<double>(static_cast<int64_t>(random())),
                      static_cast<int>(random() % (2 * range)) - range - 63);
  };
  const auto expect = [](Kind kind, const Term& exact, double rounded) {
    ASSERT_EQ(text(as(kind, exact)), std::isinf(rounded) ? "Overflow" : text(fromDouble(rounded))) << text(exact);
  };
  for (int i = 0; i < 3000; ++i) {
    const double a = draw(600);
    const double b = draw(600);
    const double c = draw(160);
    expect(Kind::Float64, Term(fromDouble(a)) * fromDouble(b), a * b);
    expect(Kind::Float64, Term(fromDouble(a)) / fromDouble(b), a / b);
    expect(Kind::Float64, fold(Op::Sqrt, {fromDouble(std::abs(a))}), std::sqrt(std::abs(a)));
    expect(Kind::Float32, fromDouble(c), static_cast<float>(c));
    ASSERT_EQ(toDouble(fromDouble(a)), a);
  }
}

TEST(Rounding, NarrowFormatsRoundTripExhaustively) {
  for (const Kind kind : floatKinds()) {
    if (!is(kind, kNarrow)) continue;
    const uint64_t sign = uint64_t{1} << (info(kind).bits - 1);
    Term previous = 0;
    uint64_t bits = 1;
    for (; decode({bits}, kind, amd64()); ++bits) {
      const Term x = decode({bits}, kind, amd64());
      ASSERT_EQ(encode(*as(kind, x), kind, amd64()).real, bits);
      ASSERT_EQ(encode(*as(kind, -x), kind, amd64()).real, bits | sign);
      ASSERT_TRUE((x + decode({bits | sign}, kind, amd64()))->isZero());
      ASSERT_EQ(encode(*as(kind, (previous + x) / 2), kind, amd64()).real, bits & ~uint64_t{1});
      previous = x;
    }
    EXPECT_EQ(bits, infinityBits(kind, false));
    EXPECT_EQ(text(previous), text(highest(kind, amd64())));
  }
}

TEST(Formats, HaveTheirPublishedValues) {
  EXPECT_EQ(text(highest(Kind::Float8E4M3FN, amd64())), "448");
  EXPECT_EQ(text(as(Kind::Float8E4M3FN, 464)), "448");
  EXPECT_EQ(text(as(Kind::Float8E4M3FN, 465)), "Overflow");
  EXPECT_EQ(text(highest(Kind::Float8E5M2, amd64())), "57344");
  EXPECT_EQ(text(lowest(Kind::Float16, amd64())), "-65504");
  EXPECT_EQ(toDouble(highest(Kind::Float64, amd64())), std::numeric_limits<double>::max());
  EXPECT_EQ(toDouble(epsilon(Kind::Float32)), std::numeric_limits<float>::epsilon());
  EXPECT_EQ(toDouble(smallestNormal(Kind::BFloat16)), std::numeric_limits<float>::min());
  EXPECT_EQ(infinityBits(Kind::Float16, true), 0xFC00U);
  EXPECT_EQ(nanBits(Kind::Float32), 0x7FC00000U);
  EXPECT_EQ(nanBits(Kind::Float8E4M3FN), 0x7FU);
  EXPECT_EQ(encode(*(1 - number("2i")), Kind::Complex64, amd64()), (Bits{0x3F800000, 0xC0000000}));
  EXPECT_EQ(text(decode({0x3F800000, 0xC0000000}, Kind::Complex64, amd64())), "1,-2");
}

TEST(Formats, IntegersFitUpToTheirEnds) {
  for (const Target& target : allTargets()) {
    for (const KindInfo& row : kindTable()) {
      if (!is(row.kind, kInteger | kQuantized) || is(row.kind, kUntyped)) continue;
      const Term low = lowest(row.kind, target);
      const Term high = highest(row.kind, target);
      EXPECT_EQ(text(high - low + 1), text(twoTo(target.bitsOf(row.kind))));
      EXPECT_EQ(low->isZero(), row.name.find("uint") != std::string_view::npos);
      for (const Term& end : {low, high}) {
        EXPECT_TRUE(fit(*end, row.kind, target));
        EXPECT_EQ(text(decode(encode(*end, row.kind, target), row.kind, target)), text(end));
      }
      EXPECT_EQ(fit(*(low - 1), row.kind, target).failure(), Failure::Overflow);
      EXPECT_EQ(fit(*(high + 1), row.kind, target).failure(), Failure::Overflow);
      EXPECT_EQ(fit(*number("0.5"), row.kind, target).failure(), Failure::Truncated);
    }
  }
  EXPECT_EQ(encode(Value::integer(-2), Kind::Int16, amd64()).real, 0xFFFEU);
  EXPECT_EQ(text(as(Kind::Bool, 1)), "WrongClass");
  EXPECT_EQ(text(as(Kind::Int8, Value::string("1"))), "WrongClass");
}

template <class Float>
void expectShortest(Float x, Kind kind) {
  if (!std::isfinite(x)) return;
  char buffer[40] = {};
  std::to_chars(buffer, buffer + sizeof buffer, x, std::chars_format::scientific);
  ASSERT_EQ(text(number(shortestText(fromDouble(x), kind))), text(number(buffer))) << buffer;
}

TEST(Shortest, AgreesWithToChars) {
  std::mt19937_64 random(6);
  for (int i = 0; i < 1000; ++i) {
    expectShortest(std::bit_cast<double>(random()), Kind::Float64);
    expectShortest(std::bit_cast<float>(static_cast<uint32_t>(random())), Kind::Float32);
  }
  for (int exponent = -1074; exponent < 1024; exponent += 3) expectShortest(std::ldexp(1.0, exponent), Kind::Float64);
  for (int exponent = -149; exponent < 128; ++exponent) expectShortest(std::ldexp(1.0F, exponent), Kind::Float32);
}

TEST(Ulps, AreThoseAtTheExactValue) {
  const auto error = [](const Term& x) { return text(errorInUlps(*x, *as(Kind::Float16, x), Kind::Float16)); };
  EXPECT_EQ(error(2049), "-1/2");
  EXPECT_EQ(error(number("-2047.75")), "-1/4");
  EXPECT_EQ(error(twoTo(-26)), "-1/4");
  EXPECT_EQ(error(pi()).substr(0, 9), "~-0.49543");
}

}  // namespace
}  // namespace opc::constant

// Literals, integers, fractions, complex numbers and strings, and how they are printed.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "folding.h"
#include "support/limits.h"

namespace opc::constant {
namespace {

using Wide = __int128;

std::string decimal(Wide x) {
  if (x < 0) return "-" + decimal(-x);
  return (x >= 10 ? decimal(x / 10) : "") + static_cast<char>('0' + static_cast<int>(x % 10));
}

// Of any length up to `bits`, and often next to a power of two.
Wide randomInteger(std::mt19937_64& random, int bits) {
  const auto length = static_cast<int>(random() % (bits + 1));
  const Wide noise = (Wide(random() >> 1) << 64 | random()) & ((Wide(1) << length) - 1);
  const Wide magnitude = random() % 2 == 0 ? noise : (Wide(1) << length) + Wide(random() % 3) - 1;
  return random() % 2 == 0 ? magnitude : -magnitude;
}

Term integers(Op op, const Term& a, const Term& b) { return fold(op, {a, b}, Kind::UntypedInt); }
Term string(std::string bytes) { return Value::string(std::move(bytes)); }

TEST(Integers, AgreeWithInt128) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    const int bits = i % 2 == 0 ? 63 : 120;
    const Wide a = randomInteger(random, bits);
    const Wide b = randomInteger(random, bits);
    const auto expect = [&](Op op, Wide right, Wide result) {
      const Term got = integers(op, number(decimal(a)), number(decimal(right)));
      ASSERT_EQ(text(got), decimal(result)) << decimal(a) << info(op).spelling << decimal(right);
      ASSERT_EQ(got->asInt64().has_value(), result == static_cast<int64_t>(result));
    };
    expect(Op::Add, b, a + b);
    expect(Op::Sub, b, a - b);
    expect(Op::And, b, a & b);
    expect(Op::Or, b, a | b);
    expect(Op::Xor, b, a ^ b);
    expect(Op::AndNot, b, a & ~b);
    expect(Op::Min, b, std::min(a, b));
    expect(Op::Max, b, std::max(a, b));
    expect(Op::Shr, i % 127, a >> (i % 127));
    if (b != 0) expect(Op::Div, b, a / b);
    if (b != 0) expect(Op::Rem, b, a % b);
    if (bits == 63) expect(Op::Mul, b, a * b);
    if (bits == 63) expect(Op::Shl, i % 63, a * (Wide(1) << (i % 63)));
    ASSERT_EQ(integers(Op::Lt, number(decimal(a)), number(decimal(b)))->asBool(), a < b);
    ASSERT_EQ(text(fold(Op::Complement, {number(decimal(a))}, Kind::UntypedInt)), decimal(~a));
  }
}

TEST(Integers, Edges) {
  EXPECT_EQ(text(integers(Op::Div, number("-9223372036854775808"), -1)), "9223372036854775808");
  EXPECT_EQ(text(integers(Op::Rem, number("-9223372036854775808"), -1)), "0");
  EXPECT_EQ(text(integers(Op::Rem, 1, 0)), "DivisionByZero");
  EXPECT_EQ(text(integers(Op::Shl, 0, -1)), "NegativeShift");
  EXPECT_EQ(text(fold(Op::Complement, {1}, Kind::Uint8)), "254");
  EXPECT_EQ(text(fold(Op::Complement, {0}, Kind::Uint)), "18446744073709551615");
  const Value zero;
  EXPECT_EQ(text(apply(Op::Complement, {&zero, 1}, Kind::Uint, *findTarget("386"))), "4294967295");
}

TEST(Fractions, AgreeWithGmp) {
  std::mt19937_64 random(2);
  mpq_t a, b, result;
  mpq_inits(a, b, result, nullptr);
  const auto draw = [&](mpq_ptr exact) {
    const Wide bottom = randomInteger(random, 66) | 1;
    const std::string fraction = decimal(randomInteger(random, 66)) + "/" + decimal(bottom < 0 ? -bottom : bottom);
    mpq_set_str(exact, fraction.c_str(), 10);
    mpq_canonicalize(exact);
    return number(fraction);
  };
  for (int i = 0; i < 5000; ++i) {
    const Term x = draw(a);
    const Term y = draw(b);
    for (const auto& [op, oracle] :
         {std::pair{Op::Add, &mpq_add}, {Op::Sub, &mpq_sub}, {Op::Mul, &mpq_mul}, {Op::Div, &mpq_div}}) {
      if (op == Op::Div && y->isZero()) continue;
      char expected[200];
      oracle(result, a, b);
      ASSERT_EQ(text(fold(op, {x, y})), mpq_get_str(expected, 10, result)) << text(x) << info(op).spelling << text(y);
    }
    ASSERT_EQ(fold(Op::Le, {x, y})->asBool(), mpq_cmp(a, b) <= 0);
  }
  mpq_clears(a, b, result, nullptr);
}

TEST(Fractions, RoundToIntegers) {
  for (int quarters = -14; quarters <= 14; ++quarters) {
    const double x = quarters / 4.0;
    EXPECT_EQ(toDouble(*fold(Op::Floor, {fromDouble(x)})), std::floor(x));
    EXPECT_EQ(toDouble(*fold(Op::Ceil, {fromDouble(x)})), std::ceil(x));
    EXPECT_EQ(toDouble(*fold(Op::Trunc, {fromDouble(x)})), std::trunc(x));
    EXPECT_EQ(toDouble(*fold(Op::Round, {fromDouble(x)})), std::nearbyint(x));
    EXPECT_EQ(toDouble(*fold(Op::Clamp, {fromDouble(x), -1, 2})), std::clamp(x, -1.0, 2.0));
  }
}

TEST(Literals, FollowGo) {
  const std::pair<const char*, const char*> cases[] = {
      {"0", "0"},
      {"1_000", "1000"},
      {"0600", "384"},
      {"0_600", "384"},
      {"0O17", "15"},
      {"0b1010", "10"},
      {"0xBad_e0", "765408"},
      {"0x1e2", "482"},
      {"072.40", "362/5"},
      {"1.", "1"},
      {".25", "1/4"},
      {"1E+2", "100"},
      {"09e1", "90"},
      {"1e-0_2", "1/100"},
      {"0x1.8p-1", "3/4"},
      {"0X.8P0", "1/2"},
      {"0x10p0", "16"},
      {"0i", "0"},
      {"0123i", "0,123"},
      {"0o123i", "0,83"},
      {"0xabci", "0,2748"},
      {"1.5e1i", "0,15"},
      {"0e999999999999999999999", "0"},
  };
  for (const auto& [literal, value] : cases) EXPECT_EQ(text(number(literal)), value) << literal;
}

TEST(Limits, AreExact) {
  const Term top = integers(Op::Shl, 1, 65535);
  EXPECT_EQ(text(integers(Op::Shr, top - 1 + top, 65534)), "3");
  EXPECT_EQ(text(top + top), "NumberLimit");
  EXPECT_EQ(text(1 / top / 2), "NumberLimit");
  EXPECT_EQ(text(integers(Op::Shl, 1, 65536)), "NumberLimit");
  EXPECT_EQ(text(number("0x1p65535") / top), "1");
  EXPECT_EQ(text(number("0x1p-65535") * top), "1");
  EXPECT_EQ(text(number("0x1p65536")), "NumberLimit");
  EXPECT_EQ(text(number("1e19728") * number("1e-19728")), "1");
  EXPECT_EQ(text(number("1e19729")), "NumberLimit");
  EXPECT_EQ(text(fold(Op::Exp2, {65535}) / top), "1");
  EXPECT_EQ(text(fold(Op::Exp2, {65536})), "NumberLimit");
  EXPECT_EQ(text(top * number("2i")), "NumberLimit");
  // The decimal of 2^-65535 has more digits than any integer within the limit.
  EXPECT_EQ(text(number(decimalText(*(1 / top), 65536)) * top), "1");
}

TEST(Limits, ComeBeforeTheWork) {
  const std::string zeros(1 << 20, '0');
  EXPECT_EQ(text(number("3e-1000000000")), "NumberLimit");
  EXPECT_EQ(text(number("1e99999999999999999999999")), "NumberLimit");
  EXPECT_EQ(text(number("1" + zeros)), "NumberLimit");
  EXPECT_EQ(text(number("1." + zeros + "1")), "NumberLimit");
  EXPECT_EQ(text(number(zeros + "1." + zeros)), "1");
  EXPECT_EQ(text(number("1" + zeros + "e-1048576")), "1");
  EXPECT_EQ(text(integers(Op::Shl, 1, number("0x1p40"))), "NumberLimit");
  EXPECT_EQ(text(integers(Op::Shl, 0, number("0x1p40"))), "0");
  EXPECT_EQ(text(integers(Op::Shr, 5, number("0x1p70"))), "0");
  EXPECT_EQ(text(integers(Op::Shr, -5, number("0x1p70"))), "-1");
  EXPECT_EQ(text(fold(Op::Pow, {3, number("1e9")})), "NumberLimit");
  EXPECT_EQ(text(fold(Op::Pow, {number("0.5"), number("1e100")})), "NumberLimit");
  EXPECT_EQ(text(fold(Op::Pow, {-1, number("1e100") + 1})), "-1");
}

TEST(Complex, Arithmetic) {
  const Term a = 1 + number("2i");
  const Term b = 3 - number("4i");
  EXPECT_EQ(text(a * b), "11,2");
  EXPECT_EQ(text(a / b), "-1/5,2/5");
  EXPECT_EQ(text(a / 0), "DivisionByZero");
  EXPECT_EQ((a * fold(Op::Conj, {a}))->asInt64(), 5);
  EXPECT_EQ(text(fold(Op::Abs, {b})), "5");
  EXPECT_EQ(text(fold(Op::Complex, {fold(Op::Imag, {b}), fold(Op::Real, {b})})), "-4,3");
  EXPECT_EQ(text(fold(Op::Eq, {a, 1})), "false");
  EXPECT_EQ(text(fold(Op::Eq, {a, b + a - b})), "true");
  EXPECT_EQ(text(as(Kind::Float64, a)), "Truncated");
}

TEST(Strings, AgreeWithStdString) {
  std::mt19937_64 random(3);
  std::vector<std::pair<Term, std::string>> pool;
  for (const std::string& seed : {std::string(), std::string("a"), std::string("\xff"), std::string(200, 'a')}) {
    pool.emplace_back(string(seed), seed);
  }
  for (int i = 0; i < 3000; ++i) {
    const auto [a, left] = pool[random() % pool.size()];
    const auto [b, right] = pool[random() % (i % 2 == 0 ? 4 : pool.size())];
    ASSERT_EQ(fold(Op::Lt, {a, b})->asBool(), left < right);
    ASSERT_EQ(fold(Op::Eq, {a + b, b + a})->asBool(), left + right == right + left);
    ASSERT_EQ(fold(Op::Ge, {a + b, b + a})->asBool(), left + right >= right + left);
    ASSERT_EQ((b + a)->asString(), right + left);
    if (left.size() + right.size() < 5000) pool.emplace_back(a + b, left + right);
  }
}

TEST(Strings, LongChainsShareTheirBytes) {
  const Term link = string(std::string(160, 'x'));
  std::vector<Term> chain{link};
  while (chain.size() < 100'000) chain.push_back(chain.back() + link);
  EXPECT_EQ(chain.back()->asString().size(), 16'000'000U);
  for (size_t i = 1; i < chain.size(); ++i) ASSERT_TRUE(fold(Op::Lt, {chain[i - 1], chain[i]})->asBool());

  Term doubled = string("ab");
  while (doubled->stringSize() < Limits::kStringBytes) doubled = doubled + doubled;
  EXPECT_EQ(text(doubled + string("c")), "StringLimit");
}

TEST(Strings, FromRunes) {
  EXPECT_EQ(encodeRune(Value::integer(0xE9)).asString(), "\xc3\xa9");
  EXPECT_EQ(encodeRune(Value::integer(0x10FFFF)).asString(), "\xf4\x8f\xbf\xbf");
  for (const char* invalid : {"-1", "0xD800", "0x110000", "0x100000041", "1e30"}) {
    EXPECT_EQ(encodeRune(*number(invalid)).asString(), "\xef\xbf\xbd") << invalid;
  }
}

TEST(Printing, IsBrief) {
  for (const char* same : {"0", "200", "0.5", "-1e9", "2147483648", "1/3", "-65504", "1e-12", "0.001", "1.5e300"}) {
    EXPECT_EQ(briefText(*number(same)), same);
  }
  EXPECT_EQ(briefText(*number("0x1p1000")), "~1.0715086071862673209e301");
  EXPECT_EQ(briefText(*(1 - number("2i") / 3)), "(1 - 2i/3)");
  EXPECT_EQ(briefText(pi()), "~3.1415926535897932384");
  EXPECT_EQ(briefText(*string("\xc3\xa9\"\n\x1b\xff")), "\"\xc3\xa9\\\"\\n\\x1b\\xff\"");
  EXPECT_EQ(briefText(*string(std::string(31, 'a') + "\xc3\xa9z")), '"' + std::string(31, 'a') + "\xc3\xa9\"...");
  EXPECT_EQ(exactText(Value::integer(6), Kind::Complex64), "6,0");
}

}  // namespace
}  // namespace opc::constant

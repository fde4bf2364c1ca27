#include <gtest/gtest.h>

#include <cmath>
#include <memory>
#include <numbers>
#include <random>

#include "folding.h"

namespace opc::constant {
namespace {

constexpr mpfr_prec_t kOraclePrecision = 2000;

Term call(Op op, const Term& x) { return fold(op, {x}); }
Term root(const Term& x) { return call(Op::Sqrt, x); }
Term power(const Term& x, const Term& y) { return fold(Op::Pow, {x, y}); }
double approximately(const Term& x) { return toDouble(*as(Kind::Float64, x)); }

// Zero, though no rule of the folder knows that.
Term hiddenZero() { return power(call(Op::Sin, 1), 2) + power(call(Op::Cos, 1), 2) - 1; }

const std::pair<Op, int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)> kUnary[] = {
    {Op::Sqrt, mpfr_sqrt},   {Op::Rsqrt, mpfr_rec_sqrt}, {Op::Exp, mpfr_exp},   {Op::Exp2, mpfr_exp2},
    {Op::Expm1, mpfr_expm1}, {Op::Log, mpfr_log},        {Op::Log2, mpfr_log2}, {Op::Log1p, mpfr_log1p},
    {Op::Sin, mpfr_sin},     {Op::Cos, mpfr_cos},        {Op::Tan, mpfr_tan},   {Op::Tanh, mpfr_tanh},
    {Op::Erf, mpfr_erf},     {Op::Abs, mpfr_abs},        {Op::Neg, mpfr_neg},
};
const std::pair<Op, int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t)> kBinary[] = {
    {Op::Add, mpfr_add}, {Op::Sub, mpfr_sub}, {Op::Mul, mpfr_mul}, {Op::Div, mpfr_div},
    {Op::Min, mpfr_min}, {Op::Max, mpfr_max}, {Op::Pow, mpfr_pow}, {Op::Atan2, mpfr_atan2},
};

Term randomFraction(std::mt19937_64& random, int exponentRange) {
  const int exponent = static_cast<int>(random() % (exponentRange + 4)) - exponentRange;
  return Term(static_cast<int>(random() % 2'000'000) - 700'000) / 999'983 * call(Op::Exp2, exponent);
}

void expectRoundings(const Term& folded, const Mpfr& precise, const std::string& what) {
  for (const Kind kind : floatKinds()) {
    ASSERT_EQ(text(as(kind, folded)), roundedByMpfr(precise, kind)) << what << " as " << name(kind);
  }
}

TEST(Math, CallsAgreeWithMpfr) {
  std::mt19937_64 random(7);
  Mpfr precise(kOraclePrecision);
  for (int i = 0; i < 100; ++i) {
    const Term x = randomFraction(random, i % 2 == 0 ? 2 : 200) * (i % 5 == 0 ? 100 : 1);
    const Term y = randomFraction(random, 2);
    for (const auto& [op, oracle] : kUnary) {
      oracle(precise.number, Mpfr(x, kOraclePrecision).number, MPFR_RNDN);
      expectRoundings(call(op, x), precise, std::string(info(op).spelling) + " " + text(x));
    }
    for (const auto& [op, oracle] : kBinary) {
      oracle(precise.number, Mpfr(x, kOraclePrecision).number, Mpfr(y, kOraclePrecision).number, MPFR_RNDN);
      expectRoundings(fold(op, {x, y}), precise, std::string(info(op).spelling) + " " + text(x) + " " + text(y));
    }
  }
}

struct Sample {
  Term folded = 0;
  std::shared_ptr<Mpfr> precise = std::make_shared<Mpfr>(kOraclePrecision);
  std::string written;
};

Sample sampleOf(const Term& fraction) {
  return {fraction, std::make_shared<Mpfr>(fraction, kOraclePrecision), text(fraction)};
}

Sample combine(std::mt19937_64& random, const Sample& a, const Sample& b) {
  Sample result;
  if (random() % 3 == 0) {
    const auto& [op, oracle] = kUnary[random() % std::size(kUnary)];
    oracle(result.precise->number, a.precise->number, MPFR_RNDN);
    return {call(op, a.folded), result.precise, std::string(info(op).spelling) + "(" + a.written + ")"};
  }
  const auto& [op, oracle] = kBinary[random() % std::size(kBinary)];
  oracle(result.precise->number, a.precise->number, b.precise->number, MPFR_RNDN);
  return {fold(op, {a.folded, b.folded}), result.precise,
          std::string(info(op).spelling) + "(" + a.written + ", " + b.written + ")"};
}

// Small pools of simple numbers meet every algebraic rule, which must never change a value.
TEST(Math, CompositionsAgreeWithMpfr) {
  std::mt19937_64 random(8);
  int compared = 0;
  for (int round = 0; round < 400; ++round) {
    std::vector<Sample> pool{
        sampleOf(Term(round % 7 - 2) / (1 + round % 4)), sampleOf(2 + round % 3), {pi()}, {root(8)}};
    mpfr_const_pi(pool[2].precise->number, MPFR_RNDN);
    mpfr_sqrt_ui(pool[3].precise->number, 8, MPFR_RNDN);
    pool[2].written = "pi";
    pool[3].written = "sqrt(8)";
    for (int i = 0; i < 12; ++i) {
      const Sample& a = pool[random() % pool.size()];
      const Sample next = combine(random, a, pool[random() % pool.size()]);
      // The oracle's own rounding errors decide what is near a pole, or zero.
      if (!mpfr_regular_p(next.precise->number) || std::abs(mpfr_get_exp(next.precise->number)) > 10) continue;
      if (!next.folded && next.folded.failure() == Failure::Undecided) continue;
      ASSERT_EQ(text(as(Kind::Float64, next.folded)), roundedByMpfr(*next.precise, Kind::Float64)) << next.written;
      pool.push_back(next);
      ++compared;
    }
  }
  EXPECT_GT(compared, 3500);
}

TEST(Math, RationalResultsAreExact) {
  const Term golden = (1 + root(5)) / 2;
  const std::pair<Term, const char*> cases[] = {
      {root(number("2.25")), "3/2"},
      {call(Op::Rsqrt, 4), "1/2"},
      {power(8, number("1/3")), "2"},
      {power(number("4/9"), number("-1.5")), "27/8"},
      {power(number("0.9"), 10), "3486784401/10000000000"},
      {power(-2, 3), "-8"},
      {power(0, 0), "1"},
      {power(0, pi()), "0"},
      {power(1, pi()), "1"},
      {power(power(2, number("1/3")), 6), "4"},
      {power(root(2), 10), "32"},
      {call(Op::Log2, 8), "3"},
      {call(Op::Log2, root(number("1/8"))), "-3/2"},
      {call(Op::Log, number("1e-12")) / call(Op::Log, 100), "-6"},
      {call(Op::Exp2, -3), "1/8"},
      {call(Op::Exp, 0), "1"},
      {call(Op::Exp, call(Op::Log, 7)), "7"},
      {call(Op::Log, call(Op::Exp, 3)), "3"},
      {fold(Op::Atan2, {0, 1}), "0"},
      {fold(Op::Atan2, {0, 0}), "0"},
      {fold(Op::Atan2, {-1, -1}) / pi(), "-3/4"},
      {0 * Term(pi()), "0"},
      {call(Op::Erf, 2) + 1 - call(Op::Erf, 2), "1"},
      {root(2) * root(2), "2"},
      {root(2) * root(3) / root(24), "1/2"},
      {golden * golden - golden, "1"},
      {golden - 1 / golden, "1"},
      {call(Op::Sin, pi()), "0"},
      {call(Op::Cos, pi()), "-1"},
      {call(Op::Sin, Term(pi()) * 7 / 6), "-1/2"},
      {call(Op::Tan, Term(pi()) * 3 / 4), "-1"},
      {call(Op::Abs, fold(Op::Complex, {root(2), root(7)})), "3"},
  };
  for (size_t i = 0; i < std::size(cases); ++i) EXPECT_EQ(text(cases[i].first), cases[i].second) << "case " << i;
}

TEST(Math, EnclosesAPowerWhoseFractionIsTooLong) {
  Mpfr precise(kOraclePrecision);
  for (const auto& [base, exponent] : {std::pair{"1.000000001", "1e9"}, {"-0.999", "100001"}, {"1.001", "-6600"}}) {
    mpfr_pow(precise.number, Mpfr(number(base), kOraclePrecision).number, Mpfr(number(exponent), 64).number, MPFR_RNDN);
    expectRoundings(power(number(base), number(exponent)), precise, base);
  }
  EXPECT_EQ(power(3, 41348)->form(), Value::Form::Rational);
  EXPECT_EQ(text(power(3, 41349)), "NumberLimit");
  EXPECT_EQ(text(power(3, -41349)), "NumberLimit");
}

TEST(Math, RefusesWhatIsOutsideADomain) {
  for (const Term& outside :
       {root(-1), call(Op::Rsqrt, 0), call(Op::Log, 0), call(Op::Log, 2 - Term(pi())), call(Op::Log1p, -1),
        call(Op::Tan, Term(pi()) / 2), power(-8, number("1/3")), power(-2, pi()), power(0, -1)}) {
    EXPECT_EQ(text(outside), "Domain");
  }
}

TEST(Enclosures, ReachExtremeArguments) {
  Mpfr precise(kOraclePrecision);
  for (const char* huge : {"1e22", "1e1000", "1e19000"}) {
    mpfr_sin(precise.number, Mpfr(number(huge), 70'000).number, MPFR_RNDN);
    expectRoundings(call(Op::Sin, number(huge)), precise, huge);
  }
  const Term nearPole = number("1.57079632679489661923132169163975144209858469968755291048747229615390820314");
  mpfr_tan(precise.number, Mpfr(nearPole, kOraclePrecision).number, MPFR_RNDN);
  expectRoundings(call(Op::Tan, nearPole), precise, "tan");

  for (const char* large : {"1e9", "1e30", "1e19000"}) {
    EXPECT_EQ(text(as(Kind::Float64, call(Op::Exp, number(large)))), "Overflow");
    EXPECT_EQ(text(as(Kind::Int64, call(Op::Exp, number(large)))), "Overflow");
    EXPECT_EQ(text(call(Op::Floor, call(Op::Exp, number(large)))), "NumberLimit");
    EXPECT_TRUE(fit(*call(Op::Exp, -number(large)), Kind::Float64, amd64())->underflow);
    for (const Op op : {Op::Tanh, Op::Erf}) {
      EXPECT_EQ(text(as(Kind::Float64, call(op, number(large)))), "1");
      EXPECT_EQ(text(call(Op::Floor, call(op, number(large)))), "0");
    }
  }
  EXPECT_EQ(approximately((root(1 + number("0x1p-60000")) - 1) * number("0x1p60000")), 0.5);
}

TEST(Enclosures, AnswerOnlyWhatIsCertain) {
  const Term zero = hiddenZero();
  EXPECT_EQ(text(fold(Op::Eq, {zero, 0})), "Undecided");
  EXPECT_EQ(text(1 / zero), "Undecided");
  EXPECT_EQ(text(root(zero)), "Undecided");
  EXPECT_EQ(text(call(Op::Floor, zero)), "Undecided");
  EXPECT_EQ(text(as(Kind::Int8, zero + 1)), "Undecided");
  EXPECT_EQ(text(as(Kind::Float16, zero + 2049)), "Undecided");
  EXPECT_EQ(text(as(Kind::Float64, fold(Op::Complex, {1, zero}))), "Undecided");
  EXPECT_EQ(text(fold(Op::Eq, {call(Op::Erf, zero + 50), call(Op::Erf, 50)})), "Undecided");

  EXPECT_EQ(text(as(Kind::Float16, zero + 2048)), "2048");
  EXPECT_EQ(text(as(Kind::Float64, fold(Op::Min, {zero + 3, 3}))), "3");
  EXPECT_EQ(text(fold(Op::Lt, {zero, number("1e-1000")})), "true");
  EXPECT_EQ(text(fold(Op::Ne, {fold(Op::Complex, {zero, 1}), 0})), "true");
  EXPECT_EQ(text(as(Kind::Int8, pi())), "Truncated");
  EXPECT_EQ(text(call(Op::Round, Term(pi()) * number("-1e30"))), "-3141592653589793238462643383280");
  EXPECT_FALSE(fit(*zero, Kind::Float64, amd64())->underflow);
}

TEST(Enclosures, PrintTheirLeadingDigits) {
  EXPECT_EQ(text(root(2)), "~1.414213562373095048801688724209698078569");
  EXPECT_EQ(decimalText(*call(Op::Tanh, 1000), 5), "~0.99999");
  EXPECT_EQ(decimalText(*call(Op::Exp, number("-1e9")), 5), "~1.2495e-434294482");
  EXPECT_EQ(decimalText(*(hiddenZero() - 2), 5), "~-2.0000");
  EXPECT_EQ(decimalText(*hiddenZero(), 5), "~0");
  EXPECT_EQ(decimalText(*call(Op::Sin, call(Op::Exp, number("1e9"))), 5), "~?");
}

TEST(Enclosures, StayNarrowWhileAnIterationConverges) {
  Term x = 1;
  double expected = 1;
  for (int i = 0; i < 5000; ++i) {
    x = call(Op::Sin, x) * 2;
    expected = std::sin(expected) * 2;
  }
  EXPECT_NEAR(approximately(x), expected, 1e-14);
}

TEST(Enclosures, StayPreciseWhileAnIterationIsChaotic) {
  // The logistic map doubles the angle of sin(angle)^2, and loses a bit at each step.
  Term x = power(call(Op::Sin, 1), 2);
  for (int i = 0; i < 1000; ++i) x = 4 * x * (1 - x);
  EXPECT_EQ(approximately(x), approximately(power(call(Op::Sin, number("0x1p1000")), 2)));
}

TEST(Enclosures, LongChainsNeedNoRecursion) {
  const Term step = root(2);
  Term sum = pi();
  for (int i = 1; i <= 100'000; ++i) {
    sum = sum + step;
    if (i % 10 == 0) {
      ASSERT_NEAR(approximately(sum), std::numbers::pi + i * std::numbers::sqrt2, 1e-9);
    }
  }
  EXPECT_EQ(text(fold(Op::Eq, {sum, step * 100'000 + pi()})), "Undecided");
}

}  // namespace
}  // namespace opc::constant

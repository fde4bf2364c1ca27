#include "consteval/rational.h"

#include <algorithm>
#include <bit>
#include <boost/multiprecision/gmp.hpp>
#include <limits>
#include <numeric>

#include "consteval/representation.h"

namespace opc::constant {
namespace {

// GMP's backend, because its gcd and division are faster than quadratic.
namespace mp = boost::multiprecision;
using BigFraction = mp::number<mp::gmp_rational, mp::et_off>;
using Wide = __int128;

static_assert(sizeof(long) == sizeof(int64_t), "GMP takes machine integers as long");
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

// Only for what does not fit inline, so that each number has one representation.
struct BigBox : Representation::Boxed {
  explicit BigBox(BigFraction value) : fraction(std::move(value)) {}
  BigFraction fraction;
};

bool isSmall(const Rational& x) { return !Representation::isBoxed(x); }
bool isSmallInteger(const Rational& x) { return isSmall(x) && Representation::denominator(x) == 1; }
// Of an inline fraction.
Wide top(const Rational& x) { return Representation::numerator(x); }
Wide bottom(const Rational& x) { return Representation::denominator(x); }

// Any Rational as a BigFraction, without a copy if it is one.
class Big {
 public:
  explicit Big(const Rational& x) {
    if (isSmall(x)) {
      mpq_set_si(own_.emplace().backend().data(), Representation::numerator(x), Representation::denominator(x));
    }
    fraction_ = own_ ? &*own_ : &Representation::unbox<BigBox>(x).fraction;
  }
  Big(const Big&) = delete;
  Big& operator=(const Big&) = delete;

  const BigFraction& operator*() const { return *fraction_; }
  mpq_srcptr gmp() const { return fraction_->backend().data(); }
  mpz_srcptr top() const { return mpq_numref(gmp()); }
  mpz_srcptr bottom() const { return mpq_denref(gmp()); }

 private:
  std::optional<BigFraction> own_;
  const BigFraction* fraction_;
};

Rational fromBig(BigFraction fraction) {
  const mpq_srcptr gmp = fraction.backend().data();
  if (mpz_fits_slong_p(mpq_numref(gmp)) && mpz_fits_slong_p(mpq_denref(gmp))) {
    return Rational(Representation::fraction(mpz_get_si(mpq_numref(gmp)), mpz_get_si(mpq_denref(gmp))));
  }
  return Rational(Representation::box<BigBox>(Value::Form::Rational, std::move(fraction)));
}

// The integer that a GMP function writes to its first argument.
template <class Function, class... Arguments>
Rational integerFrom(Function function, Arguments... arguments) {
  BigFraction result;
  function(mpq_numref(result.backend().data()), arguments...);
  return fromBig(std::move(result));
}

// Nothing if the parts are too long to be reduced in 64 bits.
std::optional<Rational> reduce(Wide numerator, Wide denominator) {
  if (denominator < 0) return reduce(-numerator, -denominator);
  if (numerator > kLargest || numerator < -kLargest || denominator > kLargest) return std::nullopt;
  const auto n = static_cast<int64_t>(numerator);
  const auto d = static_cast<int64_t>(denominator);
  if (d == 1) return n;
  const int64_t common = std::gcd(n, d);
  return Rational(Representation::fraction(n / common, d / common));
}

int64_t bitLength(Wide small) { return std::bit_width(static_cast<uint64_t>(small < 0 ? -small : small)); }
int64_t bitLength(mpz_srcptr big) { return static_cast<int64_t>(mpz_sizeinbase(big, 2)); }

}  // namespace

Rational Rational::fromUnsigned(uint64_t integer) {
  return integer <= kLargest ? Rational(static_cast<int64_t>(integer)) : fromBig(BigFraction(integer));
}

Rational Rational::fromDigits(const std::string& digits, int base) {
  return integerFrom(mpz_set_str, digits.c_str(), base);
}

Rational Rational::fromGmp(mpq_srcptr fraction) { return fromBig(BigFraction(fraction)); }

void Rational::toGmp(mpq_ptr fraction) const { mpq_set(fraction, Big(*this).gmp()); }

int Rational::sign() const {
  if (!isSmall(*this)) return (*Big(*this)).sign();
  return top(*this) < 0 ? -1 : static_cast<int>(top(*this) > 0);
}

bool Rational::isInteger() const { return isSmall(*this) ? bottom(*this) == 1 : bitLength(Big(*this).bottom()) == 1; }

Rational Rational::numerator() const {
  return isSmall(*this) ? Representation::numerator(*this) : integerFrom(mpz_set, Big(*this).top());
}

Rational Rational::denominator() const {
  return isSmall(*this) ? Representation::denominator(*this) : integerFrom(mpz_set, Big(*this).bottom());
}

size_t Rational::bits() const {
  if (isSmall(*this)) return std::max(bitLength(top(*this)), bitLength(bottom(*this)));
  const Big x(*this);
  return std::max(bitLength(x.top()), bitLength(x.bottom()));
}

int64_t Rational::binaryExponent() const {
  if (isSmall(*this)) {
    const int64_t above = bitLength(top(*this));
    const int64_t below = bitLength(bottom(*this));
    const bool smaller = (top(*this) * sign() << below) < (bottom(*this) << above);
    return above - below - (smaller ? 1 : 0);
  }
  const Big x(*this);
  const int64_t estimate = bitLength(x.top()) - bitLength(x.bottom());
  return abs() < powerOfTwo(estimate) ? estimate - 1 : estimate;
}

std::string Rational::text() const {
  return isSmallInteger(*this) ? std::to_string(Representation::numerator(*this)) : (*Big(*this)).str();
}

Rational operator+(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) {
    if (auto sum = reduce(top(a) * bottom(b) + top(b) * bottom(a), bottom(a) * bottom(b))) return *sum;
  }
  return fromBig(*Big(a) + *Big(b));
}

Rational operator-(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) {
    if (auto difference = reduce(top(a) * bottom(b) - top(b) * bottom(a), bottom(a) * bottom(b))) return *difference;
  }
  return fromBig(*Big(a) - *Big(b));
}

Rational operator*(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) {
    if (auto product = reduce(top(a) * top(b), bottom(a) * bottom(b))) return *product;
  }
  return fromBig(*Big(a) * *Big(b));
}

Rational operator/(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) {
    if (auto ratio = reduce(top(a) * bottom(b), bottom(a) * top(b))) return *ratio;
  }
  return fromBig(*Big(a) / *Big(b));
}

std::strong_ordering operator<=>(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) return top(a) * bottom(b) <=> top(b) * bottom(a);
  return (*Big(a)).compare(*Big(b)) <=> 0;
}

bool operator==(const Rational& a, const Rational& b) {
  if (isSmall(a) != isSmall(b)) return false;
  return isSmall(a) ? top(a) == top(b) && bottom(a) == bottom(b) : mpq_equal(Big(a).gmp(), Big(b).gmp()) != 0;
}

Rational Rational::scaled(int64_t exponent) const {
  const auto count = static_cast<uint64_t>(std::abs(exponent));
  if (count < 63 && isSmall(*this)) {
    const Rational factor = int64_t{1} << count;
    return exponent < 0 ? *this / factor : *this * factor;
  }
  BigFraction result;
  (exponent < 0 ? mpq_div_2exp : mpq_mul_2exp)(result.backend().data(), Big(*this).gmp(), count);
  return fromBig(std::move(result));
}

Rational Rational::power(int64_t exponent) const {
  if (exponent < 0) return (1 / *this).power(-exponent);
  const Big x(*this);
  BigFraction result;  // powers of coprime numbers are coprime
  mpz_pow_ui(mpq_numref(result.backend().data()), x.top(), exponent);
  mpz_pow_ui(mpq_denref(result.backend().data()), x.bottom(), exponent);
  return fromBig(std::move(result));
}

std::optional<Rational> Rational::root(uint64_t degree) const {
  const Big x(*this);
  BigFraction result;
  if (!mpz_root(mpq_numref(result.backend().data()), x.top(), degree)) return std::nullopt;
  if (!mpz_root(mpq_denref(result.backend().data()), x.bottom(), degree)) return std::nullopt;
  return fromBig(std::move(result));
}

bool Rational::mayHaveRoot() const {
  const Big x(*this);
  return mpz_perfect_power_p(x.top()) != 0 && mpz_perfect_power_p(x.bottom()) != 0;
}

Rational Rational::floor() const {
  if (isInteger()) return *this;
  if (isSmall(*this)) return Representation::numerator(*this) / Representation::denominator(*this) - (sign() < 0);
  const Big x(*this);
  return integerFrom(mpz_fdiv_q, x.top(), x.bottom());
}

Rational Rational::round() const {
  if (isInteger()) return *this;
  const Rational below = floor();
  const auto side = (*this - below).scaled(1) <=> Rational(1);
  return std::is_gt(side) || (std::is_eq(side) && below.isOdd()) ? below + 1 : below;
}

Rational Rational::quotient(const Rational& divisor) const {
  if (divisor == -1) return -*this;
  if (isSmall(*this) && isSmall(divisor)) return Representation::numerator(*this) / Representation::numerator(divisor);
  return integerFrom(mpz_tdiv_q, Big(*this).top(), Big(divisor).top());
}

Rational operator&(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) return Representation::numerator(a) & Representation::numerator(b);
  return integerFrom(mpz_and, Big(a).top(), Big(b).top());
}

uint64_t Rational::lowBits() const {
  if (isSmall(*this)) return static_cast<uint64_t>(top(*this));
  const uint64_t magnitude = mpz_get_ui(Big(*this).top());
  return sign() < 0 ? -magnitude : magnitude;
}

}  // namespace opc::constant

#include "consteval/rational.h"

#include <algorithm>
#include <bit>
#include <boost/multiprecision/gmp.hpp>
#include <limits>
#include <numeric>
#include <type_traits>

namespace opc::constant {
namespace {

// GMP's backend, because its gcd and division are faster than quadratic.
namespace mp = boost::multiprecision;
using BigFraction = mp::number<mp::gmp_rational, mp::et_off>;
using Wide = __int128;

constexpr uint64_t kWordBits = 64;
static_assert(sizeof(long) == sizeof(int64_t) && GMP_NUMB_BITS == kWordBits, "an inline part is one long, or one limb");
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

uint64_t magnitude(int64_t x) { return x < 0 ? -static_cast<uint64_t>(x) : x; }

// Any Rational as GMP reads it. Nothing is copied or allocated.
class Big {
 public:
  explicit Big(const Rational& x) : fraction_(&view_) {
    if (!isSmall(x)) {
      fraction_ = Representation::unbox<BigBox>(x).fraction.backend().data();
      return;
    }
    top_ = magnitude(Representation::numerator(x));
    bottom_ = Representation::denominator(x);
    mpz_roinit_n(mpq_numref(&view_), &top_, Representation::numerator(x) < 0 ? -1 : 1);
    mpz_roinit_n(mpq_denref(&view_), &bottom_, 1);
  }
  Big(const Big&) = delete;
  Big& operator=(const Big&) = delete;

  mpq_srcptr gmp() const { return fraction_; }
  mpz_srcptr top() const { return mpq_numref(gmp()); }
  mpz_srcptr bottom() const { return mpq_denref(gmp()); }

 private:
  mp_limb_t top_ = 0;
  mp_limb_t bottom_ = 0;
  std::remove_pointer_t<mpq_ptr> view_{};
  mpq_srcptr fraction_;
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

// The same for a fraction.
template <class Function, class... Arguments>
Rational fractionFrom(Function function, Arguments... arguments) {
  BigFraction result;
  function(result.backend().data(), arguments...);
  return fromBig(std::move(result));
}

bool fitsInline(Wide part) { return part <= kLargest && part >= -kLargest; }

// Both fit inline, and the denominator is not zero.
Rational reduce(Wide numerator, Wide denominator) {
  const auto n = static_cast<int64_t>(denominator < 0 ? -numerator : numerator);
  const auto d = static_cast<int64_t>(denominator < 0 ? -denominator : denominator);
  if (d == 1 || n == 0) return n;
  // std::gcd takes a step for each bit of the longer, so one division first makes them equally long.
  const int64_t shorter = std::min(std::abs(n), d);
  const int64_t common = std::gcd(shorter, std::max(std::abs(n), d) % shorter);
  if (common == 1) return Rational(Representation::fraction(n, d));
  return Rational(Representation::fraction(n / common, d / common));
}

// numerator / denominator, which are only meant if both operands are small, or else what GMP's `function` gives.
template <class Function>
Rational arithmetic(const Rational& a, const Rational& b, Wide numerator, Wide denominator, Function function) {
  if (isSmall(a) && isSmall(b) && fitsInline(numerator) && fitsInline(denominator)) {
    return reduce(numerator, denominator);
  }
  return fractionFrom(function, Big(a).gmp(), Big(b).gmp());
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
  if (!isSmall(*this)) return Representation::unbox<BigBox>(*this).fraction.sign();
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
  if (mpz_popcount(x.bottom()) == 1) return estimate;
  return abs() < powerOfTwo(estimate) ? estimate - 1 : estimate;
}

std::string Rational::text() const {
  return isSmallInteger(*this) ? std::to_string(Representation::numerator(*this)) : BigFraction(Big(*this).gmp()).str();
}

Rational operator+(const Rational& a, const Rational& b) {
  return arithmetic(a, b, top(a) * bottom(b) + top(b) * bottom(a), bottom(a) * bottom(b), mpq_add);
}

Rational operator-(const Rational& a, const Rational& b) {
  return arithmetic(a, b, top(a) * bottom(b) - top(b) * bottom(a), bottom(a) * bottom(b), mpq_sub);
}

Rational operator*(const Rational& a, const Rational& b) {
  return arithmetic(a, b, top(a) * top(b), bottom(a) * bottom(b), mpq_mul);
}

Rational operator/(const Rational& a, const Rational& b) {
  return arithmetic(a, b, top(a) * bottom(b), bottom(a) * top(b), mpq_div);
}

std::strong_ordering operator<=>(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) return top(a) * bottom(b) <=> top(b) * bottom(a);
  return mpq_cmp(Big(a).gmp(), Big(b).gmp()) <=> 0;
}

bool operator==(const Rational& a, const Rational& b) {
  if (isSmall(a) != isSmall(b)) return false;
  return isSmall(a) ? top(a) == top(b) && bottom(a) == bottom(b) : mpq_equal(Big(a).gmp(), Big(b).gmp()) != 0;
}

Rational Rational::scaled(int64_t exponent) const {
  if (value_.isZero()) return 0;
  const uint64_t count = magnitude(exponent);
  if (count < 2 * kWordBits && isSmall(*this)) {
    // The twos come off one part as far as it has them, and the rest go to the other.
    Wide numerator = top(*this);
    Wide denominator = bottom(*this);
    Wide& shrinking = exponent < 0 ? numerator : denominator;
    Wide& growing = exponent < 0 ? denominator : numerator;
    const uint64_t cancelled = std::min<uint64_t>(count, std::countr_zero(static_cast<uint64_t>(shrinking)));
    shrinking >>= cancelled;
    growing <<= std::min(count - cancelled, kWordBits - 1);  // which no longer fits
    if (fitsInline(numerator) && fitsInline(denominator)) {
      return Rational(Representation::fraction(static_cast<int64_t>(numerator), static_cast<int64_t>(denominator)));
    }
  }
  return fractionFrom(exponent < 0 ? mpq_div_2exp : mpq_mul_2exp, Big(*this).gmp(), count);
}

Rational Rational::power(int64_t exponent) const {
  if (isSmallInteger(*this) && magnitude(exponent) < kWordBits && magnitude(exponent) * bits() < kWordBits) {
    int64_t product = 1;
    for (uint64_t i = 0; i < magnitude(exponent); ++i) product *= Representation::numerator(*this);
    return exponent < 0 ? reduce(1, product) : product;
  }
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

Rational Rational::roundAt(int64_t place) const {
  if (place <= 0 && isInteger()) return *this;
  const auto roundsUp = [](std::strong_ordering excessToHalf, bool odd) {
    return std::is_gt(excessToHalf) || (std::is_eq(excessToHalf) && odd);
  };
  if (isSmall(*this) && bitLength(place < 0 ? top(*this) : bottom(*this)) + magnitude(place) < 2 * kWordBits - 2) {
    const Wide numerator = top(*this) * sign() << std::max<int64_t>(-place, 0);
    const Wide denominator = bottom(*this) << std::max<int64_t>(place, 0);
    Wide count = numerator / denominator;
    if (roundsUp((numerator - count * denominator) * 2 <=> denominator, (count & 1) != 0)) ++count;
    if (fitsInline(count)) return Rational(static_cast<int64_t>(count) * sign()).scaled(place);
  }
  const Rational steps = scaled(-place);
  const Rational below = steps.floor();
  return (roundsUp((steps - below).scaled(1) <=> Rational(1), below.isOdd()) ? below + 1 : below).scaled(place);
}

Rational Rational::quotient(const Rational& divisor) const {
  if (divisor == -1) return -*this;
  if (isSmall(*this) && isSmall(divisor)) return Representation::numerator(*this) / Representation::numerator(divisor);
  return integerFrom(mpz_tdiv_q, Big(*this).top(), Big(divisor).top());
}

Rational operator%(const Rational& a, const Rational& b) {
  if (b == -1) return 0;
  if (isSmall(a) && isSmall(b)) return Representation::numerator(a) % Representation::numerator(b);
  return integerFrom(mpz_tdiv_r, Big(a).top(), Big(b).top());
}

Rational operator&(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) return Representation::numerator(a) & Representation::numerator(b);
  return integerFrom(mpz_and, Big(a).top(), Big(b).top());
}

Rational operator|(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) return Representation::numerator(a) | Representation::numerator(b);
  return integerFrom(mpz_ior, Big(a).top(), Big(b).top());
}

Rational operator^(const Rational& a, const Rational& b) {
  if (isSmall(a) && isSmall(b)) return Representation::numerator(a) ^ Representation::numerator(b);
  return integerFrom(mpz_xor, Big(a).top(), Big(b).top());
}

uint64_t Rational::lowBits() const {
  if (isSmall(*this)) return static_cast<uint64_t>(top(*this));
  const uint64_t low = mpz_get_ui(Big(*this).top());
  return sign() < 0 ? -low : low;
}

}  // namespace opc::constant

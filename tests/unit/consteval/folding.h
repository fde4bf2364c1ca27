// Short ways to fold and print, and MPFR as an oracle that shares no code with the folder's own use of it.
#pragma once

#include <mpfr.h>

#include <string>
#include <string_view>
#include <vector>

#include "consteval/fit.h"
#include "consteval/fold.h"
#include "consteval/print.h"

namespace opc::constant {

using Op = Operator;

inline const Target& amd64() { return *findTarget("amd64"); }

// A folded value or the first failure on the way to it.
struct Term : Result<Value> {
  using Result::Result;
  Term(const Result<Value>& result) : Result(result) {}  // NOLINT(google-explicit-constructor)
  Term(int number) : Result(Value::integer(number)) {}   // NOLINT(google-explicit-constructor)
};

inline Term fold(Op op, const std::vector<Term>& terms, Kind kind = Kind::UntypedFloat) {
  std::vector<Value> operands;
  for (const Term& term : terms) {
    if (!term) return term;
    operands.push_back(*term);
  }
  return apply(op, operands, kind, amd64());
}

inline Term operator+(const Term& a, const Term& b) { return fold(Op::Add, {a, b}); }
inline Term operator-(const Term& a, const Term& b) { return fold(Op::Sub, {a, b}); }
inline Term operator*(const Term& a, const Term& b) { return fold(Op::Mul, {a, b}); }
inline Term operator/(const Term& a, const Term& b) { return fold(Op::Div, {a, b}); }
inline Term operator-(const Term& a) { return fold(Op::Neg, {a}); }

// A literal, or a fraction of two, with an optional minus.
inline Term number(std::string_view text) {
  if (text.starts_with('-')) return -number(text.substr(1));
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return parseNumber(text);
  return number(text.substr(0, slash)) / number(text.substr(slash + 1));
}

inline Term as(Kind kind, const Term& term) {
  if (!term) return term;
  const Result<Fitted> fitted = fit(*term, kind, amd64());
  return fitted ? Term(fitted->value) : Term(fitted.failure());
}

// The exact value, or the failure's name.
inline std::string text(const Term& term) {
  constexpr const char* kNames[] = {"Overflow", "Truncated", "WrongClass",  "DivisionByZero", "NegativeShift",
                                    "Domain",   "Undecided", "NumberLimit", "StringLimit"};
  return term ? exactText(*term, Kind::UntypedFloat) : kNames[static_cast<int>(term.failure())];
}

// Those that MPFR can emulate. tests/test_small_kinds.py compares the small ones with ml_dtypes.
inline std::vector<Kind> floatKinds() {
  std::vector<Kind> kinds;
  for (const KindInfo& row : kindTable()) {
    if (is(row.kind, kFloat) && !is(row.kind, kUntyped | kSmall)) kinds.push_back(row.kind);
  }
  return kinds;
}

struct Mpfr {
  explicit Mpfr(mpfr_prec_t precision) { mpfr_init2(number, precision); }
  Mpfr(const Term& fraction, mpfr_prec_t precision) : Mpfr(precision) {
    mpq_t exact;
    mpq_init(exact);
    mpq_set_str(exact, text(fraction).c_str(), 10);
    mpfr_set_q(number, exact, MPFR_RNDN);
    mpq_clear(exact);
  }
  Mpfr(const Mpfr&) = delete;
  ~Mpfr() { mpfr_clear(number); }

  mpfr_t number;
};

// How MPFR emulates `kind` for a number of far higher precision: the result as `text` gives it.
inline std::string roundedByMpfr(const Mpfr& precise, Kind kind) {
  if (mpfr_nan_p(precise.number)) return "Domain";
  const FloatFormat& format = info(kind).format;
  Mpfr rounded(format.fractionBits + 1);
  const int direction = mpfr_set(rounded.number, precise.number, MPFR_RNDN);
  const mpfr_exp_t oldLeast = mpfr_get_emin();
  const mpfr_exp_t oldGreatest = mpfr_get_emax();
  mpfr_set_emin(format.minExponent() - format.fractionBits + 1);
  mpfr_set_emax(format.maxExponent() + 1);
  mpfr_subnormalize(rounded.number, mpfr_check_range(rounded.number, direction, MPFR_RNDN), MPFR_RNDN);
  mpfr_set_emin(oldLeast);
  mpfr_set_emax(oldGreatest);
  if (mpfr_inf_p(rounded.number)) return "Overflow";
  if (kind == Kind::Float8E4M3FN && mpfr_cmpabs_ui(rounded.number, 448) > 0) return "Overflow";

  mpq_t exact;
  mpq_init(exact);
  mpfr_get_q(exact, rounded.number);
  std::string digits(1000, '\0');
  mpq_get_str(digits.data(), 10, exact);
  mpq_clear(exact);
  return digits.substr(0, digits.find('\0'));
}

}  // namespace opc::constant

// A size is brought to a polynomial over atoms: names, and what cannot be multiplied out, such as calls and quotients.
#include "interop/compat/size_values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>

#include "types/operator.h"

namespace opc::interop {
namespace {

constexpr size_t kMostProducts = 64;
constexpr size_t kMostFactors = 64;
constexpr int64_t kLargest = int64_t{1} << 40;  // of a coefficient; so far below int64's end that sums are safe

// The expression has a form that is not understood, or is too large.
struct Undecided {};

// The coefficient of each product of atoms. The empty product is the constant, and no coefficient is zero.
using Product = std::vector<size_t>;
using Polynomial = std::map<Product, int64_t>;

void addTo(Polynomial& sum, const Product& product, int64_t a, int64_t b) {
  int64_t term = 0;
  if (__builtin_mul_overflow(a, b, &term) || term > kLargest || term < -kLargest) throw Undecided{};
  const int64_t total = sum[product] += term;
  if (total == 0) sum.erase(product);
  if (std::abs(total) > kLargest || sum.size() > kMostProducts || product.size() > kMostFactors) throw Undecided{};
}

Polynomial plus(Polynomial a, const Polynomial& b, int64_t times = 1) {
  for (const auto& [product, coefficient] : b) addTo(a, product, coefficient, times);
  return a;
}

Polynomial number(int64_t value) { return plus({}, {{{}, 1}}, value); }

Polynomial times(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const auto& [left, p] : a) {
    for (const auto& [right, q] : b) {
      Product product;
      std::ranges::merge(left, right, std::back_inserter(product));
      addTo(result, product, p, q);
    }
  }
  return result;
}

std::optional<int64_t> constantOf(const Polynomial& x) {
  if (x.empty()) return 0;
  return x.size() == 1 && x.begin()->first.empty() ? std::optional(x.begin()->second) : std::nullopt;
}

struct Value {
  Polynomial polynomial;
  bool integer = true;  // surely; otherwise it may be a float, or wrap in fewer bits
  bool varies = false;  // a func computes with a constant in another type than with a size
};

// Both expressions of a comparison share one, so that equal atoms have one number.
class Atoms {
 public:
  Polynomial named(const std::string& key, bool natural) {
    const auto [entry, isNew] = numbers_.emplace(key, natural_.size());
    if (isNew) natural_.push_back(natural);
    return {{{entry->second}, 1}};
  }

  // Whether it is evidently never negative.
  bool isNatural(const Polynomial& x) const {
    return std::ranges::all_of(x, [&](const auto& term) {
      return term.second > 0 && std::ranges::all_of(term.first, [&](size_t atom) { return natural_[atom]; });
    });
  }

 private:
  std::map<std::string, size_t> numbers_;
  std::vector<bool> natural_;
};

class Reader {
 public:
  Reader(const Words& words, const Meaning& meaning, Atoms& atoms) : words_(words), meaning_(meaning), atoms_(atoms) {}

  // The value, and the parts that may fail even if they cancel: `D + 0 / k` is not `D`.
  std::pair<Polynomial, std::set<std::string>> read() {
    Value whole = binary(1);
    if (at_ != words_.size()) throw Undecided{};
    return {std::move(whole.polynomial), std::move(risks_)};
  }

 private:
  bool take(std::string_view word) {
    if (at_ == words_.size() || words_[at_] != word) return false;
    ++at_;
    return true;
  }

  const std::string& next() {
    if (at_ == words_.size()) throw Undecided{};
    return words_[at_++];
  }

  Value binary(int precedence) {
    Value left = unary();
    while (at_ < words_.size()) {
      const auto op = std::ranges::find_if(operatorTable(), [&](const OperatorInfo& row) {
        return row.notation == Notation::Infix && row.spelling == words_[at_];
      });
      if (op == operatorTable().end() || op->precedence < precedence) break;
      ++at_;
      left = combined(*op, left, binary(op->precedence + 1));
    }
    return left;
  }

  Value unary() {
    if (take("+")) return unary();
    if (take("-")) return combined(info(Operator::Sub), {}, unary());
    const std::string& word = next();
    Value x = word == "(" ? binary(1) : word == "[" ? opaque(bracketed(), {}) : leaf(word);
    if (word == "(" && !take(")")) throw Undecided{};
    while (take("[")) x = opaque(bracketed(), {x});
    return x;
  }

  // The words up to the bracket that closes the last one.
  std::string bracketed() {
    std::string text = "[";
    for (int depth = 1; depth > 0;) {
      const std::string& word = next();
      depth += word == "[" ? 1 : word == "]" ? -1 : 0;
      text += " " + word;
    }
    return text;
  }

  Value leaf(const std::string& word) {
    int64_t literal = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), literal);
    if (error == std::errc{} && *end == '\0' && (word == "0" || word[0] != '0')) return {number(literal)};
    if (end == word.data() && !isName(word) && word[0] != '?') throw Undecided{};
    if (take("(")) return call(word);
    const Named named = meaning_(word);
    return {atoms_.named(word, named == Named::Size), named > Named::Input || (named == Named::Input && calls_ == 0),
            named != Named::Other};
  }

  Value call(const std::string& function) {
    std::vector<Value> arguments;
    ++calls_;
    while (!take(")")) {
      if (!arguments.empty() && !take(",")) throw Undecided{};
      arguments.push_back(binary(1));
    }
    --calls_;
    return opaque(function, arguments);
  }

  Value opaque(std::string_view operation, const std::vector<Value>& operands) {
    std::string key = fmt::format("{}(", operation);
    for (const Value& x : operands) key += fmt::format("{} {} {},", x.polynomial, x.integer, x.varies);
    risks_.insert(key);
    return {atoms_.named(key, false), false, std::ranges::any_of(operands, &Value::varies)};
  }

  Value combined(const OperatorInfo& op, const Value& a, const Value& b) {
    using enum Operator;
    // A size is an integer, so outside calls all is an int64 or an exact constant, and only a constant is a fraction.
    const bool varies = a.varies || b.varies;
    const bool isSurelyInteger =
        (a.integer && b.integer) || (calls_ == 0 && ((a.integer && a.varies) || (b.integer && b.varies)));
    const auto result = [&](Polynomial x) { return Value{std::move(x), isSurelyInteger, varies}; };
    const Polynomial& x = a.polynomial;
    const Polynomial& y = b.polynomial;
    if (isSurelyInteger || calls_ == 0) {
      if (op.op == Add || op.op == Sub) return result(plus(x, y, op.op == Add ? 1 : -1));
      if (op.op == Mul) return result(times(x, y));
    }
    if (isSurelyInteger) {
      if (op.op == Div) return result(quotient(x, y));
      if (op.op == Rem) return result(plus(x, times(quotient(x, y), y), -1));
      const int64_t count = constantOf(y).value_or(-1);
      const bool isShort = count >= 0 && count < 32 && a.integer;
      if (op.op == Shl && isShort) return result(times(x, number(int64_t{1} << count)));
      // A shift rounds down, but a division toward zero.
      if (op.op == Shr && isShort && atoms_.isNatural(x)) return result(quotient(x, number(int64_t{1} << count)));
    }
    return opaque(op.spelling, {a, b});
  }

  // Truncated toward zero.
  Polynomial quotient(const Polynomial& x, const Polynomial& y) {
    int64_t divisor = constantOf(y).value_or(0);
    if (divisor == 0) {
      risks_.insert(fmt::format("/ {}", y));
      return atoms_.named(fmt::format("{} / {}", x, y), atoms_.isNatural(x) && atoms_.isNatural(y));
    }
    if (const std::optional<int64_t> dividend = constantOf(x)) return number(*dividend / divisor);
    if (divisor < 0) return plus({}, quotient(x, number(-divisor)), -1);
    // (2 * D + 1) / 2 is D, but (2 * k + 1) / 2 is k + 1 for a negative k.
    const bool natural = atoms_.isNatural(x);
    const bool exact = std::ranges::all_of(x, [&](const auto& term) { return term.second % divisor == 0; });
    Polynomial whole;
    Polynomial rest;
    int64_t common = divisor;
    for (const auto& [product, coefficient] : x) {
      const int64_t taken = natural || exact ? coefficient / divisor : 0;
      addTo(whole, product, taken, 1);
      addTo(rest, product, coefficient - (taken * divisor), 1);
      common = std::gcd(common, coefficient);
    }
    if (constantOf(rest)) return whole;  // what is left is below the divisor
    for (auto& [product, coefficient] : rest) coefficient /= common;
    divisor /= common;
    return plus(whole, atoms_.named(fmt::format("{} / {}", rest, divisor), natural));
  }

  const Words& words_;
  const Meaning& meaning_;
  Atoms& atoms_;
  size_t at_ = 0;
  int calls_ = 0;  // that the reader is inside
  std::set<std::string> risks_;
};

}  // namespace

bool sameSize(const Words& a, const Words& b, const Meaning& meaning) {
  if (a == b) return true;
  try {
    Atoms atoms;
    const auto first = Reader(a, meaning, atoms).read();
    return first == Reader(b, meaning, atoms).read();
  } catch (const Undecided&) {
    return false;
  }
}

}  // namespace opc::interop

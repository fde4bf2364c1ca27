// Arithmetic on sizes that may be unknown, or symbols of the host's.
#ifndef OPC_RUNTIME_CALL_ARITHMETIC_H
#define OPC_RUNTIME_CALL_ARITHMETIC_H

#include "runtime/call/text.h"
#include "runtime/size_program.h"

namespace opc::rt {

using Term = opc_term;

inline constexpr Term kUnknown = {OPC_TERM_UNKNOWN, -1};
inline Term known(int64_t number) { return {OPC_TERM_NUMBER, number}; }
inline bool isKnown(Term term) { return term.form == OPC_TERM_NUMBER; }
inline bool isUnknown(Term term) { return term.form == OPC_TERM_UNKNOWN; }
inline bool equals(Term term, int64_t number) { return isKnown(term) && term.number == number; }

// A shape has -1 for an unknown size, and less for a symbol.
inline Term termOf(int64_t size) {
  return size >= 0 ? known(size) : size == -1 ? kUnknown : Term{OPC_TERM_SYMBOL, size};
}
inline int64_t sizeOf(Term term) { return isUnknown(term) || (isKnown(term) && term.number < 0) ? -1 : term.number; }

inline Term askHost(const Invocation& call, const char* operation, Term a, Term b = known(0)) {
  Term terms[] = {a, b};
  if (!call.symbols->apply(call.symbols->user, operation, terms))
    fail(call, OPC_INVALID_ARGUMENT, "the host could not apply `%s` to its symbols", operation);
  return terms[0];
}

// For what cannot stay a symbol, such as a rank or an axis.
inline Term concrete(const Invocation& call, Term term) {
  return term.form == OPC_TERM_SYMBOL ? askHost(call, "value", term) : term;
}

// False if both are numbers, and differ. Otherwise `size` becomes the one that says more.
inline bool unite(const Invocation& call, Term& size, Term other) {
  if (isKnown(size) && isKnown(other)) return size.number == other.number;
  if (!isUnknown(size) && !isUnknown(other) && size.number != other.number) askHost(call, "assume", size, other);
  if (isUnknown(size)) size = other;
  return true;
}

// Of a form from Add to Less.
inline const char* spellingOf(SizeForm form) {
  constexpr const char* kSpellings[] = {"+", "-", "*", "/", "%", "min", "max", "<<", ">>", "pow", "==", "<"};
  return kSpellings[static_cast<int>(form) - static_cast<int>(SizeForm::Add)];
}

inline bool powerOverflows(int64_t base, int64_t exponent, int64_t& result) {
  for (result = 1; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0 && __builtin_mul_overflow(result, base, &result)) return true;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
  }
  return false;
}

inline bool overflows(SizeForm form, int64_t a, int64_t b, int64_t& result) {
  const int count = b < 0 || b > 63 ? 63 : static_cast<int>(b);
  switch (form) {
    case SizeForm::Add:
      return __builtin_add_overflow(a, b, &result);
    case SizeForm::Sub:
      return __builtin_sub_overflow(a, b, &result);
    case SizeForm::Mul:
      return __builtin_mul_overflow(a, b, &result);
    case SizeForm::Pow:
      return powerOverflows(a, b, result);
    case SizeForm::Div:
      if (b == -1) return __builtin_sub_overflow(0, a, &result);
      result = b == 0 ? 0 : a / b;
      return false;
    case SizeForm::Shl:
      result = static_cast<int64_t>(static_cast<uint64_t>(a) << count);
      return result >> count != a || (count != b && a != 0);
    case SizeForm::Shr:
      result = a >> count;
      return false;
    case SizeForm::Rem:
      result = b == 0 || b == -1 ? 0 : a % b;
      return false;
    case SizeForm::Min:
    case SizeForm::Max:
      result = (a < b) == (form == SizeForm::Min) ? a : b;
      return false;
    default:
      result = (form == SizeForm::Equal ? a == b : a < b) ? 1 : 0;
      return false;
  }
}

// False if it overflows.
inline bool apply(const Invocation& call, SizeForm form, Term a, Term b, Term& result) {
  result = known(0);
  if (isKnown(a) && isKnown(b)) return !overflows(form, a.number, b.number, result.number);
  if (form == SizeForm::Mul && (equals(a, 0) || equals(b, 0))) return true;
  result = isUnknown(a) || isUnknown(b) ? kUnknown : askHost(call, spellingOf(form), a, b);
  return true;
}

// A list of sizes, or of other words.
struct Terms {
  int64_t length = -1;    // -1 is unknown
  Term* items = nullptr;  // null if none is known
  Terms* runs = nullptr;  // of `each S...`: that of each tensor, whose product is its item

  Term operator[](int64_t i) const { return items != nullptr && i >= 0 && i < length ? items[i] : kUnknown; }
};

inline Terms unknownTerms(Invocation& call, int64_t length) {
  const Terms terms = {length, call.arena.take<Term>(static_cast<size_t>(length))};
  for (int64_t i = 0; i < length; ++i) terms.items[i] = kUnknown;
  return terms;
}

[[gnu::cold]] inline Text wordText(Term term, Word word) {
  if (!isKnown(term)) return Text().add("?");
  if (word == Word::Bool) return Text().add("%s", term.number != 0 ? "true" : "false");
  if (word == Word::Signed) return Text().add("%" PRId64, term.number);
  if (word == Word::Unsigned) return Text().add("%" PRIu64, static_cast<uint64_t>(term.number));
  return numberText(word == Word::Float32 ? fromWord<float>(term.number) : fromWord<double>(term.number));
}

[[gnu::cold]] inline Text termsText(const Terms& terms, Word word = Word::Signed) {
  constexpr int64_t kMostShown = 16;
  if (terms.length < 0) return Text().add("?");
  Text text;
  text.add("[");
  for (int64_t i = 0; i < terms.length && i <= kMostShown; ++i)
    text.add("%s%s", i > 0 ? ", " : "", i < kMostShown ? wordText(terms[i], word).text : "...");
  return text.add("]");
}

}  // namespace opc::rt

#endif

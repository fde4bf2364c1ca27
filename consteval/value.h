// Exact constant values. A value has no type: 2 and 2.0 are one value, and the checker keeps the kind beside it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace opc::constant {

enum class Failure : uint8_t {
  Overflow,        // beyond the kind's range
  Truncated,       // a fraction where an integer is needed, or an imaginary part where a real number is
  WrongClass,      // a boolean, a string and a number do not convert to each other
  DivisionByZero,  //
  NegativeShift,   //
  Domain,          // log(0), sqrt(-1)
  Undecided,       // an enclosure cannot settle the question
  NumberLimit,     // Limits::kNumberBits
  StringLimit,     // Limits::kStringBytes
};

template <class T>
class Result {
 public:
  Result(T value) : state_(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Result(Failure failure) : state_(failure) {}   // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return state_.index() == 0; }
  const T& operator*() const { return std::get<0>(state_); }
  const T* operator->() const { return &**this; }
  Failure failure() const { return std::get<1>(state_); }

 private:
  std::variant<T, Failure> state_;
};

// Immutable and cheap to copy. Small fractions are held inline. Copies of an enclosure share what has been computed of
// it, so they stay on one thread.
class Value {
 public:
  enum class Form : uint8_t {
    Boolean,
    String,
    Rational,   // integers too
    Enclosure,  // a real number known to any wanted precision, but not exactly
    Complex,    // its imaginary part is not known to be zero
    Array,      // see array.h
  };

  Value() = default;  // zero
  static Value boolean(bool truth);
  static Value integer(int64_t number);
  static Value unsignedInteger(uint64_t number);
  static Value string(std::string bytes);

  Form form() const { return form_; }
  bool isInteger() const;
  // Exactly zero; an enclosure never is.
  bool isZero() const { return form_ == Form::Rational && !boxed_ && numerator_ == 0; }

  bool asBool() const { return numerator_ != 0; }
  std::string asString() const;
  size_t stringSize() const;
  std::optional<int64_t> asInt64() const;

 private:
  friend struct Representation;
  struct Boxed;

  Form form_ = Form::Rational;
  int64_t numerator_ = 0;
  int64_t denominator_ = 1;
  std::shared_ptr<const Boxed> boxed_;
};

}  // namespace opc::constant

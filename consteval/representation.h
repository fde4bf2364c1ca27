// The inside of a Value, for this layer alone.
#pragma once

#include <memory>
#include <utility>

#include "consteval/value.h"

namespace opc::constant {

// What a Value points to. Its form tells which type derived from this one it is.
struct Value::Boxed {};

struct Representation {
  using Boxed = Value::Boxed;

  // The fraction is reduced, and its denominator positive.
  static Value fraction(int64_t numerator, int64_t denominator) {
    Value value;
    value.numerator_ = numerator;
    value.denominator_ = denominator;
    return value;
  }
  static int64_t numerator(const Value& value) { return value.numerator_; }
  static int64_t denominator(const Value& value) { return value.denominator_; }

  template <class Box, class... Arguments>
  static Value box(Value::Form form, Arguments&&... arguments) {
    Value value;
    value.form_ = form;
    value.boxed_ = std::make_shared<Box>(std::forward<Arguments>(arguments)...);
    return value;
  }
  template <class Box>
  static const Box& unbox(const Value& value) {
    return static_cast<const Box&>(*value.boxed_);
  }
  static bool isBoxed(const Value& value) { return value.boxed_ != nullptr; }
  // Whether it is an integer that is held inline.
  static bool isWord(const Value& value) {
    return value.form_ == Value::Form::Rational && !isBoxed(value) && value.denominator_ == 1;
  }
  static std::shared_ptr<const Boxed> takeBox(Value& value) { return std::move(value.boxed_); }
};

// A box that holds two values. A chain of any length is destroyed without recursion.
struct Pair : Representation::Boxed {
  Pair(Value first, Value second) : left(std::move(first)), right(std::move(second)) {}
  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;
  ~Pair();

  Value left;
  Value right;
};

// Of any number.
Value realPart(const Value& number);
Value imaginaryPart(const Value& number);
Value makeComplex(const Value& real, const Value& imaginary);

}  // namespace opc::constant

#include "consteval/value.h"

#include <vector>

#include "consteval/rational.h"
#include "consteval/representation.h"
#include "consteval/rope.h"

namespace opc::constant {

Pair::~Pair() {
  // The outermost destructor frees, one at a time, what the inner ones hand to it.
  using Boxes = std::vector<std::shared_ptr<const Representation::Boxed>>;
  thread_local Boxes* outermost = nullptr;
  Boxes own;
  Boxes& pending = outermost ? *outermost : own;
  for (Value* part : {&left, &right}) {
    if (auto box = Representation::takeBox(*part); box.use_count() == 1) pending.push_back(std::move(box));
  }
  if (outermost) return;
  outermost = &own;
  while (!own.empty()) {
    auto box = std::move(own.back());
    own.pop_back();
    box.reset();
  }
  outermost = nullptr;
}

Value realPart(const Value& number) {
  return number.form() == Value::Form::Complex ? Representation::unbox<Pair>(number).left : number;
}

Value imaginaryPart(const Value& number) {
  return number.form() == Value::Form::Complex ? Representation::unbox<Pair>(number).right : Value();
}

Value makeComplex(const Value& real, const Value& imaginary) {
  return imaginary.isZero() ? real : Representation::box<Pair>(Value::Form::Complex, real, imaginary);
}

Value Value::boolean(bool truth) {
  Value value = integer(truth ? 1 : 0);
  value.form_ = Form::Boolean;
  return value;
}

Value Value::integer(int64_t number) { return Representation::fraction(number, 1); }

Value Value::unsignedInteger(uint64_t number) { return Rational::fromUnsigned(number); }

Value Value::string(std::string bytes) { return rope::make(std::move(bytes)); }

bool Value::isInteger() const {
  return form_ == Form::Rational && (boxed_ ? Rational(*this).isInteger() : denominator_ == 1);
}

std::string Value::asString() const { return rope::prefix(*this, stringSize()); }

size_t Value::stringSize() const { return rope::size(*this); }

std::optional<int64_t> Value::asInt64() const {
  if (form_ != Form::Rational || boxed_ || denominator_ != 1) return std::nullopt;
  return numerator_;
}

}  // namespace opc::constant

#include "consteval/array.h"

#include "consteval/representation.h"

namespace opc::constant {
namespace {

struct BoxedArray : Representation::Boxed {
  explicit BoxedArray(Array contents) : array(std::move(contents)) {}

  Array array;
};

}  // namespace

const Value& Array::at(std::span<const int64_t> place) const {
  place = place.last(shape.size());
  int64_t offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) offset = offset * shape[d].count + (shape[d].stretches ? 0 : place[d]);
  return elements.at(offset);
}

Value makeArray(Array array) { return Representation::box<BoxedArray>(Value::Form::Array, std::move(array)); }

const Array* asArray(const Value& value) {
  return value.form() == Value::Form::Array ? &Representation::unbox<BoxedArray>(value).array : nullptr;
}

bool nextPlace(std::span<int64_t> place, std::span<const Array::Size> shape) {
  for (size_t d = place.size(); d-- > 0; place[d] = 0) {
    if (++place[d] < shape[d].count) return true;
  }
  return false;
}

}  // namespace opc::constant

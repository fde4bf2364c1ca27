// Checks the attributes that a caller gives, and fills in the rest.
#ifndef OPC_RUNTIME_CALL_ATTRIBUTES_H
#define OPC_RUNTIME_CALL_ATTRIBUTES_H

#include "runtime/call/text.h"

namespace opc::rt {

[[gnu::cold]] inline Text elementText(const Invocation& call, opc_class of, const opc_value& value, size_t i) {
  Text text;
  switch (of) {
    case OPC_CLASS_BOOL:
      return text.add("%s", element<bool>(value, i) ? "true" : "false");
    case OPC_CLASS_SIGNED:
      return text.add("%" PRId64, element<int64_t>(value, i));
    case OPC_CLASS_UNSIGNED:
      return text.add("%" PRIu64, element<uint64_t>(value, i));
    case OPC_CLASS_FLOAT:
      return numberText(element<double>(value, i));
    case OPC_CLASS_COMPLEX: {
      const auto number = element<opc_complex>(value, i);
      return text.add("complex(%s, %s)", numberText(number.real).text, numberText(number.imag).text);
    }
    case OPC_CLASS_STRING: {
      const auto string = element<opc_string>(value, i);
      return text.add("\"%.*s\"", string.size < 100 ? static_cast<int>(string.size) : 100,
                      string.size > 0 ? string.data : "");
    }
    default:
      return typeText(call, element<opc_type>(value, i));
  }
}

[[gnu::cold]] inline Text allowedText(const Invocation& call, const opc_attribute& attribute) {
  Text text;
  const size_t count = attribute.allowed.count;
  for (size_t i = 0; i < count; ++i) {
    const char* separator = i + 1 < count ? ", " : " or ";
    text.add("%s%s", i > 0 ? separator : "", elementText(call, attribute.of, attribute.allowed, i).text);
  }
  return text;
}

// "axis is 7, but must ..."
[[noreturn, gnu::cold]] inline void failElement(const Invocation& call, const opc_attribute& attribute,
                                                const opc_value& value, size_t i, const char* must, const char* what) {
  Text name;
  name.add("%s", attribute.name);
  if (isList(attribute)) name.add("[%zu]", i);
  fail(call, attribute.of == OPC_CLASS_TYPE ? OPC_WRONG_TYPE : OPC_INVALID_ARGUMENT, "%s is %s, but must %s %s",
       name.text, elementText(call, attribute.of, value, i).text, must, what);
}

// "int8, from -128 to 127"
[[gnu::cold]] inline Text integerRangeText(const opc_type_info& type, opc_class of) {
  const uint64_t most = UINT64_MAX >> (64 - type.dtype.bits) >> (of == OPC_CLASS_SIGNED ? 1 : 0);
  const int64_t least = of == OPC_CLASS_SIGNED ? -static_cast<int64_t>(most) - 1 : 0;
  return Text().add("%s, from %" PRId64 " to %" PRIu64, type.name, least, most);
}

// The tables have no limits, so this closes in on the greatest number that rounds to a finite one.
[[gnu::cold]] inline Text floatRangeText(const opc_type_info& type, double (*round)(double)) {
  double within = 1;
  while (__builtin_isfinite(2 * within) && __builtin_isfinite(round(2 * within))) within *= 2;
  double beyond = 2 * within;
  for (int step = 0; step < 64; ++step) {
    const double middle = within + (beyond - within) / 2;
    (__builtin_isfinite(round(middle)) ? within : beyond) = middle;
  }
  const double most = round(within);
  return Text().add("%s, from %s to %s", type.name, numberText(__builtin_isfinite(round(-most)) ? -most : 0).text,
                    numberText(most).text);
}

inline bool sameElement(opc_class of, const opc_value& a, size_t i, const opc_value& b, size_t j) {
  switch (of) {
    case OPC_CLASS_BOOL:
      return element<bool>(a, i) == element<bool>(b, j);
    case OPC_CLASS_SIGNED:
    case OPC_CLASS_UNSIGNED:
      return element<int64_t>(a, i) == element<int64_t>(b, j);
    case OPC_CLASS_FLOAT: {
      const double x = element<double>(a, i);
      const double y = element<double>(b, j);
      return x == y || (__builtin_isnan(x) && __builtin_isnan(y));
    }
    case OPC_CLASS_COMPLEX:
      return element<opc_complex>(a, i).real == element<opc_complex>(b, j).real &&
             element<opc_complex>(a, i).imag == element<opc_complex>(b, j).imag;
    case OPC_CLASS_STRING: {
      const auto x = element<opc_string>(a, i);
      const auto y = element<opc_string>(b, j);
      return x.size == y.size && (x.size == 0 || std::memcmp(x.data, y.data, x.size) == 0);
    }
    default:
      return element<opc_type>(a, i) == element<opc_type>(b, j);
  }
}

inline bool fitsInteger(opc_class of, int64_t number, int bits) {
  if (bits == 64) return true;
  return of == OPC_CLASS_UNSIGNED ? number >> bits == 0 : number >> (bits - 1) == number >> 63;
}

inline bool meetsMinimum(opc_class of, const opc_value& value, const opc_value& minimum) {
  if (of == OPC_CLASS_FLOAT) return element<double>(value) >= element<double>(minimum);
  if (of == OPC_CLASS_UNSIGNED) return element<uint64_t>(value) >= element<uint64_t>(minimum);
  return element<int64_t>(value) >= element<int64_t>(minimum);
}

inline void roundFloats(Invocation& call, const opc_attribute& attribute, opc_value& value) {
  const size_t parts = attribute.of == OPC_CLASS_COMPLEX ? 2 : 1;
  auto* rounded = call.arena.take<double>(value.count * parts);
  const auto round = call.kernels().rules[attribute.type].round;
  for (size_t i = 0; i < value.count * parts; ++i) {
    const double number = element<double>(value, i);
    rounded[i] = round(number);
    if (__builtin_isfinite(number) && !__builtin_isfinite(rounded[i])) {
      failElement(call, attribute, value, i / parts, "fit", floatRangeText(call.info(attribute.type), round).text);
    }
  }
  value.items = rounded;
}

inline bool isWellFormed(opc_class of, const opc_value& value, size_t i) {
  if (of == OPC_CLASS_STRING) {
    return element<opc_string>(value, i).data != nullptr || element<opc_string>(value, i).size == 0;
  }
  if (of != OPC_CLASS_SHAPE) return true;
  const auto shape = element<opc_shape>(value, i);
  if (shape.ndim < -1 || (shape.ndim > 0 && shape.sizes == nullptr)) return false;
  for (int32_t d = 0; d < shape.ndim; ++d) {
    if (shape.sizes[d] < -1) return false;
  }
  return true;
}

// In the attribute's set, or the size of the set if it is not there.
inline size_t positionOf(const opc_attribute& attribute, const opc_value& value, size_t i) {
  size_t position = 0;
  while (position < attribute.allowed.count && !sameElement(attribute.of, value, i, attribute.allowed, position)) {
    ++position;
  }
  return position;
}

inline void checkElement(const Invocation& call, const opc_attribute& attribute, const opc_value& value, size_t i) {
  const opc_class of = attribute.of;
  if (!isWellFormed(of, value, i)) {
    fail(call, OPC_INVALID_ARGUMENT, "%s has a null pointer, or a rank or size below -1", attribute.name);
  }
  if ((of == OPC_CLASS_SIGNED || of == OPC_CLASS_UNSIGNED) &&
      !fitsInteger(of, element<int64_t>(value, i), call.info(attribute.type).dtype.bits)) {
    failElement(call, attribute, value, i, "fit", integerRangeText(call.info(attribute.type), of).text);
  }
  if (attribute.allowed.given && positionOf(attribute, value, i) == attribute.allowed.count) {
    failElement(call, attribute, value, i, "be", allowedText(call, attribute).text);
  }
}

inline void checkAttribute(Invocation& call, const opc_attribute& attribute, opc_value& value) {
  if (!isList(attribute) && value.count != 1) {
    fail(call, OPC_INVALID_ARGUMENT, "%s takes one value, but has %zu", attribute.name, value.count);
  }
  if (value.count > 0 && value.items == nullptr) fail(call, OPC_INVALID_ARGUMENT, "%s is null", attribute.name);
  if (attribute.of == OPC_CLASS_FLOAT || attribute.of == OPC_CLASS_COMPLEX) roundFloats(call, attribute, value);
  for (size_t i = 0; i < value.count; ++i) checkElement(call, attribute, value, i);
  if (!attribute.minimum.given) return;
  if (isList(attribute)) {
    const int64_t least = element<int64_t>(attribute.minimum);
    if (static_cast<int64_t>(value.count) >= least) return;
    fail(call, OPC_INVALID_ARGUMENT, "%s has length %zu, but needs at least %" PRId64, attribute.name, value.count,
         least);
  }
  if (!meetsMinimum(attribute.of, value, attribute.minimum)) {
    failElement(call, attribute, value, 0, "be at least", elementText(call, attribute.of, attribute.minimum, 0).text);
  }
}

inline void takeAttributes(Invocation& call, const opc_value* given) {
  const opc_op& op = *call.op;
  call.attributes = call.arena.take<opc_value>(op.attribute_count);
  call.scalars = call.arena.take<Scalar>(op.attribute_count);
  for (size_t i = 0; i < op.attribute_count; ++i) {
    // Field by field: the caller has just written them so, and a wider load would wait for those stores.
    opc_value& value = call.attributes[i];
    value.given = given != nullptr && given[i].given;
    value.items = value.given ? given[i].items : nullptr;
    value.count = value.given ? given[i].count : 0;
    if (value.given) checkAttribute(call, op.attributes[i], value);
  }
}

inline const void* itemsForKernel(Invocation& call, opc_class of, const opc_value& list) {
  if (of != OPC_CLASS_BOOL) return list.items;
  auto* numbers = call.arena.take<int64_t>(list.count);
  for (size_t i = 0; i < list.count; ++i) numbers[i] = element<bool>(list, i) ? 1 : 0;
  return numbers;
}

inline Scalar scalarOf(Invocation& call, const opc_attribute& attribute, const opc_value& value) {
  const opc_class of = attribute.of;
  Scalar scalar{};
  if (isList(attribute)) {
    scalar.list = {static_cast<int64_t>(value.count), itemsForKernel(call, of, value)};
  } else if (of == OPC_CLASS_STRING) {
    scalar.integer = static_cast<int64_t>(positionOf(attribute, value, 0));
  } else if (of == OPC_CLASS_TYPE) {
    scalar.integer = element<opc_type>(value);
  } else if (of == OPC_CLASS_BOOL) {
    scalar.integer = element<bool>(value) ? 1 : 0;
  } else if (of == OPC_CLASS_SIGNED || of == OPC_CLASS_UNSIGNED) {
    scalar.integer = element<int64_t>(value);
  } else if (of == OPC_CLASS_FLOAT || of == OPC_CLASS_COMPLEX) {
    scalar.real[0] = element<double>(value);
    scalar.real[1] = of == OPC_CLASS_COMPLEX ? element<double>(value, 1) : 0;
  }
  return scalar;
}

// Once the inputs have determined what they can.
inline void applyDefaults(Invocation& call) {
  for (size_t i = 0; i < call.op->attribute_count; ++i) {
    const opc_attribute& attribute = call.op->attributes[i];
    opc_value& value = call.attributes[i];
    if (!value.given) value = attribute.default_value;
    if (!value.given) fail(call, OPC_INVALID_ARGUMENT, "%s has no default, and is not given", attribute.name);
    call.scalars[i] = scalarOf(call, attribute, value);
  }
}

}  // namespace opc::rt

#endif

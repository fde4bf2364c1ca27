// Infers types and lengths from the inputs, checks them, and picks the kernel.
#ifndef OPC_RUNTIME_CALL_TYPES_H
#define OPC_RUNTIME_CALL_TYPES_H

#include "runtime/call/attributes.h"

namespace opc::rt {

[[gnu::cold]] inline Text dtypeText(const Invocation& call, DLDataType dtype) {
  const char* name = nullptr;
  for (size_t i = 0; i < call.op->library->type_count; ++i) {
    const opc_type_info& info = call.op->library->types[i];
    if (info.name == nullptr || !sameDtype(info.dtype, dtype)) continue;
    // Of an integer and its quantized type, the integer has the shorter name.
    if (name == nullptr || std::strlen(info.name) < std::strlen(name)) name = info.name;
  }
  if (name != nullptr) return Text().add("%s", name);
  return Text().add("(DLPack code %d, %d bits, %d lanes)", dtype.code, dtype.bits, dtype.lanes);
}

[[noreturn, gnu::cold]] inline void failType(const Invocation& call, const Tensor& tensor, const char* wanted) {
  fail(call, OPC_WRONG_TYPE, "%s has type %s, but must be %s", nameOf(tensor).text,
       dtypeText(call, tensor.given->dtype).text, wanted);
}

inline bool holdsType(const Invocation& call, const Tensor& tensor, opc_type type) {
  const DLDataType given = tensor.given->dtype;
  return sameDtype(call.info(type).dtype, given) ||
         (call.kernels().rules[type].small && sameDtype({kDLOpaqueHandle, 8, 1}, given));
}

inline opc_type inferType(const Invocation& call, const opc_attribute& attribute, const Tensor& tensor) {
  for (size_t i = 0; i < attribute.allowed.count; ++i) {
    const opc_type type = element<opc_type>(attribute.allowed, i);
    if (holdsType(call, tensor, type)) return type;
  }
  failType(call, tensor, allowedText(call, attribute).text);
}

inline void inferLength(Invocation& call, const opc_argument& argument, size_t count) {
  const opc_attribute& attribute = call.op->attributes[argument.length_attribute];
  const auto length = static_cast<int64_t>(count);
  if (attribute.minimum.given && length < element<int64_t>(attribute.minimum)) {
    fail(call, OPC_INVALID_ARGUMENT, "%s is a list of %zu, but %s must be at least %" PRId64, argument.name, count,
         attribute.name, element<int64_t>(attribute.minimum));
  }
  opc_value& value = call.attributes[argument.length_attribute];
  value = {&(*call.arena.take<int64_t>(1) = length), 1, true};
  checkAttribute(call, attribute, value);
}

inline void inferAttributes(Invocation& call) {
  for (size_t i = 0; i < call.op->input_count; ++i) {
    const opc_argument& argument = call.op->inputs[i];
    const size_t count = call.countOf(i);
    if (count == 0 && has(argument, OPC_ARGUMENT_OPTIONAL)) continue;
    if (argument.length_attribute >= 0 && !call.attributes[argument.length_attribute].given) {
      inferLength(call, argument, count);
    }
    if (argument.type_attribute < 0 || call.attributes[argument.type_attribute].given) continue;
    const opc_attribute& attribute = call.op->attributes[argument.type_attribute];
    if (has(argument, OPC_ARGUMENT_WIDENED) || (count == 0 && !isList(attribute))) continue;
    const size_t typeCount = isList(attribute) ? count : 1;
    auto* types = call.arena.take<opc_type>(typeCount);
    for (size_t item = 0; item < typeCount; ++item) types[item] = inferType(call, attribute, call.tensor(i, item));
    opc_value& value = call.attributes[argument.type_attribute];
    value = {types, typeCount, true};
    if (isList(attribute)) checkAttribute(call, attribute, value);
  }
}

// How many tensors the argument has if it is present.
inline uint64_t lengthOf(const Invocation& call, const opc_argument& argument) {
  if (!has(argument, OPC_ARGUMENT_LIST)) return 1;
  if (argument.length_attribute < 0) return call.attributes[argument.type_attribute].count;
  const int64_t length = call.scalars[argument.length_attribute].integer;
  if (length < 0) fail(call, OPC_INVALID_ARGUMENT, "%s cannot be a list of %" PRId64, argument.name, length);
  return static_cast<uint64_t>(length);
}

inline void checkLength(const Invocation& call, const opc_argument& argument, size_t count) {
  const uint64_t length = lengthOf(call, argument);
  if (count == length || (count == 0 && has(argument, OPC_ARGUMENT_OPTIONAL))) return;
  if (!has(argument, OPC_ARGUMENT_LIST)) {
    fail(call, OPC_INVALID_ARGUMENT, "%s takes one tensor, but has %zu", argument.name, count);
  }
  const int32_t source = argument.length_attribute < 0 ? argument.type_attribute : argument.length_attribute;
  fail(call, OPC_INVALID_ARGUMENT, "%s is a list of %zu, but %s asks for %" PRIu64, argument.name, count,
       call.op->attributes[source].name, length);
}

inline opc_type typeOf(const Invocation& call, const opc_argument& argument, size_t item) {
  if (argument.type_attribute < 0) return argument.type;
  const bool each = has(argument, OPC_ARGUMENT_LIST) && argument.length_attribute < 0;
  const opc_type type = element<opc_type>(call.attributes[argument.type_attribute], each ? item : 0);
  return has(argument, OPC_ARGUMENT_WIDENED) ? call.kernels().rules[type].wide : type;
}

inline void checkType(const Invocation& call, const Tensor& tensor) {
  if (holdsType(call, tensor, tensor.type)) return;
  const opc_argument& argument = *tensor.argument;
  Text wanted = typeText(call, tensor.type);
  if (argument.type_attribute >= 0) {
    wanted.add(has(argument, OPC_ARGUMENT_WIDENED) ? ", as wide(%s) is" : ", as %s is",
               call.op->attributes[argument.type_attribute].name);
  }
  failType(call, tensor, wanted.text);
}

inline void checkInputTypes(Invocation& call) {
  for (size_t i = 0; i < call.op->input_count; ++i) {
    const opc_argument& argument = call.op->inputs[i];
    checkLength(call, argument, call.countOf(i));
    for (size_t item = 0; item < call.countOf(i); ++item) {
      Tensor& tensor = call.tensor(i, item);
      tensor.type = typeOf(call, argument, item);
      checkType(call, tensor);
    }
  }
}

inline int selectorValue(const Invocation& call, size_t i) {
  const int32_t position = call.kernels().selectors[i];
  if (i < call.kernels().typeSelectors) return static_cast<int>(call.scalars[position].integer);
  return call.countOf(position) > 0 ? 1 : 0;
}

[[noreturn, gnu::cold]] inline void failVariant(const Invocation& call) {
  const Kernels& kernels = call.kernels();
  Text text;
  for (size_t i = 0; i < kernels.selectorCount; ++i) {
    const int32_t position = kernels.selectors[i];
    const int value = selectorValue(call, i);
    text.add("%s", i > 0 ? ", " : " for ");
    if (i < kernels.typeSelectors) {
      text.add("%s = %s", call.op->attributes[position].name, call.info(value).name);
    } else {
      text.add("%s %s nil", call.op->inputs[position].name, value != 0 ? "!=" : "==");
    }
  }
  fail(call, OPC_WRONG_TYPE, "the library has no kernel%s", text.text);
}

inline const Variant& findVariant(const Invocation& call) {
  const Kernels& kernels = call.kernels();
  size_t low = 0;
  size_t high = kernels.variantCount;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    int order = 0;
    for (size_t i = 0; i < kernels.selectorCount && order == 0; ++i) {
      order = kernels.variants[middle].key[i] - selectorValue(call, i);
    }
    if (order == 0) return kernels.variants[middle];
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  failVariant(call);
}

}  // namespace opc::rt

#endif

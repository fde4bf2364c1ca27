// The fields of a C caller's struct of attributes, as its table of opc_field describes them.
#ifndef OPC_RUNTIME_CALL_FIELDS_H
#define OPC_RUNTIME_CALL_FIELDS_H

#include "runtime/call/attributes.h"

namespace opc::rt {

struct ListField {
  const void* items;
  size_t count;
};

// Names are so short that a call of strcmp would take longer.
inline bool sameName(const char* a, const char* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

// Moves `position` to the op's attribute of the field's name and type. It is usually there already.
inline bool findAttribute(const opc_op& op, const opc_field& field, size_t& position) {
  for (size_t tried = 0; tried < op.attribute_count; ++tried, ++position) {
    if (position >= op.attribute_count) position = 0;
    const opc_attribute& attribute = op.attributes[position];
    if (attribute.of == field.of && isList(attribute) == field.list && sameName(attribute.name, field.name))
      return true;
  }
  return false;
}

[[gnu::cold]] inline opc_status refuseField(const opc_op& op, const opc_field& field, opc_error* error) {
  if (error != nullptr) {
    std::snprintf(error->message, sizeof(error->message),
                  "%s: the caller was compiled with an attribute %s that this library lacks, or has with another type",
                  op.name, field.name);
  }
  return OPC_INVALID_ARGUMENT;
}

inline bool isInferred(const opc_attribute& attribute) { return (attribute.flags & OPC_ATTRIBUTE_INFERRED) != 0; }

// A type that is 0 is not given, nor is an empty list that the inputs determine.
inline opc_value valueOfField(const opc_attribute& attribute, const char* field) {
  if (!isList(attribute)) {
    return {field, 1, attribute.of != OPC_CLASS_TYPE || *reinterpret_cast<const opc_type*>(field) != 0};
  }
  ListField list;
  std::memcpy(&list, field, sizeof(list));
  return {list.items, list.count, list.count != 0 || !isInferred(attribute)};
}

inline void writeDefault(const opc_attribute& attribute, char* field) {
  // By opc_class.
  constexpr size_t kBytes[] = {
      sizeof(bool),       sizeof(int64_t),  sizeof(uint64_t),  sizeof(double),           sizeof(opc_complex),
      sizeof(opc_string), sizeof(opc_type), sizeof(opc_shape), sizeof(opc_tensor_value), sizeof(opc_func)};
  const opc_value& value = attribute.default_value;
  if (!value.given || isInferred(attribute)) return;
  if (isList(attribute)) {
    const ListField list = {value.items, value.count};
    std::memcpy(field, &list, sizeof(list));
  } else {
    std::memcpy(field, value.items, kBytes[attribute.of]);
  }
}

}  // namespace opc::rt

#endif

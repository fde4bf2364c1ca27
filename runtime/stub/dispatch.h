// Turns a validated call into the parameters of a hand-written kernel.
#ifndef OPC_RUNTIME_STUB_DISPATCH_H
#define OPC_RUNTIME_STUB_DISPATCH_H

#include <new>

#include "runtime/stub/call.h"

namespace opc::rt {

template <class Parameter>
struct Maker {
  static Parameter tensor(Invocation& call, Tensor& tensor) {
    if constexpr (std::is_constructible_v<Parameter, Invocation&, Tensor&>) {
      return Parameter(call, tensor);
    } else {
      return Parameter(viewOf(call, tensor));
    }
  }
  static Parameter argument(Invocation& call, size_t i) { return tensor(call, call.tensor(i)); }

  static Parameter item(const opc_attribute& attribute, const opc_value& value, size_t i) {
    if constexpr (std::is_enum_v<Parameter>) {
      const std::string_view text = Maker<std::string_view>::item(attribute, value, i);
      size_t position = 0;
      while (Maker<std::string_view>::item(attribute, attribute.allowed, position) != text) ++position;
      return static_cast<Parameter>(position);
    } else if constexpr (std::is_same_v<Parameter, std::string_view>) {
      const opc_string text = element<opc_string>(value, i);
      return {text.data, text.size};
    } else if constexpr (std::is_floating_point_v<Parameter>) {
      return static_cast<Parameter>(element<double>(value, i));
    } else if constexpr (std::is_integral_v<Parameter> && !std::is_same_v<Parameter, bool>) {
      if (attribute.of == OPC_CLASS_TYPE) return static_cast<Parameter>(element<opc_type>(value, i));
      return static_cast<Parameter>(element<int64_t>(value, i));
    } else {
      return element<Parameter>(value, i);
    }
  }
  static Parameter attribute(Invocation& call, size_t i) { return item(call.op->attributes[i], call.attributes[i], 0); }
};

template <class Item>
struct Maker<List<Item>> {
  static List<Item> argument(Invocation& call, size_t i) {
    const size_t count = call.countOf(i);
    Item* items = call.arena.take<Item>(count);
    for (size_t k = 0; k < count; ++k) new (items + k) Item(Maker<Item>::tensor(call, call.tensor(i, k)));
    return {items, count};
  }
  static List<Item> attribute(Invocation& call, size_t i) {
    const opc_value& value = call.attributes[i];
    Item* items = call.arena.take<Item>(value.count);
    for (size_t k = 0; k < value.count; ++k) new (items + k) Item(Maker<Item>::item(call.op->attributes[i], value, k));
    return {items, value.count};
  }
};

template <class Present>
struct Maker<std::optional<Present>> {
  static std::optional<Present> argument(Invocation& call, size_t i) {
    if (call.countOf(i) == 0) return std::nullopt;
    return Maker<Present>::argument(call, i);
  }
};

// The inputs are numbered first, then the outputs.
template <class Parameter>
Parameter argument(Invocation& call, size_t i) {
  return Maker<Parameter>::argument(call, i);
}

template <class Field>
void readAttribute(Invocation& call, size_t i, Field& field) {
  field = Maker<Field>::attribute(call, i);
}

inline void finish(Invocation& call, const Status& status) {
  if (status.code != OPC_OK) fail(call, status.code, "%s", status.message.c_str());
}

}  // namespace opc::rt

#endif

// The messages that an OpList can hold, as TensorFlow 2.19 declares them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opc::interop::proto {

enum class Type : uint8_t {
  Bool,
  Int32,
  Int64,
  Uint32,
  Uint64,
  Float,
  Double,
  String,
  // Enums.
  DataType,
  FullTypeId,
  // Messages.
  OpList,
  OpDef,
  ArgDef,
  AttrDef,
  OpDeprecation,
  AttrValue,
  ListValue,
  NameAttrList,
  AttrEntry,
  TensorProto,
  VariantTensorDataProto,
  TensorShapeProto,
  Dim,
  FullTypeDef,
  ResourceHandleProto,
  DtypeAndShape,
};

constexpr bool isEnum(Type type) { return type == Type::DataType || type == Type::FullTypeId; }
constexpr bool isMessage(Type type) { return type >= Type::OpList; }
constexpr bool isReal(Type type) { return type == Type::Float || type == Type::Double; }

// No message here has more than one oneof.
enum class Presence : uint8_t { Single, Oneof, Repeated };

struct FieldSchema {
  std::string_view name;
  Type type;
  Presence presence = Presence::Single;
};

// In the order of their numbers, which is the order they are printed in.
std::span<const FieldSchema> fieldsOf(Type message);
const FieldSchema* findField(Type message, std::string_view name);

std::string_view typeName(Type type);

struct EnumValue {
  std::string name;
  int64_t number;
};
std::span<const EnumValue> valuesOf(Type enumeration);
std::optional<int64_t> findEnumValue(Type enumeration, std::string_view name);
std::vector<std::string_view> enumNames(Type enumeration);

// The digits as a value of an integer type or an enum, if they fit. A uint64 wraps.
std::optional<int64_t> parseInteger(std::string_view digits, int base, bool negative, Type type);

}  // namespace opc::interop::proto

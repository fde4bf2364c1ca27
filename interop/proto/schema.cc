#include "interop/proto/schema.h"

#include <algorithm>
#include <charconv>

#include "interop/characters.h"
#include "interop/dtypes.h"
#include "support/mapped.h"

namespace opc::interop::proto {
namespace {

using enum Type;
using enum Presence;

struct TypeSchema {
  std::string_view name;
  std::vector<FieldSchema> fields;
};

// In the order of Type.
const TypeSchema& schemaOf(Type type) {
  // clang-format off
  static const TypeSchema kTypes[] = {
      {"bool"}, {"int32"}, {"int64"}, {"uint32"}, {"uint64"}, {"float"}, {"double"}, {"string"},
      {"DataType"}, {"FullTypeId"},
      {"OpList", {{"op", OpDef, Repeated}}},
      {"OpDef", {{"name", String}, {"input_arg", ArgDef, Repeated}, {"output_arg", ArgDef, Repeated},
                 {"attr", AttrDef, Repeated}, {"summary", String}, {"description", String},
                 {"deprecation", OpDeprecation}, {"is_aggregate", Bool}, {"is_stateful", Bool},
                 {"is_commutative", Bool}, {"allows_uninitialized_input", Bool}, {"control_output", String, Repeated},
                 {"is_distributed_communication", Bool}}},
      {"ArgDef", {{"name", String}, {"description", String}, {"type", DataType}, {"type_attr", String},
                  {"number_attr", String}, {"type_list_attr", String}, {"handle_data", DtypeAndShape, Repeated},
                  {"is_ref", Bool}, {"experimental_full_type", FullTypeDef}}},
      {"AttrDef", {{"name", String}, {"type", String}, {"default_value", AttrValue}, {"description", String},
                   {"has_minimum", Bool}, {"minimum", Int64}, {"allowed_values", AttrValue}}},
      {"OpDeprecation", {{"version", Int32}, {"explanation", String}}},
      {"AttrValue", {{"list", ListValue, Oneof}, {"s", String, Oneof}, {"i", Int64, Oneof}, {"f", Float, Oneof},
                     {"b", Bool, Oneof}, {"type", DataType, Oneof}, {"shape", TensorShapeProto, Oneof},
                     {"tensor", TensorProto, Oneof}, {"placeholder", String, Oneof}, {"func", NameAttrList, Oneof}}},
      {"ListValue", {{"s", String, Repeated}, {"i", Int64, Repeated}, {"f", Float, Repeated}, {"b", Bool, Repeated},
                     {"type", DataType, Repeated}, {"shape", TensorShapeProto, Repeated},
                     {"tensor", TensorProto, Repeated}, {"func", NameAttrList, Repeated}}},
      {"NameAttrList", {{"name", String}, {"attr", AttrEntry, Repeated}}},
      {"AttrEntry", {{"key", String}, {"value", AttrValue}}},
      {"TensorProto", {{"dtype", DataType}, {"tensor_shape", TensorShapeProto}, {"version_number", Int32},
                       {"tensor_content", String}, {"float_val", Float, Repeated}, {"double_val", Double, Repeated},
                       {"int_val", Int32, Repeated}, {"string_val", String, Repeated},
                       {"scomplex_val", Float, Repeated}, {"int64_val", Int64, Repeated}, {"bool_val", Bool, Repeated},
                       {"dcomplex_val", Double, Repeated}, {"half_val", Int32, Repeated},
                       {"resource_handle_val", ResourceHandleProto, Repeated},
                       {"variant_val", VariantTensorDataProto, Repeated}, {"uint32_val", Uint32, Repeated},
                       {"uint64_val", Uint64, Repeated}, {"float8_val", String}}},
      {"VariantTensorDataProto", {{"type_name", String}, {"metadata", String}, {"tensors", TensorProto, Repeated}}},
      {"TensorShapeProto", {{"dim", Dim, Repeated}, {"unknown_rank", Bool}}},
      {"Dim", {{"size", Int64}, {"name", String}}},
      {"FullTypeDef", {{"type_id", FullTypeId}, {"args", FullTypeDef, Repeated}, {"s", String, Oneof},
                       {"i", Int64, Oneof}}},
      {"ResourceHandleProto", {{"device", String}, {"container", String}, {"name", String}, {"hash_code", Uint64},
                               {"maybe_type_name", String}, {"dtypes_and_shapes", DtypeAndShape, Repeated}}},
      {"DtypeAndShape", {{"dtype", DataType}, {"shape", TensorShapeProto}}},
  };
  // clang-format on
  static_assert(std::size(kTypes) == static_cast<size_t>(DtypeAndShape) + 1);
  return kTypes[static_cast<size_t>(type)];
}

std::vector<EnumValue> dataTypes() {
  std::vector<EnumValue> values = {{"DT_INVALID", 0}};
  for (const Kind kind : anyTypeSet()) {
    std::string name = "DT_";
    for (const char c : info(kind).tensorflow) name += toUpper(c);
    values.push_back({name, info(kind).number});
    values.push_back({name + "_REF", numberOf({kind, true})});
  }
  return values;
}

}  // namespace

std::span<const FieldSchema> fieldsOf(Type message) { return schemaOf(message).fields; }

const FieldSchema* findField(Type message, std::string_view name) {
  const std::span<const FieldSchema> fields = fieldsOf(message);
  const auto found = std::ranges::find(fields, name, &FieldSchema::name);
  return found == fields.end() ? nullptr : &*found;
}

std::string_view typeName(Type type) { return schemaOf(type).name; }

std::span<const EnumValue> valuesOf(Type enumeration) {
  static const std::vector<EnumValue> kDataTypes = dataTypes();
  // clang-format off
  static const std::vector<EnumValue> kFullTypeIds = {
      {"TFT_UNSET", 0}, {"TFT_VAR", 1}, {"TFT_ANY", 2}, {"TFT_PRODUCT", 3}, {"TFT_NAMED", 4}, {"TFT_FOR_EACH", 20},
      {"TFT_CALLABLE", 100}, {"TFT_BOOL", 200}, {"TFT_UINT8", 201}, {"TFT_UINT16", 202}, {"TFT_UINT32", 203},
      {"TFT_UINT64", 204}, {"TFT_INT8", 205}, {"TFT_INT16", 206}, {"TFT_INT32", 207}, {"TFT_INT64", 208},
      {"TFT_HALF", 209}, {"TFT_FLOAT", 210}, {"TFT_DOUBLE", 211}, {"TFT_COMPLEX64", 212}, {"TFT_COMPLEX128", 213},
      {"TFT_STRING", 214}, {"TFT_BFLOAT16", 215}, {"TFT_TENSOR", 1000}, {"TFT_ARRAY", 1001}, {"TFT_OPTIONAL", 1002},
      {"TFT_LITERAL", 1003}, {"TFT_ENCODED", 1004}, {"TFT_SHAPE_TENSOR", 1005}, {"TFT_DATASET", 10102},
      {"TFT_RAGGED", 10103}, {"TFT_ITERATOR", 10104}, {"TFT_MUTEX_LOCK", 10202}, {"TFT_LEGACY_VARIANT", 10203},
  };
  // clang-format on
  return enumeration == DataType ? kDataTypes : kFullTypeIds;
}

std::optional<int64_t> findEnumValue(Type enumeration, std::string_view name) {
  for (const EnumValue& value : valuesOf(enumeration)) {
    if (value.name == name) return value.number;
  }
  return std::nullopt;
}

std::vector<std::string_view> enumNames(Type enumeration) {
  return mapped<std::string_view>(valuesOf(enumeration), &EnumValue::name);
}

std::optional<int64_t> parseInteger(std::string_view digits, int base, bool negative, Type type) {
  uint64_t magnitude = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), magnitude, base);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  if (type == Uint32 || type == Uint64) {
    if (negative || (type == Uint32 && magnitude > UINT32_MAX)) return std::nullopt;
  } else if (magnitude > static_cast<uint64_t>(type == Int64 ? INT64_MAX : INT32_MAX) + (negative ? 1 : 0)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
}

}  // namespace opc::interop::proto

// TensorFlow's names for kinds, sets of kinds and attribute types.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "signature/signature.h"

namespace opc::interop {

// A value of the enum DataType. DT_INVALID has Kind::Invalid.
struct DataType {
  Kind kind = Kind::Invalid;
  bool ref = false;
};

// From a spec string's spelling: float, float32, half_ref.
std::optional<DataType> findDataType(std::string_view name);
std::optional<DataType> dataTypeOfNumber(int64_t number);
int64_t numberOf(DataType type);
std::vector<std::string_view> dataTypeNames();

struct Family {
  std::string_view name;    // in a spec string
  std::string_view opName;  // of the set that an import declares
  TypeSet kinds;
};
std::span<const Family> families();

struct AttrKind {
  std::string_view name;   // in an OpDef and a spec string
  std::string_view field;  // of AttrValue
  AttrType type;
};
std::span<const AttrKind> attrKinds();
// Null if TensorFlow has no attribute whose elements have this very type.
const AttrKind* findAttrKind(AttrType type);

}  // namespace opc::interop

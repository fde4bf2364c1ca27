#include "interop/dtypes.h"

#include <algorithm>

#include "support/mapped.h"

namespace opc::interop {
namespace {

constexpr int64_t kRefOffset = 100;

// In the enum's order.
template <class Predicate>
TypeSet familyOf(Predicate wanted) {
  TypeSet kinds = anyTypeSet();
  std::erase_if(kinds, std::not_fn(wanted));
  std::ranges::sort(kinds, {}, [](Kind kind) { return info(kind).number; });
  return kinds;
}

bool isRealNumber(Kind kind) {
  return is(kind, kInteger) ? !is(kind, kSmall) : is(kind, kFloat) && info(kind).bits >= 16;
}

}  // namespace

std::optional<DataType> findDataType(std::string_view name) {
  constexpr std::string_view kRef = "_ref";
  const bool ref = name.ends_with(kRef);
  if (ref) name.remove_suffix(kRef.size());
  for (const Kind kind : anyTypeSet()) {
    if (name == info(kind).tensorflow || name == info(kind).name) return DataType{kind, ref};
  }
  return std::nullopt;
}

std::optional<DataType> dataTypeOfNumber(int64_t number) {
  if (number == 0) return DataType{};
  const bool ref = number > kRefOffset;
  for (const Kind kind : anyTypeSet()) {
    if (numberOf({kind, ref}) == number) return DataType{kind, ref};
  }
  return std::nullopt;
}

int64_t numberOf(DataType type) { return info(type.kind).number + (type.ref ? kRefOffset : 0); }

std::vector<std::string_view> dataTypeNames() {
  return mapped<std::string_view>(anyTypeSet(), [](Kind kind) { return info(kind).tensorflow; });
}

std::span<const Family> families() {
  static const Family kFamilies[] = {
      {"numbertype", "Number",
       familyOf([](Kind kind) { return isRealNumber(kind) || is(kind, kComplex | kQuantized); })},
      {"realnumbertype", "RealNumber", familyOf(isRealNumber)},
      {"quantizedtype", "QuantizedNumber", familyOf([](Kind kind) { return is(kind, kQuantized); })},
  };
  return kFamilies;
}

std::span<const AttrKind> attrKinds() {
  static constexpr AttrKind kKinds[] = {
      {"string", "s", {AttrClass::Scalar, Kind::String}},
      {"int", "i", {AttrClass::Scalar, Kind::Int64}},
      {"float", "f", {AttrClass::Scalar, Kind::Float32}},
      {"bool", "b", {AttrClass::Scalar, Kind::Bool}},
      {"type", "type", {AttrClass::Type}},
      {"shape", "shape", {AttrClass::Shape}},
      {"tensor", "tensor", {AttrClass::Tensor}},
      {"func", "func", {AttrClass::Func}},
  };
  return kKinds;
}

const AttrKind* findAttrKind(AttrType type) {
  type.list = false;
  const auto found = std::ranges::find(attrKinds(), type, &AttrKind::type);
  return found == attrKinds().end() ? nullptr : &*found;
}

}  // namespace opc::interop

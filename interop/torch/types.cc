#include "interop/torch/types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "interop/characters.h"
#include "support/mapped.h"

namespace opc::interop::torch {

const std::vector<std::string_view>& baseNames() {
  static const std::vector<std::string_view> kNames = {
      "Tensor",  "int",         "SymInt",           "float",        "complex", "bool",
      "SymBool", "str",         "Scalar",           "ScalarType",   "Layout",  "MemoryFormat",
      "Device",  "DeviceIndex", "Generator",        "Stream",       "Storage", "Dimname",
      "QScheme", "Any",         "AnyEnumType",      "AnyClassType", "None",    "NoneType",
      "Capsule", "Quantizer",   "ConstQuantizerPtr"};
  return kNames;
}

Type baseType(std::string_view name) {
  if (isOneOf(name, {"DeviceIndex", "ConstQuantizerPtr"})) return {"int"};
  if (name == "Dimname") return {"str"};
  return {std::string(name == "NoneType" ? "None" : name)};
}

Type listOf(Type element) { return {std::string(kList), {std::move(element)}}; }

Type optionalOf(Type value) { return value.is(kOptional) ? value : Type{std::string(kOptional), {std::move(value)}}; }

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it gives a part of a type that the caller keeps
const Type& withoutOptional(const Type& type) { return type.is(kOptional) ? type.parts[0] : type; }

bool holds(const Type& type, std::string_view name) {
  return type.is(name) || std::ranges::any_of(type.parts, [&](const Type& part) { return holds(part, name); });
}

Type erased(const Type& type) {
  if (isOneOf(type.name, {"SymInt", "ScalarType", "Layout", "MemoryFormat"})) return {"int"};
  return {type.name, mapped<Type>(type.parts, erased)};
}

bool isSubtype(const Type& narrow, const Type& wide) {
  if (wide.is("Any") || narrow == wide) return true;
  const auto fitsWide = [&](const Type& part) { return isSubtype(part, wide); };
  if (narrow.is("Union")) return std::ranges::all_of(narrow.parts, fitsWide);
  if (narrow.is(kOptional)) return fitsWide({"None"}) && fitsWide(narrow.parts[0]);
  if (wide.is(kOptional) || wide.is("Union")) {
    return (wide.is(kOptional) && narrow.is("None")) ||
           std::ranges::any_of(wide.parts, [&](const Type& part) { return isSubtype(narrow, part); });
  }
  if (wide.is("Scalar")) return isOneOf(narrow.name, {"int", "float", "complex"});
  if (wide.is("AnyClassType")) return narrow.name.starts_with("__torch__");
  // A list or a dict could be written to, so it does not widen.
  return narrow.name == wide.name && isOneOf(wide.name, {kTuple, "Future", "Await"}) &&
         std::ranges::equal(narrow.parts, wide.parts, isSubtype);
}

std::string describe(const Type& type) {
  if (type.is(kList) || type.is(kOptional)) return describe(type.parts[0]) + type.name;
  if (type.parts.empty()) return type.name;
  const auto parts = mapped<std::string>(type.parts, [](const Type& part) { return describe(part); });
  return fmt::format("{}({})", type.is(kTuple) ? "" : type.name, fmt::join(parts, ", "));
}

}  // namespace opc::interop::torch

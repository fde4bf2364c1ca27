// The types of PyTorch's schemas.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opc::interop::torch {

struct Type {
  // A base such as `Tensor` or `Dict`, a class or a type variable; or else kList, kOptional or kTuple.
  std::string name;
  std::vector<Type> parts;

  bool is(std::string_view wanted) const { return name == wanted; }
  bool operator==(const Type& other) const { return name == other.name && parts == other.parts; }
};

inline constexpr std::string_view kList = "[]";
inline constexpr std::string_view kOptional = "?";
inline constexpr std::string_view kTuple = "()";

// The names that stand for a type by themselves.
const std::vector<std::string_view>& baseNames();
// Gives synonyms one name: DeviceIndex is int.
Type baseType(std::string_view name);
Type listOf(Type element);
Type optionalOf(Type value);

const Type& withoutOptional(const Type& type);
bool holds(const Type& type, std::string_view name);

// The type as TorchScript sees it, to which SymInt, ScalarType, Layout and MemoryFormat are int.
Type erased(const Type& type);
// Of erased types: whether every value of the first is one of the second.
bool isSubtype(const Type& narrow, const Type& wide);

// As a schema writes it.
std::string describe(const Type& type);

}  // namespace opc::interop::torch

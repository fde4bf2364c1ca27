#include "interop/proto/scalar.h"

#include <cstdlib>

#include "interop/characters.h"

namespace opc::interop::proto {
namespace {

bool isHex(std::string_view token) { return token.starts_with("0x") || token.starts_with("0X"); }
bool isOctal(std::string_view token) { return token.size() > 1 && token[0] == '0' && isDigit(token[1]); }

std::optional<int64_t> readInteger(std::string_view token, bool negative, Type type) {
  if (isHex(token)) return parseInteger(token.substr(2), 16, negative, type);
  return parseInteger(token, isOctal(token) ? 8 : 10, negative, type);
}

std::optional<int64_t> readBool(std::string_view token) {
  if (token == "true" || token == "True" || token == "t") return 1;
  if (token == "false" || token == "False" || token == "f") return 0;
  const std::optional<int64_t> number = readInteger(token, false, Type::Int32);
  return number <= 1 ? number : std::nullopt;
}

std::optional<double> readReal(std::string_view token) {
  if (isHex(token) || isOctal(token)) return std::nullopt;
  if (!isLetter(token.front()) && toLower(token.back()) == 'f') token.remove_suffix(1);
  const std::string text(token);
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (*end != '\0') return std::nullopt;
  return value;
}

}  // namespace

bool readScalar(std::string_view token, bool negative, Field& field) {
  const Type type = field.schema->type;
  if (isReal(type)) {
    const std::optional<double> value = readReal(token);
    if (!value) return false;
    field.real = negative ? -*value : *value;
    if (type == Type::Float) field.real = static_cast<float>(field.real);
    return true;
  }
  std::optional<int64_t> value;
  if (type == Type::Bool) {
    if (!negative) value = readBool(token);
  } else if (isEnum(type) && !isDigit(token.front())) {
    if (!negative) value = findEnumValue(type, token);
  } else {
    value = readInteger(token, negative, type);
  }
  field.integer = value.value_or(0);
  return value.has_value();
}

}  // namespace opc::interop::proto

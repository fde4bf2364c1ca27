// Attributes between runtime/abi.h and TensorFlow. Its floats have 32 bits, so a float64 is decimal text, and a complex
// number is "real,imag".
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_ATTRIBUTES_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_ATTRIBUTES_H

#include <charconv>
#include <memory>
#include <stdexcept>
#include <string>

#include "runtime/python/hosted.h"
#include "runtime/python/tensorflow/stable.h"
#include "runtime/python/tensorflow/wire.h"

namespace opc::hosted {

inline bool isText(const opc_attribute& attribute) {
  return attribute.of == OPC_CLASS_STRING || attribute.of == OPC_CLASS_COMPLEX ||
         (attribute.of == OPC_CLASS_FLOAT && attribute.type == TF_DOUBLE);
}

inline const char* elementType(const opc_attribute& attribute) {
  constexpr const char* kNames[] = {"bool",   "int",    "int",  "float",
                                    "string", "string", "type", "shape"};  // by opc_class
  return isText(attribute) ? "string" : kNames[attribute.of];
}

template <class Number>
std::string decimal(Number number) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof(text), number).ptr};
}

inline std::string textOf(opc_class of, const opc_value& value, size_t i) {
  if (of == OPC_CLASS_STRING) return {element<opc_string>(value, i).data, element<opc_string>(value, i).size};
  if (of == OPC_CLASS_FLOAT) return decimal(element<double>(value, i));
  return decimal(element<opc_complex>(value, i).real) + "," + decimal(element<opc_complex>(value, i).imag);
}

inline std::string quoted(std::string_view bytes) {
  std::string text = "\"";
  for (const unsigned char byte : bytes) {
    text += '\\';
    for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + (byte >> shift & 7));
  }
  return text + '"';
}

inline std::string literalOf(const opc_attribute& attribute, const opc_value& value, size_t i) {
  if (isText(attribute)) return quoted(textOf(attribute.of, value, i));
  if (attribute.of == OPC_CLASS_BOOL) return element<bool>(value, i) ? "true" : "false";
  if (attribute.of == OPC_CLASS_FLOAT) return decimal(static_cast<float>(element<double>(value, i)));
  if (attribute.of == OPC_CLASS_TYPE) return decimal(element<opc_type>(value, i));
  if (attribute.of != OPC_CLASS_SHAPE) return decimal(element<int64_t>(value, i));
  const auto shape = element<opc_shape>(value, i);
  std::string text = shape.ndim < 0 ? "{ unknown_rank: true " : "{ ";
  for (int32_t d = 0; d < shape.ndim; ++d) text += "dim { size: " + decimal(shape.sizes[d]) + " } ";
  return text + "}";
}

// As protobuf text.
inline std::string defaultOf(const opc_attribute& attribute) {
  const rt::StandardFloatMode mode;
  std::string text;
  for (size_t i = 0; i < attribute.default_value.count; ++i)
    text += (i > 0 ? ", " : "") + literalOf(attribute, attribute.default_value, i);
  return isList(attribute) ? "[" + text + "]" : text;
}

// A field of an AttrValue, and of its list.
struct Items {
  int number;
  Wire wire;
};
inline constexpr Items kStrings = {2, Wire::Bytes}, kIntegers = {3, Wire::Varint}, kFloats = {4, Wire::Fixed32},
                       kBooleans = {5, Wire::Varint}, kTypes = {6, Wire::Varint}, kShapes = {7, Wire::Bytes};

// Just one, unless it is a list.
inline std::vector<Field> itemsOf(std::string_view value, bool list, Items items) {
  constexpr int kList = 1;
  if (list) return fieldsOf(fieldOf(value, kList).bytes, items.number, items.wire);
  return {fieldOf(value, items.number, items.wire)};
}

// The attributes of a node. Strings point into the serialised AttrValues.
class Attributes {
 public:
  const opc_value* data() const { return values_.data(); }

  // Throws std::invalid_argument if text that stands for a number is none.
  void add(const opc_attribute& attribute, std::string_view value) {
    const rt::StandardFloatMode mode;  // TensorFlow's threads would widen a subnormal float to zero
    const auto read = [&](Items kind, const auto& convert) {
      const std::vector<Field> fields = itemsOf(value, isList(attribute), kind);
      auto* items = keep<decltype(convert(Field()))>(fields.size());
      for (size_t i = 0; i < fields.size(); ++i) items[i] = convert(fields[i]);
      values_.push_back({items, fields.size(), true});
    };
    const auto number = [&](std::string_view text) { return parse(attribute, text); };
    switch (attribute.of) {
      case OPC_CLASS_BOOL:
        return read(kBooleans, [](Field field) { return field.bits != 0; });
      case OPC_CLASS_FLOAT:
        return isText(attribute) ? read(kStrings, [&](Field field) { return number(field.bytes); })
                                 : read(kFloats, widened);
      case OPC_CLASS_COMPLEX:
        return read(kStrings, [&](Field field) {
          const std::string_view text = field.bytes;
          const size_t comma = text.find(',');
          return opc_complex{number(text.substr(0, comma)), comma == text.npos ? 0 : number(text.substr(comma + 1))};
        });
      case OPC_CLASS_STRING:
        return read(kStrings, [](Field field) { return opc_string{field.bytes.data(), field.bytes.size()}; });
      case OPC_CLASS_TYPE:
        return read(kTypes, [](Field field) { return static_cast<opc_type>(field.bits); });
      case OPC_CLASS_SHAPE:
        return read(kShapes, [&](Field field) { return shapeOf(field.bytes); });
      default:
        return read(kIntegers, [](Field field) { return static_cast<int64_t>(field.bits); });
    }
  }

 private:
  template <class T>
  T* keep(size_t count) {
    const std::shared_ptr<T[]> items(new T[count]);
    kept_.emplace_back(items, items.get());
    return items.get();
  }

  static double parse(const opc_attribute& attribute, std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc() && end == text.data() + text.size()) return number;
    throw std::invalid_argument(std::string(attribute.name) + " must be a decimal number, but is \"" +
                                std::string(text) + '"');
  }

  static double widened(Field field) {
    const auto bits = static_cast<uint32_t>(field.bits);
    float number = 0;
    std::memcpy(&number, &bits, sizeof(number));
    return number;
  }

  opc_shape shapeOf(std::string_view shape) {
    constexpr int kDimensions = 2, kUnknownRank = 3, kSize = 1;  // fields of a TensorShapeProto, and of its Dim
    const std::vector<Field> dimensions = fieldsOf(shape, kDimensions);
    auto* sizes = keep<int64_t>(dimensions.size());
    for (size_t d = 0; d < dimensions.size(); ++d)
      sizes[d] = static_cast<int64_t>(fieldOf(dimensions[d].bytes, kSize, Wire::Varint).bits);
    return {fieldOf(shape, kUnknownRank, Wire::Varint).bits != 0 ? -1 : static_cast<int32_t>(dimensions.size()), sizes};
  }

  std::vector<opc_value> values_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace opc::hosted

#endif

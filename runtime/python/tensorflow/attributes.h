// Attributes between runtime/abi.h and TensorFlow. Its floats have 32 bits, so a float64 is decimal text, and a complex
// number is "real,imag".
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_ATTRIBUTES_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_ATTRIBUTES_H

#include <charconv>
#include <memory>
#include <stdexcept>
#include <string>

#include "runtime/python/hosted.h"
#include "tensorflow/core/framework/attr_value.pb.h"
#include "tensorflow/core/framework/tensor_shape.pb.h"

namespace opc::hosted {

namespace tf = ::tensorflow;

inline bool isText(const opc_attribute& attribute) {
  return attribute.of == OPC_CLASS_STRING || attribute.of == OPC_CLASS_COMPLEX ||
         (attribute.of == OPC_CLASS_FLOAT && attribute.type == tf::DT_DOUBLE);
}

inline const char* elementType(const opc_attribute& attribute) {
  constexpr const char* kTypes[] = {"bool",   "int",    "int",  "float",
                                    "string", "string", "type", "shape"};  // by opc_class
  return isText(attribute) ? "string" : kTypes[attribute.of];
}

inline std::string decimal(double number) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof(text), number).ptr};
}

inline std::string textOf(opc_class of, const opc_value& value, size_t i) {
  if (of == OPC_CLASS_STRING) return {element<opc_string>(value, i).data, element<opc_string>(value, i).size};
  if (of == OPC_CLASS_FLOAT) return decimal(element<double>(value, i));
  return decimal(element<opc_complex>(value, i).real) + "," + decimal(element<opc_complex>(value, i).imag);
}

inline void writeValue(const opc_attribute& attribute, const opc_value& value, tf::AttrValue& written) {
  const rt::StandardFloatMode mode;
  tf::AttrValue::ListValue* list = isList(attribute) ? written.mutable_list() : nullptr;
  for (size_t i = 0; i < value.count; ++i) {
    if (isText(attribute)) {
      *(list != nullptr ? list->add_s() : written.mutable_s()) = textOf(attribute.of, value, i);
    } else if (attribute.of == OPC_CLASS_BOOL) {
      list != nullptr ? list->add_b(element<bool>(value, i)) : written.set_b(element<bool>(value, i));
    } else if (attribute.of == OPC_CLASS_FLOAT) {
      const auto number = static_cast<float>(element<double>(value, i));
      list != nullptr ? list->add_f(number) : written.set_f(number);
    } else if (attribute.of == OPC_CLASS_TYPE) {
      const auto type = static_cast<tf::DataType>(element<opc_type>(value, i));
      list != nullptr ? list->add_type(type) : written.set_type(type);
    } else if (attribute.of == OPC_CLASS_SHAPE) {
      const auto shape = element<opc_shape>(value, i);
      tf::TensorShapeProto& proto = list != nullptr ? *list->add_shape() : *written.mutable_shape();
      proto.set_unknown_rank(shape.ndim < 0);
      for (int32_t d = 0; d < shape.ndim; ++d) proto.add_dim()->set_size(shape.sizes[d]);
    } else {
      list != nullptr ? list->add_i(element<int64_t>(value, i)) : written.set_i(element<int64_t>(value, i));
    }
  }
}

// The attributes of a node. Strings point into the AttrValues.
class Attributes {
 public:
  const opc_value* data() const { return values_.data(); }

  // Throws std::invalid_argument if text that stands for a number is none.
  void add(const opc_attribute& attribute, const tf::AttrValue& value) {
    const rt::StandardFloatMode mode;  // TensorFlow's threads would widen a subnormal float to zero
    const tf::AttrValue::ListValue& list = value.list();
    const auto read = [&](const auto& one, const auto& many, const auto& convert) {
      const int count = isList(attribute) ? many.size() : 1;
      auto* items = keep<decltype(convert(one))>(count);
      for (int i = 0; i < count; ++i) items[i] = isList(attribute) ? convert(many.Get(i)) : convert(one);
      values_.push_back({items, static_cast<size_t>(count), true});
    };
    const auto number = [&](std::string_view text) { return parse(attribute, text); };
    switch (attribute.of) {
      case OPC_CLASS_BOOL:
        return read(value.b(), list.b(), [](bool truth) { return truth; });
      case OPC_CLASS_FLOAT:
        return isText(attribute) ? read(value.s(), list.s(), number)
                                 : read(value.f(), list.f(), [](double real) { return real; });
      case OPC_CLASS_COMPLEX:
        return read(value.s(), list.s(), [&](std::string_view text) {
          const size_t comma = text.find(',');
          return opc_complex{number(text.substr(0, comma)), comma == text.npos ? 0 : number(text.substr(comma + 1))};
        });
      case OPC_CLASS_STRING:
        return read(value.s(), list.s(), [](const std::string& text) { return opc_string{text.data(), text.size()}; });
      case OPC_CLASS_TYPE:
        return read(value.type(), list.type(), [](opc_type type) { return type; });
      case OPC_CLASS_SHAPE:
        return read(value.shape(), list.shape(), [&](const tf::TensorShapeProto& shape) { return shapeOf(shape); });
      default:
        return read(value.i(), list.i(), [](int64_t integer) { return integer; });
    }
  }

 private:
  template <class T>
  T* keep(int count) {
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

  opc_shape shapeOf(const tf::TensorShapeProto& shape) {
    auto* sizes = keep<int64_t>(shape.dim_size());
    for (int d = 0; d < shape.dim_size(); ++d) sizes[d] = shape.dim(d).size();
    return {shape.unknown_rank() ? -1 : shape.dim_size(), sizes};
  }

  std::vector<opc_value> values_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace opc::hosted

#endif

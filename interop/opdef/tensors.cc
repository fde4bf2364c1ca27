#include "interop/opdef/tensors.h"

#include <fmt/format.h>

#include <bit>

#include "interop/dtypes.h"

namespace opc::interop {
namespace {

using proto::Field;
using proto::Message;

// The field that holds the elements of a tensor of the kind.
std::string_view elementField(Kind kind) {
  const int bits = info(kind).bits;
  if (is(kind, kBoolean)) return "bool_val";
  if (is(kind, kString)) return "string_val";
  if (is(kind, kComplex)) return partOf(kind) == Kind::Float32 ? "scomplex_val" : "dcomplex_val";
  if (kind == Kind::Resource) return "resource_handle_val";
  if (kind == Kind::Variant) return "variant_val";
  if (is(kind, kFloat) && bits == 8) return "float8_val";
  if (is(kind, kFloat) && bits == 16) return "half_val";
  if (is(kind, kFloat)) return bits == 32 ? "float_val" : "double_val";
  if (is(kind, kUnsigned) && bits >= 32) return bits == 32 ? "uint32_val" : "uint64_val";
  return bits == 64 ? "int64_val" : "int_val";
}

// Of an element in int_val.
bool fits(int64_t value, Kind kind) {
  const bool isUnsigned = is(storedKind(kind), kUnsigned);
  const int64_t count = int64_t{1} << info(kind).bits;
  return isUnsigned ? value >= 0 && value < count : value >= -count / 2 && value < count / 2;
}

// Negative if a size is unknown.
double elementCount(const Message& shape) {
  if (shape["unknown_rank"].integer != 0) return -1;
  double count = 1;
  for (const Field* dimension : shape.all("dim")) {
    const int64_t size = dimension->message["size"].integer;
    if (size < 0) return -1;
    count = size == 0 ? 0 : count * static_cast<double>(size);
  }
  return count;
}

std::string faultOfElements(const Message& tensor, Kind kind, double count) {
  const std::string_view wanted = elementField(kind);
  double given = 0;
  for (const Field& field : tensor.fields()) {
    if (!field.name().ends_with("_val")) continue;
    if (field.name() != wanted) {
      return fmt::format("a tensor of {} has its values in {}, not {}", name(kind), wanted, field.name());
    }
    if (wanted == "int_val" && !fits(field.integer, kind)) {
      return fmt::format("{} does not fit a tensor of {}", field.integer, name(kind));
    }
    given += is(kind, kComplex) ? 0.5 : 1;
  }
  if (given > count) return fmt::format("this tensor has {} values, but its shape has room for {}", given, count);
  const auto bytes = static_cast<double>(tensor["tensor_content"].text.size());
  const double needed = count * info(kind).bits / 8;
  if (bytes == 0 || info(kind).bits < 8 || bytes == needed) return "";
  return fmt::format("this tensor has {} bytes of content, but needs {}", bytes, needed);
}

std::string littleEndian(const Field& number, size_t width) {
  auto bits = static_cast<uint64_t>(number.integer);
  if (number.schema->type == proto::Type::Float) bits = std::bit_cast<uint32_t>(static_cast<float>(number.real));
  if (number.schema->type == proto::Type::Double) bits = std::bit_cast<uint64_t>(number.real);
  std::string bytes;
  for (size_t i = 0; i < width; ++i) bytes += static_cast<char>(bits >> (8 * i));
  return bytes;
}

// The bytes of a sound tensor of fixed-width elements. The last value fills the tensor, so its repetitions are cut.
std::string contentOf(const Message& tensor, Kind kind) {
  const size_t width = info(kind).bits / 8;
  std::string bytes = tensor["tensor_content"].text;
  if (bytes.empty()) {
    for (const Field* value : tensor.all(elementField(kind))) {
      bytes += value->schema->type == proto::Type::String
                   ? value->text
                   : littleEndian(*value, is(kind, kComplex) ? width / 2 : width);
    }
  }
  if (bytes.empty()) bytes.assign(width, '\0');
  while (bytes.size() >= 2 * width &&
         bytes.compare(bytes.size() - width, width, bytes, bytes.size() - (2 * width), width) == 0) {
    bytes.resize(bytes.size() - width);
  }
  return bytes;
}

Kind kindOf(const Message& tensor) {
  const DataType type = dataTypeOfNumber(tensor["dtype"].integer).value_or(DataType());
  return type.ref ? Kind::Invalid : type.kind;
}

}  // namespace

std::string faultOfShape(const Message& shape) {
  const bool unknownRank = shape["unknown_rank"].integer != 0;
  for (const Field* dimension : shape.all("dim")) {
    if (unknownRank) return "a shape of unknown rank cannot have dimensions";
    const int64_t size = dimension->message["size"].integer;
    if (size < -1) return fmt::format("a dimension cannot have the size {}; -1 is unknown", size);
  }
  return "";
}

std::string faultOfTensor(const Message& tensor) {
  const Kind kind = kindOf(tensor);
  if (kind == Kind::Invalid) return "this tensor has no valid dtype";
  const double count = elementCount(tensor["tensor_shape"].message);
  if (count < 0) return "every size of a tensor must be known";
  return faultOfElements(tensor, kind, count);
}

bool sameTensor(const Message& a, const Message& b) {
  const Kind kind = kindOf(a);
  if (info(kind).bits < 8 || !faultOfTensor(a).empty() || !faultOfTensor(b).empty())
    return printOneLine(a) == printOneLine(b);
  return kind == kindOf(b) && printOneLine(a["tensor_shape"].message) == printOneLine(b["tensor_shape"].message) &&
         contentOf(a, kind) == contentOf(b, kind);
}

}  // namespace opc::interop

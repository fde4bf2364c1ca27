#include "interop/opdef/values.h"

#include <fmt/format.h>

#include "diagnostics/codes/signature.h"
#include "diagnostics/codes/tensorflow.h"
#include "interop/dtypes.h"
#include "interop/opdef/tensors.h"
#include "interop/proto/text.h"

namespace opc::interop {
namespace {

using proto::Field;
using proto::Message;
using proto::Type;

std::optional<ShapeValue> regularShape(const Message& shape) {
  if (!faultOfShape(shape).empty()) return std::nullopt;
  if (shape["unknown_rank"].integer != 0) return ShapeValue{};
  std::vector<int64_t> sizes;
  for (const Field* dimension : shape.all("dim")) {
    if (!dimension->message["name"].text.empty()) return std::nullopt;
    sizes.push_back(dimension->message["size"].integer);
  }
  return ShapeValue{sizes};
}

AttrValue readMessage(const Message& message, Span span, Diagnostics& diagnostics) {
  std::string fault;
  if (message.type() == Type::TensorShapeProto) {
    if (const std::optional<ShapeValue> shape = regularShape(message)) return {*shape, span};
    fault = faultOfShape(message);
  } else if (message.type() == Type::TensorProto) {
    fault = faultOfTensor(message);
  }
  if (!fault.empty()) {
    diagnostics.report(span, code::kDefaultUnusable, fault)
        .note("TensorFlow registers the op without looking at this value");
  }
  return {ProtoValue{printOneLine(message)}, span};
}

AttrValue readElement(const Field& field, Diagnostics& diagnostics) {
  switch (field.schema->type) {
    case Type::String:
      return {field.text, field.span};
    case Type::Int64:
      return {field.integer, field.span};
    case Type::Float:
      return {field.real, field.span};
    case Type::Bool:
      return {field.integer != 0, field.span};
    case Type::DataType:
      return {readDataType(field.integer, field.span, diagnostics), field.span};
    default:
      return readMessage(field.message, field.span, diagnostics);
  }
}

const proto::FieldSchema& elementField(Type owner, AttrType type) {
  return *findField(owner, findAttrKind(type)->field);
}

struct ElementWriter {
  Field& field;

  void operator()(bool value) const { field.integer = value ? 1 : 0; }
  void operator()(int64_t value) const { field.integer = value; }
  void operator()(double value) const { field.real = value; }
  void operator()(const std::string& value) const { field.text = value; }
  void operator()(Kind value) const { field.integer = info(value).number; }
  void operator()(const ShapeValue& value) const {
    field.message = Message(Type::TensorShapeProto);
    if (!value.sizes) field.message.add("unknown_rank", 1);
    for (const int64_t size : value.sizes.value_or(std::vector<int64_t>())) {
      Message dimension(Type::Dim);
      dimension.add("size", size);
      field.message.add("dim", std::move(dimension));
    }
  }
  void operator()(const ProtoValue& value) const {
    Diagnostics none;
    field.message = proto::parseString(value.text, {}, field.schema->type, none).value();
  }
  // Neither is an element that TensorFlow has.
  void operator()(const std::complex<double>&) const {}
  void operator()(const AttrValue::List&) const {}
};

void addElement(Message& message, const AttrValue& value, AttrType type) {
  Field field{&elementField(message.type(), type)};
  std::visit(ElementWriter{field}, value.value);
  message.add(std::move(field));
}

}  // namespace

std::optional<AttrValue> readAttrValue(const Field& written, AttrType type, std::string_view role,
                                       Diagnostics& diagnostics) {
  const std::string_view wanted = findAttrKind(type)->field;
  const auto mismatch = [&](Span span) {
    const std::string form = fmt::format(fmt::runtime(type.list ? "list {{ {}: ... }}" : "{}: ..."), wanted);
    diagnostics
        .report(span, code::kAttributeValueType,
                fmt::format("{} must be {} {}", role, type.list ? "a list of" : "of type", findAttrKind(type)->name))
        .note(fmt::format("an OpDef holds it as `{}`", form));
    return std::nullopt;
  };
  if (written.message.fields().empty()) {
    if (type.list) return AttrValue{AttrValue::List(), written.span};
    return mismatch(written.span);
  }
  const Field& field = written.message.fields().front();
  if (field.name() != (type.list ? "list" : wanted)) return mismatch(field.span);
  if (!type.list) return readElement(field, diagnostics);
  AttrValue::List elements;
  for (const Field& element : field.message.fields()) {
    if (element.name() != wanted) return mismatch(element.span);
    elements.push_back(readElement(element, diagnostics));
  }
  return AttrValue{std::move(elements), field.span};
}

Kind readDataType(int64_t number, Span span, Diagnostics& diagnostics) {
  const std::optional<DataType> type = dataTypeOfNumber(number);
  if (!type || type->kind == Kind::Invalid) {
    diagnostics.report(span, code::kInvalidElementType,
                       type ? "no tensor holds DT_INVALID" : fmt::format("no data type has the number {}", number));
    return Kind::Invalid;
  }
  if (!type->ref) return type->kind;
  const std::string_view name = info(type->kind).tensorflow;
  diagnostics.report(span, code::kInvalidElementType, fmt::format("{}_ref is a reference type", name))
      .note(fmt::format("only an argument can be a reference: `Ref({})` in a spec, `is_ref: true` in an OpDef", name));
  return Kind::Invalid;
}

Message writeAttrValue(const AttrValue& value, AttrType type) {
  Message message(Type::AttrValue);
  if (const auto* elements = std::get_if<AttrValue::List>(&value.value)) {
    Message list(Type::ListValue);
    for (const AttrValue& element : *elements) addElement(list, element, type);
    message.add("list", std::move(list));
  } else {
    addElement(message, value, type);
  }
  return message;
}

void normaliseProtoValues(AttrValue& value, AttrType type, Diagnostics& diagnostics) {
  if (auto* elements = std::get_if<AttrValue::List>(&value.value)) {
    for (AttrValue& element : *elements) normaliseProtoValues(element, type, diagnostics);
  } else if (const auto* written = std::get_if<ProtoValue>(&value.value)) {
    const Type schema = elementField(Type::AttrValue, type).type;
    if (const std::optional<Message> message = proto::parseString(written->text, value.span, schema, diagnostics)) {
      value = readMessage(*message, value.span, diagnostics);
    }
  }
}

}  // namespace opc::interop

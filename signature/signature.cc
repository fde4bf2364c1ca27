#include "signature/signature.h"

#include <fmt/ranges.h>
#include <utf8.h>

#include <algorithm>
#include <cmath>

#include "support/mapped.h"

namespace opc {
namespace {

bool same(double a, double b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}
bool same(const std::complex<double>& a, const std::complex<double>& b) {
  return same(a.real(), b.real()) && same(a.imag(), b.imag());
}
bool same(const AttrValue::List& a, const AttrValue::List& b) { return std::ranges::equal(a, b, sameValue); }
template <class T>
bool same(const T& a, const T& b) {
  return a == b;
}

// The shortest literal that rounds to the value. It is never an integer literal, which would have to be exact.
std::string floatText(double value, Kind kind) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  const bool single = is(kind, kFloat) && info(kind).bits <= 32;
  const std::string text = single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  const size_t exponent = text.find('e');
  if (exponent != std::string::npos) {
    return fmt::format("{}e{}", text.substr(0, exponent), std::stoi(text.substr(exponent + 1)));
  }
  return text.find('.') == std::string::npos ? text + ".0" : text;
}

template <class Items, class Describe>
std::string braced(const Items& items, Describe describeItem) {
  return fmt::format("{{{}}}", fmt::join(mapped<std::string>(items, describeItem), ", "));
}

struct ValueWriter {
  Kind kind;

  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int64_t value) const {
    return is(kind, kUnsigned) ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
  }
  std::string operator()(double value) const { return floatText(value, kind); }
  std::string operator()(const std::complex<double>& value) const {
    return fmt::format("complex({}, {})", floatText(value.real(), partOf(kind)), floatText(value.imag(), partOf(kind)));
  }
  std::string operator()(const std::string& value) const { return stringLiteral(value); }
  std::string operator()(Kind value) const { return std::string(name(value)); }
  std::string operator()(const ShapeValue& value) const {
    if (!value.sizes) return "?";
    return braced(*value.sizes, [](int64_t size) { return size == -1 ? "?" : std::to_string(size); });
  }
  std::string operator()(const ProtoValue& value) const { return stringLiteral(value.text); }
  std::string operator()(const AttrValue::List& values) const {
    return braced(values, [this](const AttrValue& item) { return std::visit(*this, item.value); });
  }
};

}  // namespace

const Attribute* Signature::findAttribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

bool Signature::isInferred(const Attribute& attribute) const {
  return std::ranges::any_of(inputs, [&](const Argument& input) {
    return (input.typeAttr == attribute.name && !input.widened) || input.lengthAttr == attribute.name;
  });
}

bool isOpen(const Argument& argument) {
  return argument.shape && !argument.shape->dimensions.empty() &&
         argument.shape->dimensions[0].form == Dimension::Form::Unknown;
}

TypeSet allowedKinds(const Attribute& attribute) {
  if (!attribute.allowed) return anyTypeSet();
  TypeSet kinds;
  for (const AttrValue& member : *attribute.allowed) {
    if (const Kind* kind = std::get_if<Kind>(&member.value)) kinds.push_back(*kind);
  }
  return withoutRepetitions(kinds);
}

bool sameValue(const AttrValue& a, const AttrValue& b) {
  const auto equalsB = [&]<class T>(const T& value) { return same(value, std::get<T>(b.value)); };
  return a.value.index() == b.value.index() && std::visit(equalsB, a.value);
}

bool hasRun(const Argument& argument) {
  return argument.shape && std::ranges::any_of(argument.shape->dimensions, &Dimension::run);
}

Signature withSizeLists(Signature signature) {
  for (const std::string& name : signature.sizeLists)
    signature.attributes.push_back({.name = name, .type = {.kind = Kind::Int64, .list = true}});
  return signature;
}

std::string describe(const Dimension& dimension) {
  return fmt::format("{}{}{}{}{}", dimension.each ? "each " : "", dimension.text, dimension.run ? "..." : "",
                     dimension.axis.empty() ? "" : "@", dimension.axis);
}

std::string describe(const Shape& shape) {
  std::vector<std::string> items(shape.batched ? 1 : 0, "...");
  for (const Dimension& dimension : shape.dimensions) items.push_back(describe(dimension));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string describe(AttrType type) {
  const std::string_view byClass[] = {name(type.kind), "type", "shape", "tensor", "func"};
  return fmt::format("{}{}", type.list ? "[]" : "", byClass[static_cast<size_t>(type.of)]);
}

std::string describe(const AttrValue& value, AttrType type) { return std::visit(ValueWriter{type.kind}, value.value); }

std::string stringLiteral(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const bool readable = utf8::is_valid(bytes.begin(), bytes.end()) && bytes.find(kByteOrderMark) == std::string::npos;
  std::string text = "\"";
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      text.append({'\\', c});
    } else if (c == '\n') {
      text += "\\n";
    } else if (c == '\t') {
      text += "\\t";
    } else if (byte < 0x20 || byte == 0x7F || (byte > 0x7F && !readable)) {
      text += fmt::format("\\x{:02x}", byte);
    } else {
      text += c;
    }
  }
  return text + '"';
}

}  // namespace opc

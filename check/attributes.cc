#include "check/attributes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "consteval/fold.h"
#include "consteval/print.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "frontend/literals.h"

namespace opc::check {
namespace {

using constant::Value;

constexpr AttrType kInt64{AttrClass::Scalar, Kind::Int64};

std::optional<AttrValue> scalarValue(ExprChecker& c, ExprId expr, Kind kind) {
  const Span span = c.file.spanOf(expr);
  const Operand x = c.assign(c.value(expr), kind, "the value");
  const Target& target = *c.run.target;
  if (x.invalid()) return std::nullopt;
  if (!x.isConstant()) {
    const Term& term = c.graph[x.term];
    if (term.form != TermForm::Constant || !term.shape.empty()) {
      c.fail(span, code::kNotConstant, "this must be a constant, `inf`, `-inf` or `nan`");
      return std::nullopt;
    }
    using Limits = std::numeric_limits<double>;
    if (term.bits.real == constant::nanBits(kind)) return AttrValue{Limits::quiet_NaN(), span};
    return AttrValue{term.bits.real == constant::infinityBits(kind, true) ? -Limits::infinity() : Limits::infinity(),
                     span};
  }
  if (is(kind, kBoolean)) return AttrValue{x.value.asBool(), span};
  if (is(kind, kString)) return AttrValue{x.value.asString(), span};
  if (is(kind, kInteger)) {
    return AttrValue{x.value.asInt64().value_or(static_cast<int64_t>(constant::encode(x.value, kind, target).real)),
                     span};
  }
  if (is(kind, kFloat)) {
    // No constant is a negative zero, but a TensorFlow default can be.
    const bool negated = c.file[expr].form == syntax::Form::Unary && c.file[expr].op == Operator::Neg;
    return AttrValue{x.value.isZero() && negated ? -0.0 : constant::toDouble(x.value), span};
  }
  const auto part = [&](Operator op) { return constant::toDouble(*constant::apply(op, {&x.value, 1}, kind, target)); };
  return AttrValue{std::complex(part(Operator::Real), part(Operator::Imag)), span};
}

std::optional<AttrValue> shapeValue(ExprChecker& c, ExprId expr) {
  const Span span = c.file.spanOf(expr);
  if (c.file[expr].form == syntax::Form::Unknown) return AttrValue{ShapeValue{}, span};
  std::vector<int64_t> sizes;
  for (const ExprId item : c.file.children(expr)) {
    if (c.file[item].form == syntax::Form::Unknown) {
      sizes.push_back(-1);
      continue;
    }
    const std::optional<AttrValue> size = scalarValue(c, item, Kind::Int64);
    if (!size) return std::nullopt;
    sizes.push_back(std::get<int64_t>(size->value));
    if (sizes.back() < 0) {
      c.findings.report(size->span, code::kSizeMismatch, "a size cannot be negative")
          .help("write ? for an unknown one");
      return std::nullopt;
    }
  }
  return AttrValue{ShapeValue{std::move(sizes)}, span};
}

std::optional<AttrValue::List> listValue(ExprChecker& c, ExprId expr, AttrType element) {
  if (c.file[expr].form != syntax::Form::List) {
    c.fail(c.file.spanOf(expr), code::kTypeMismatch, "expected a list in braces, such as {1, 2}");
    return std::nullopt;
  }
  AttrValue::List items;
  for (const ExprId item : c.file.children(expr)) {
    std::optional<AttrValue> value = attributeValue(c, item, element);
    if (!value) return std::nullopt;
    items.push_back(std::move(*value));
  }
  return items;
}

// Absent for `any`.
std::optional<AttrValue::List> allowedTypes(ExprChecker& c, ExprId expr) {
  const bool braces = c.file[expr].form == syntax::Form::List;
  AttrValue::List members;
  for (const ExprId item : braces ? c.file.children(expr) : std::span<const ExprId>(&expr, 1)) {
    const std::optional<TypeSet> set = c.typeSet(item);
    if (!set || (!braces && *set == anyTypeSet())) return std::nullopt;
    for (const Kind kind : *set) members.push_back({kind, c.file.spanOf(item)});
  }
  return members;
}

AttrType attributeType(ExprChecker& c, const syntax::Attribute& attribute) {
  const std::string_view word = c.file.textOf(attribute.type);
  if (word == "type") return {AttrClass::Type, Kind::Invalid, attribute.list};
  if (word == "shape") return {AttrClass::Shape, Kind::Invalid, attribute.list};
  if (word == "tensor") return {AttrClass::Tensor, Kind::Invalid, attribute.list};
  if (word == "func") return {AttrClass::Func, Kind::Invalid, attribute.list};
  return {AttrClass::Scalar, sized(c.type(attribute.type), *c.run.target), attribute.list};
}

}  // namespace

std::optional<AttrValue> attributeValue(ExprChecker& c, ExprId expr, AttrType type) {
  const Span span = c.file.spanOf(expr);
  const syntax::Form form = c.file[expr].form;
  if (type.list) {
    std::optional<AttrValue::List> items = listValue(c, expr, {type.of, type.kind});
    return items ? std::optional(AttrValue{std::move(*items), span}) : std::nullopt;
  }
  if (type.of == AttrClass::Scalar) return scalarValue(c, expr, type.kind);
  if (type.of == AttrClass::Type) {
    const Kind kind = c.type(expr);
    return kind != Kind::Invalid ? std::optional(AttrValue{kind, span}) : std::nullopt;
  }
  if (type.of == AttrClass::Shape && (form == syntax::Form::List || form == syntax::Form::Unknown)) {
    return shapeValue(c, expr);
  }
  const Operand text = c.assign(c.constantValue(expr, "protobuf text"), Kind::String, "protobuf text");
  return text.invalid() ? std::nullopt : std::optional(AttrValue{ProtoValue{text.value.asString()}, span});
}

Attribute declareTypeParameter(ExprChecker& c, const syntax::TypeParameter& parameter) {
  Attribute attribute{std::string(parameter.name.text),
                      parameter.name.span,
                      docOf(c, parameter.doc),
                      {AttrClass::Type, Kind::Invalid, parameter.variadic},
                      true};
  attribute.allowed = allowedTypes(c, parameter.set);
  if (parameter.defaultType) attribute.defaultValue = attributeValue(c, parameter.defaultType, attribute.type);
  return attribute;
}

Attribute declareAttribute(ExprChecker& c, const syntax::Attribute& written) {
  Attribute attribute{std::string(written.name.text), written.name.span, docOf(c, written.doc),
                      attributeType(c, written)};
  const AttrType type = attribute.type;
  // Any other kind has been reported, or will be when the signature is validated.
  if (type.of == AttrClass::Scalar && !is(type.kind, kBoolean | kNumeric | kString)) return attribute;
  if (written.minimum) {
    attribute.minimum = attributeValue(c, written.minimum, !type.list && is(type.kind, kReal) ? type : kInt64);
  }
  if (written.allowed) {
    attribute.allowed = type.of == AttrClass::Type ? allowedTypes(c, written.allowed)
                                                   : listValue(c, written.allowed, {type.of, type.kind});
  }
  if (written.defaultValue) attribute.defaultValue = attributeValue(c, written.defaultValue, type);
  return attribute;
}

Operand operandOf(ExprChecker& c, const AttrValue& value, Kind kind) {
  const auto of = [&](Value constant) { return Operand::ofConstant(value.span, kind, std::move(constant)); };
  if (const auto* truth = std::get_if<bool>(&value.value)) return of(Value::boolean(*truth));
  if (const auto* text = std::get_if<std::string>(&value.value)) return of(Value::string(*text));
  if (const auto* whole = std::get_if<int64_t>(&value.value)) {
    return of(is(kind, kUnsigned) ? Value::unsignedInteger(static_cast<uint64_t>(*whole)) : Value::integer(*whole));
  }
  if (const auto* real = std::get_if<double>(&value.value)) {
    if (std::isfinite(*real)) return of(constant::fromDouble(*real));
    return Operand::ofTerm(value.span, kind, c.nonFinite(kind, std::isnan(*real), *real < 0, value.span));
  }
  const auto complex = std::get<std::complex<double>>(value.value);
  const std::array parts = {constant::fromDouble(complex.real()), constant::fromDouble(complex.imag())};
  return of(*constant::apply(Operator::Complex, parts, Kind::UntypedFloat, *c.run.target));
}

std::optional<int64_t> positionInSet(const Attribute& attribute, const std::string& text) {
  const auto found = std::ranges::find_if(
      *attribute.allowed, [&](const AttrValue& member) { return std::get<std::string>(member.value) == text; });
  return found != attribute.allowed->end() ? std::optional(found - attribute.allowed->begin()) : std::nullopt;
}

Value asWritten(const Operand& x) {
  if (!is(x.kind, kFloat)) return x.value;
  const std::string text = constant::shortestText(x.value, x.kind);
  const Value magnitude = *constant::parseNumber(std::string_view(text).substr(text.starts_with('-') ? 1 : 0));
  return *constant::apply(text.starts_with('-') ? Operator::Neg : Operator::Plus, {&magnitude, 1}, Kind::UntypedFloat,
                          hostTarget());
}

std::string docOf(const ExprChecker& c, Span comments) {
  return comments.file ? syntax::docText(c.run.sources->text(comments)) : std::string();
}

}  // namespace opc::check

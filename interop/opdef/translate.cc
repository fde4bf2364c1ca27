#include "interop/opdef/translate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "diagnostics/codes/tensorflow.h"
#include "interop/interop.h"
#include "interop/opdef/extras.h"
#include "interop/opdef/rules.h"
#include "interop/opdef/values.h"
#include "interop/torch/read.h"

namespace opc::interop {
namespace {

Diagnostic& refuse(Span span, std::string message, Diagnostics& diagnostics) {
  return diagnostics.report(span, code::kNotExportable, std::move(message));
}

// TensorFlow's only integer attribute is an int64, and its only float a float32.
void translateNumbers(AttrValue& value, AttrType type, Diagnostics& diagnostics) {
  if (auto* elements = std::get_if<AttrValue::List>(&value.value)) {
    for (AttrValue& element : *elements) translateNumbers(element, type, diagnostics);
    return;
  }
  bool fits = true;
  const AttrValue original = value;
  if (const auto* integer = std::get_if<int64_t>(&value.value)) {
    fits = *integer >= 0 || !is(type.kind, kUnsigned);
  } else if (auto* real = std::get_if<double>(&value.value)) {
    const auto rounded = static_cast<float>(*real);
    fits = std::isinf(rounded) == std::isinf(*real) && (rounded == 0) == (*real == 0);
    *real = rounded;
  }
  if (fits) return;
  refuse(value.span,
         fmt::format("{} does not fit TensorFlow's {}", describe(original, type),
                     is(type.kind, kFloat) ? "float attribute, a float32" : "int attribute, an int64"),
         diagnostics);
}

void dropConstraints(Attribute& attribute, Diagnostics& diagnostics) {
  const auto warn = [&](std::string_view what, std::string_view why) {
    diagnostics
        .report(attribute.span, code::kNotExported,
                fmt::format("an OpDef cannot hold the {} of {}", what, attribute.name))
        .note(std::string(why));
  };
  if (attribute.allowed && attribute.type.of != AttrClass::Type && attribute.type.kind != Kind::String) {
    warn("set", "TensorFlow has sets of strings and of types only");
    attribute.allowed.reset();
  }
  if (attribute.minimum && !attribute.type.list && is(attribute.type.kind, kFloat)) {
    warn("minimum", "in TensorFlow only an int or a list has a minimum");
    attribute.minimum.reset();
  }
}

bool isLacking(Kind kind) { return kind != Kind::Invalid && info(kind).tensorflow.empty(); }

void refuseIfLacking(Kind kind, Span span, Diagnostics& diagnostics) {
  if (isLacking(kind)) refuse(span, fmt::format("TensorFlow has no {}", name(kind)), diagnostics);
}

// A set keeps the types that TensorFlow has, if there are any.
void translateTypes(Attribute& attribute, Diagnostics& diagnostics) {
  if (attribute.defaultValue) {
    const auto* list = std::get_if<AttrValue::List>(&attribute.defaultValue->value);
    for (const AttrValue& type :
         list != nullptr ? std::span(*list) : std::span(&std::as_const(*attribute.defaultValue), 1))
      refuseIfLacking(std::get<Kind>(type.value), attribute.span, diagnostics);
  }
  TypeSet lacking = allowedKinds(attribute);
  std::erase_if(lacking, [](Kind kind) { return !isLacking(kind); });
  if (lacking.empty()) return;
  if (lacking.size() == attribute.allowed->size()) {
    refuse(attribute.span, fmt::format("TensorFlow has no {}", describe(lacking)), diagnostics);
    return;
  }
  std::erase_if(*attribute.allowed, [](const AttrValue& type) { return isLacking(std::get<Kind>(type.value)); });
  diagnostics
      .report(attribute.span, code::kNotExported,
              fmt::format("an OpDef cannot hold {} in the set of {}", describe(lacking), attribute.name))
      .note("TensorFlow has no such type");
}

void translateAttribute(Attribute& attribute, Diagnostics& diagnostics) {
  AttrType& type = attribute.type;
  attribute.typeParameter = false;
  if (is(type.kind, kComplex)) {
    refuse(attribute.span, fmt::format("{} is complex, and TensorFlow has no complex attributes", attribute.name),
           diagnostics)
        .help("declare its two parts as floats");
    return;
  }
  dropConstraints(attribute, diagnostics);
  if (type.of == AttrClass::Type) translateTypes(attribute, diagnostics);
  if (attribute.defaultValue) translateNumbers(*attribute.defaultValue, type, diagnostics);
  if (attribute.minimum && !type.list) translateNumbers(*attribute.minimum, type, diagnostics);
  if (!attribute.minimum && !type.list && is(type.kind, kUnsigned)) attribute.minimum = {int64_t{0}, attribute.span};
  if (is(type.kind, kReal)) type.kind = is(type.kind, kFloat) ? Kind::Float32 : Kind::Int64;
}

// wide(T) can be written if it is always T, or always the same kind.
void translateWide(Argument& argument, const Attribute& attribute, Diagnostics& diagnostics) {
  const TypeSet kinds = allowedKinds(attribute);
  argument.widened = false;
  if (std::ranges::all_of(kinds, [](Kind kind) { return wide(kind) == kind; })) return;
  if (std::ranges::all_of(kinds, [&](Kind kind) { return wide(kind) == wide(kinds.front()); })) {
    argument.kind = wide(kinds.front());
    argument.typeAttr.clear();
    return;
  }
  refuse(argument.typeSpan, fmt::format("an OpDef cannot derive the type of {} from {}", argument.name, attribute.name),
         diagnostics)
      .note(fmt::format("wide({0}) can be exported if it is always float32, or always {0}", attribute.name))
      .help("give the argument a type attribute of its own");
}

void translateArguments(Signature& signature, Diagnostics& diagnostics) {
  const AttributeIndex attributes(signature);
  for (Argument* argument : argumentsOf(signature)) {
    argument->shape.reset();
    refuseIfLacking(argument->kind, argument->typeSpan, diagnostics);
    if (argument->optional) {
      refuse(argument->span, fmt::format("{} is optional, and TensorFlow has no optional inputs", argument->name),
             diagnostics)
          .help("require it, or declare a second op without it");
    }
    if (argument->widened) translateWide(*argument, *attributes.find(argument->typeAttr), diagnostics);
  }
}

}  // namespace

void checkFrameworkParts(const Signature& signature, Diagnostics& diagnostics) {
  torch::keptSchema(signature, diagnostics);
  const Extras extras = readExtras(signature, diagnostics);
  if (extras.name != signature.name) checkOpName(extras.name, extras.nameSpan, diagnostics);
  for (const Attribute& attribute : signature.attributes) {
    if (attribute.type.of == AttrClass::Scalar || attribute.type.of == AttrClass::Type) continue;
    AttrValue values{attribute.allowed.value_or(AttrValue::List())};
    if (attribute.defaultValue) std::get<AttrValue::List>(values.value).push_back(*attribute.defaultValue);
    normaliseProtoValues(values, attribute.type, diagnostics);
  }
}

Signature spelledOut(Signature signature) {
  const Extras extras = extrasOf(signature);
  signature.stateful = extras.stateful;
  implyMinimums(signature, ListForm::Types, EmptyDefault::Allowed);
  Diagnostics reportedBefore;
  for (Attribute& attribute : signature.attributes) {
    if (extras.noMinimum.contains(attribute.name)) attribute.minimum.reset();
    if (attribute.defaultValue) normaliseProtoValues(*attribute.defaultValue, attribute.type, reportedBefore);
  }
  return signature;
}

std::optional<Signature> inTensorFlowTerms(const Signature& original, Diagnostics& diagnostics) {
  const size_t errors = diagnostics.errorCount();
  Signature signature = spelledOut(original);
  const Extras extras = extrasOf(signature);
  checkOpName(extras.name, extras.nameSpan, diagnostics);
  signature.name = extras.name;
  signature.sizeNames.clear();
  signature.sizeLists.clear();
  signature.sizeMembers.clear();
  signature.requirements.clear();
  signature.hasBody = false;
  signature.gradient.reset();
  for (Attribute& attribute : signature.attributes) translateAttribute(attribute, diagnostics);
  translateArguments(signature, diagnostics);
  implyMinimums(signature, ListForm::Length, EmptyDefault::Allowed);
  if (signature.deprecation && !std::in_range<int32_t>(signature.deprecation->version)) {
    refuse(signature.span, "the version of @deprecated does not fit TensorFlow's int32", diagnostics);
  }
  if (diagnostics.errorCount() == errors) validateForTensorFlow(signature, diagnostics);
  if (diagnostics.errorCount() > errors) return std::nullopt;
  return signature;
}

}  // namespace opc::interop

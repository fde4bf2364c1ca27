#include "signature/gradient.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace opc {
namespace {

using Names = std::unordered_set<std::string_view>;

void keepFloats(Attribute& attribute) {
  std::vector<AttrValue> floats;
  for (const Kind kind : allowedKinds(attribute)) {
    if (!is(kind, kFloat)) continue;
    AttrValue& allowed = floats.emplace_back();  // GCC 12 warns wrongly about moving a temporary one
    allowed.value = kind;
    allowed.span = attribute.span;
  }
  attribute.allowed = std::move(floats);
  const Kind* byDefault = attribute.defaultValue ? std::get_if<Kind>(&attribute.defaultValue->value) : nullptr;
  if (byDefault != nullptr && !is(*byDefault, kFloat)) attribute.defaultValue.reset();
}

bool allowsAny(const Attribute& attribute, KindFlags flags) {
  return std::ranges::any_of(allowedKinds(attribute), [flags](Kind kind) { return is(kind, flags); });
}

Argument gradientArgument(const Argument& argument, Names& types) {
  types.insert(argument.typeAttr);
  Argument gradient = argument;
  gradient.name = "d_" + argument.name;
  gradient.doc.clear();
  gradient.optional = false;
  gradient.gradientOf.clear();
  return gradient;
}

}  // namespace

std::string gradientName(const Signature& signature) {
  if (!signature.gradient) return {};
  return signature.gradient->empty() ? signature.name + "Grad" : *signature.gradient;
}

bool mayBe(const Signature& signature, const Argument& argument, KindFlags flags) {
  if (argument.typeAttr.empty()) return is(argument.kind, flags);
  return allowsAny(*signature.findAttribute(argument.typeAttr), flags);
}

std::vector<uint32_t> differentiable(const Signature& signature, const std::vector<Argument>& arguments) {
  Names floatTypes;
  for (const Attribute& attribute : signature.attributes) {
    if (attribute.type.of == AttrClass::Type && allowsAny(attribute, kFloat)) floatTypes.insert(attribute.name);
  }
  std::vector<uint32_t> positions;
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.typeAttr.empty() ? is(argument.kind, kFloat) : floatTypes.contains(argument.typeAttr))
      positions.push_back(i);
  }
  return positions;
}

int gradientSource(const Signature& signature, const Argument& output) {
  if (output.gradientOf.empty()) return -1;
  return static_cast<int>(std::ranges::find(signature.inputs, output.gradientOf, &Argument::name) -
                          signature.inputs.begin());
}

Signature deriveSignature(const Signature& forward) {
  Signature derived{.name = forward.name + "Grad",
                    .span = forward.span,
                    .doc = fmt::format("{0}Grad is the gradient of {0}.", forward.name),
                    .attributes = forward.attributes,
                    .inputs = forward.inputs,
                    .sizeNames = forward.sizeNames,
                    .requirements = forward.requirements,
                    .hasBody = true,
                    .derived = true,
                    .acrossBatch = forward.acrossBatch};
  Names types;  // of the gradients
  for (const uint32_t i : differentiable(forward, forward.outputs)) {
    derived.inputs.push_back(gradientArgument(forward.outputs[i], types));
  }
  for (const uint32_t i : differentiable(forward, forward.inputs)) {
    derived.outputs.push_back(gradientArgument(forward.inputs[i], types));
    derived.outputs.back().gradientOf = forward.inputs[i].name;
  }
  for (Attribute& attribute : derived.attributes) {
    if (types.contains(attribute.name)) keepFloats(attribute);
  }
  return derived;
}

}  // namespace opc

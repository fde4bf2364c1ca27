#include "signature/gradient.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_set>

namespace opc {
namespace {

using Names = std::unordered_set<std::string_view>;

void keepFloats(Attribute& attribute) {
  std::vector<AttrValue> floats;
  for (const Kind kind : allowedKinds(attribute)) {
    if (!is(kind, kDifferentiable)) continue;
    AttrValue& allowed = floats.emplace_back();  // GCC 12 warns wrongly about moving a temporary one
    allowed.value = kind;
    allowed.span = attribute.span;
  }
  attribute.allowed = std::move(floats);
  const Kind* byDefault = attribute.defaultValue ? std::get_if<Kind>(&attribute.defaultValue->value) : nullptr;
  if (byDefault != nullptr && !is(*byDefault, kDifferentiable)) attribute.defaultValue.reset();
}

bool allowsAny(const Attribute& attribute, KindFlags flags) {
  return std::ranges::any_of(allowedKinds(attribute), [flags](Kind kind) { return is(kind, flags); });
}

// Only the names of the gradient are the language's own, so those of the others give way to the author's.
void makeNamesDistinct(const Signature& forward, Signature& derived) {
  std::set<std::string> taken(forward.sizeNames.begin(), forward.sizeNames.end());
  taken.insert(forward.sizeLists.begin(), forward.sizeLists.end());
  for (const SizeMember& size : forward.sizeMembers) taken.insert(size.name);
  for (const Attribute& attribute : forward.attributes) taken.insert(attribute.name);
  for (std::vector<Argument>* arguments : {&derived.inputs, &derived.outputs}) {
    for (Argument& argument : *arguments) {
      while (!taken.insert(argument.name).second) argument.name += '_';
    }
  }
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
    if (attribute.type.of == AttrClass::Type && allowsAny(attribute, kDifferentiable))
      floatTypes.insert(attribute.name);
  }
  std::vector<uint32_t> positions;
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.ref) continue;
    if (argument.typeAttr.empty() ? is(argument.kind, kDifferentiable) : floatTypes.contains(argument.typeAttr))
      positions.push_back(i);
  }
  return positions;
}

int gradientSource(const Signature& signature, const Argument& output) {
  if (output.gradientOf.empty()) return -1;
  return static_cast<int>(std::ranges::find(signature.inputs, output.gradientOf, &Argument::name) -
                          signature.inputs.begin());
}

std::vector<size_t> modelsOf(const Signature& forward, Derivation derivation) {
  std::vector<size_t> models(forward.inputs.size());
  std::iota(models.begin(), models.end(), 0);
  const auto addInputs = [&] {
    std::ranges::copy(differentiable(forward, forward.inputs), std::back_inserter(models));
  };
  for (int i = 0; i < tangentCount(derivation); ++i) addInputs();
  for (const uint32_t i : differentiable(forward, forward.outputs)) models.push_back(forward.inputs.size() + i);
  if (endsInReverse(derivation)) addInputs();
  return models;
}

Signature deriveSignature(const Signature& forward, Derivation derivation) {
  // By Derivation.
  constexpr std::string_view kSuffixes[] = {"", "Grad", "Jvp", "Hvp", "Jvp2"};
  constexpr std::string_view kMeanings[] = {"", "the gradient", "the derivative along a direction",
                                            "the gradient of the derivative along a direction",
                                            "the second derivative along two directions"};
  const std::string name = forward.name + std::string(kSuffixes[static_cast<size_t>(derivation)]);
  Signature derived{
      .name = name,
      .span = forward.span,
      .doc = fmt::format("{} is {} of {}.", name, kMeanings[static_cast<size_t>(derivation)], forward.name),
      .attributes = forward.attributes,
      .inputs = forward.inputs,
      .sizeNames = forward.sizeNames,
      .sizeLists = forward.sizeLists,
      .sizeMembers = forward.sizeMembers,
      .requirements = forward.requirements,
      .hasBody = true,
      .derivation = derivation,
      .origin = forward.name,
      .acrossBatch = forward.acrossBatch};
  for (Argument& input : derived.inputs) input.ref = false;
  Names types;  // of the derivatives
  const auto add = [&](std::vector<Argument>& to, const std::vector<Argument>& models, std::string_view prefix) {
    for (const uint32_t i : differentiable(forward, models)) {
      types.insert(models[i].typeAttr);
      Argument& argument = to.emplace_back(models[i]);
      argument.name.insert(0, prefix);
      argument.doc.clear();
      argument.optional = argument.optional && &to == &derived.inputs;
      argument.gradientOf = &to == &derived.outputs && &models == &forward.inputs ? models[i].name : "";
    }
  };
  for (int i = 0; i < tangentCount(derivation); ++i) add(derived.inputs, forward.inputs, i == 0 ? "t_" : "s_");
  if (endsInReverse(derivation)) {
    add(derived.inputs, forward.outputs, "d_");
    add(derived.outputs, forward.inputs, "d_");
  } else {
    add(derived.outputs, forward.outputs, "t_");
  }
  if (isFurther(derivation)) makeNamesDistinct(forward, derived);
  for (Attribute& attribute : derived.attributes) {
    if (types.contains(attribute.name)) keepFloats(attribute);
  }
  return derived;
}

void nameOpenSizes(Signature& derived) {
  const auto isTaken = [&](const std::string& name) {
    return derived.findAttribute(name) != nullptr || std::ranges::count(derived.sizeNames, name) > 0 ||
           std::ranges::count(derived.inputs, name, &Argument::name) > 0;
  };
  for (Argument& input : derived.inputs) {
    if (!input.shape || !isOpen(input)) continue;
    std::string name = "rows_of_" + input.name;
    while (isTaken(name)) name += '_';
    input.shape->dimensions[0].form = Dimension::Form::Name;
    input.shape->dimensions[0].text = derived.sizeNames.emplace_back(name);
  }
}

int sizeOfOpenOutput(const Signature& forward, const Signature& gradient, uint32_t output) {
  const std::vector<uint32_t> floats = differentiable(forward, forward.outputs);
  const auto found = std::ranges::find(floats, output);
  if (found == floats.end() || !isOpen(forward.outputs[output]) || gradient.outputs[0].gradientOf.empty()) return -1;
  const std::optional<Shape>& shape = (gradient.inputs.end() - (floats.end() - found))->shape;
  if (!shape) return -1;
  const auto size = std::ranges::find(gradient.sizeNames, shape->dimensions[0].text);
  return size == gradient.sizeNames.end() ? -1 : static_cast<int>(size - gradient.sizeNames.begin());
}

}  // namespace opc

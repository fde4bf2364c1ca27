#include "signature/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "diagnostics/codes/signature.h"
#include "signature/members.h"
#include "support/mapped.h"

namespace opc {
namespace {

constexpr size_t kMostListed = 24;
// Looking for a near name costs a pass over the attributes, so only the first mistakes of an op get one.
constexpr size_t kMostSuggestions = 20;

Span orElse(Span span, Span fallback) { return span.file ? span : fallback; }

// Whoever left a type unresolved has reported it.
bool unresolved(AttrType type) { return type.of == AttrClass::Scalar && type.kind == Kind::Invalid; }
bool unresolved(const AttrValue& value) {
  const Kind* kind = std::get_if<Kind>(&value.value);
  return kind != nullptr && *kind == Kind::Invalid;
}

bool isScalar(AttrType type, KindFlags flags) {
  return type.of == AttrClass::Scalar && !type.list && is(type.kind, flags);
}

AttrType elementOf(AttrType type) { return {type.of, type.kind, false}; }

template <class... Alternatives>
bool holds(const AttrValue& value) {
  return (std::holds_alternative<Alternatives>(value.value) || ...);
}

bool hasType(const AttrValue& value, AttrType element) {
  switch (element.of) {
    case AttrClass::Scalar:
      break;
    case AttrClass::Type:
      return holds<Kind>(value);
    case AttrClass::Shape:
      return holds<ShapeValue, ProtoValue>(value);
    case AttrClass::Tensor:
    case AttrClass::Func:
      return holds<ProtoValue>(value);
  }
  if (is(element.kind, kBoolean)) return holds<bool>(value);
  if (is(element.kind, kInteger)) return holds<int64_t>(value);
  if (is(element.kind, kFloat)) return holds<double>(value);
  if (is(element.kind, kComplex)) return holds<std::complex<double>>(value);
  return holds<std::string>(value);
}

bool isNegative(const AttrValue& value) {
  const int64_t* number = std::get_if<int64_t>(&value.value);
  return number != nullptr && *number < 0;
}

class Validator {
 public:
  Validator(const Signature& signature, Diagnostics& diagnostics) : signature_(signature), diagnostics_(diagnostics) {}

  void run() {
    for (const Attribute& attribute : signature_.attributes) {
      declare(attribute.name, attribute.span, attribute.typeParameter ? "a type parameter" : "an attribute");
      checkAttribute(attribute);
    }
    for (const Argument& input : signature_.inputs) checkArgument(input, "an input");
    for (const Argument& output : signature_.outputs) checkArgument(output, "an output");
  }

 private:
  struct Declared {
    Span span;
    std::string_view role;
  };

  void declare(std::string_view name, Span span, std::string_view role) {
    if (name == "_") return;
    const auto [entry, isNew] = names_.emplace(name, Declared{span, role});
    if (isNew) return;
    Declared first = entry->second;
    Declared second{span, role};
    if (second.span < first.span) std::swap(first, second);
    diagnostics_
        .report(second.span, code::kDuplicateName, fmt::format("{} is already the name of {}", name, first.role))
        .related(first.span, "first declared here")
        .note("the attributes, inputs and outputs of an op share one namespace");
  }

  void checkAttribute(const Attribute& attribute) {
    const AttrType type = attribute.type;
    if (unresolved(type)) return;
    if (type.of == AttrClass::Scalar && (!is(type.kind, kBoolean | kNumeric | kString) || is(type.kind, kSmall))) {
      diagnostics_
          .report(attribute.span, code::kInvalidAttributeType,
                  fmt::format("an attribute cannot have the type {}", describe(type)))
          .note(is(type.kind, kSmall) ? "a small kind is for tensors only"
                                      : "an attribute is a boolean, a number, a string, a type, a shape, a tensor, a "
                                        "func or a list of these");
      return;
    }
    const bool minimumUsable = attribute.minimum && checkMinimum(attribute);
    const bool setUsable = attribute.allowed && checkAllowed(attribute);
    if (!attribute.defaultValue) return;
    const std::optional<std::span<const AttrValue>> elements = checkDefaultType(attribute);
    if (!elements) return;
    if (minimumUsable) checkDefaultMeetsMinimum(attribute, elements->size());
    if (setUsable) checkDefaultAllowed(attribute, *elements);
    if (type.of == AttrClass::Type && !attribute.allowed) checkDefaultInAny(*elements, attribute.span);
  }

  bool checkMinimum(const Attribute& attribute) {
    const AttrValue& minimum = *attribute.minimum;
    const Span span = orElse(minimum.span, attribute.span);
    if (!attribute.type.list && !isScalar(attribute.type, kReal)) {
      diagnostics_
          .report(span, code::kInvalidMinimum,
                  fmt::format("{} has the type {}, which has no minimum", attribute.name, describe(attribute.type)))
          .note("a minimum bounds a number or the length of a list");
      return false;
    }
    if (!attribute.type.list) return checkElement(attribute, minimum, "the minimum");
    if (holds<int64_t>(minimum) && !isNegative(minimum)) return true;
    diagnostics_.report(span, code::kInvalidMinimum,
                        fmt::format("the list {} cannot have the minimum length {}", attribute.name,
                                    describe(minimum, {AttrClass::Scalar, Kind::Int64})));
    return false;
  }

  bool checkAllowed(const Attribute& attribute) {
    if (attribute.allowed->empty()) {
      diagnostics_.report(attribute.span, code::kEmptySet, fmt::format("{} allows no value", attribute.name));
      return false;
    }
    return checkElements(attribute, *attribute.allowed, "a member of the set");
  }

  bool checkElements(const Attribute& attribute, std::span<const AttrValue> values, std::string_view role) {
    bool fine = true;
    for (const AttrValue& value : values) fine = checkElement(attribute, value, role) && fine;
    return fine;
  }

  bool checkElement(const Attribute& attribute, const AttrValue& value, std::string_view role) {
    if (unresolved(value)) return false;
    const Span span = orElse(value.span, attribute.span);
    const AttrType element = elementOf(attribute.type);
    if (!hasType(value, element)) {
      diagnostics_.report(span, code::kAttributeValueType,
                          fmt::format("{} of {} must have the type {}", role, attribute.name, describe(element)));
      return false;
    }
    const Kind* kind = std::get_if<Kind>(&value.value);
    return kind == nullptr || checkTensorKind(*kind, span);
  }

  bool checkTensorKind(Kind kind, Span span) {
    if (tensorCanHold(kind)) return true;
    Diagnostic& error =
        diagnostics_.report(span, code::kInvalidElementType, fmt::format("no tensor holds {}", name(kind)));
    if (is(kind, kWordSized)) {
      error.note("its width depends on the target")
          .help(is(kind, kUnsigned) ? "write uint32 or uint64" : "write int32 or int64");
    }
    return false;
  }

  // The elements of a well-typed default; a single value is its own element.
  std::optional<std::span<const AttrValue>> checkDefaultType(const Attribute& attribute) {
    const AttrValue& value = *attribute.defaultValue;
    if (unresolved(value)) return std::nullopt;
    std::span<const AttrValue> elements(&value, 1);
    if (attribute.type.list) {
      const auto* list = std::get_if<AttrValue::List>(&value.value);
      if (list == nullptr) {
        diagnostics_.report(orElse(value.span, attribute.span), code::kAttributeValueType,
                            fmt::format("the default of {} must be a list", attribute.name));
        return std::nullopt;
      }
      elements = *list;
    }
    if (!checkElements(attribute, elements, attribute.type.list ? "an element of the default" : "the default")) {
      return std::nullopt;
    }
    return elements;
  }

  void checkDefaultMeetsMinimum(const Attribute& attribute, size_t length) {
    const AttrValue& value = *attribute.defaultValue;
    const AttrValue& minimum = *attribute.minimum;
    std::string message;
    if (attribute.type.list) {
      const int64_t least = std::get<int64_t>(minimum.value);
      if (static_cast<int64_t>(length) >= least) return;
      message = fmt::format("the default of {} has length {}, below its minimum {}", attribute.name, length, least);
    } else {
      if (atLeast(value, minimum, attribute.type.kind)) return;
      message = fmt::format("the default {} of {} is below its minimum {}", describe(value, attribute.type),
                            attribute.name, describe(minimum, attribute.type));
    }
    Diagnostic& error = diagnostics_.report(orElse(value.span, attribute.span), code::kDefaultBelowMinimum, message);
    if (minimum.span.file) error.related(minimum.span, "the minimum comes from here");
  }

  void checkDefaultAllowed(const Attribute& attribute, std::span<const AttrValue> elements) {
    const AttrType type = elementOf(attribute.type);
    std::unordered_set<std::string> members;
    std::string listed;
    for (const AttrValue& member : *attribute.allowed) {
      const std::string text = describe(member, type);
      if (!members.insert(text).second || members.size() > kMostListed + 1) continue;
      listed.append(listed.empty() ? "" : ", ").append(members.size() > kMostListed ? "..." : text);
    }
    for (const AttrValue& element : elements) {
      const std::string text = describe(element, type);
      if (members.contains(text)) continue;
      diagnostics_
          .report(orElse(element.span, attribute.span), code::kDefaultNotAllowed,
                  fmt::format("the default {} is not a value that {} allows", text, attribute.name))
          .note(fmt::format("{} of {} allows {}", attribute.name, signature_.name, listed));
    }
  }

  void checkDefaultInAny(std::span<const AttrValue> elements, Span span) {
    for (const AttrValue& element : elements) {
      const Kind kind = std::get<Kind>(element.value);
      if (contains(anyTypeSet(), kind)) continue;
      diagnostics_
          .report(orElse(element.span, span), code::kDefaultNotAllowed,
                  fmt::format("the default {} is not in `any`", name(kind)))
          .help(fmt::format("write the set as `any | {}`", name(kind)));
    }
  }

  void checkArgument(const Argument& argument, std::string_view role) {
    declare(argument.name, argument.span, role);
    const Attribute* type = checkType(argument);
    if (argument.lengthAttr.empty()) return;
    checkLength(argument);
    if (type != nullptr && type->type.list) {
      diagnostics_
          .report(orElse(argument.lengthSpan, argument.span), code::kInvalidLength,
                  fmt::format("{} cannot have a length, since {} is a list of types", argument.name, type->name))
          .related(type->span, "this gives one tensor for each type");
    }
  }

  // The attribute that gives the argument its type, if there is one.
  const Attribute* checkType(const Argument& argument) {
    const Span span = orElse(argument.typeSpan, argument.span);
    if (argument.typeAttr.empty()) {
      if (argument.kind != Kind::Invalid) checkTensorKind(argument.kind, span);
      return nullptr;
    }
    const Attribute* attribute = lookUp(argument.typeAttr, span, "a type or an attribute");
    if (attribute == nullptr) return nullptr;
    if (attribute->type.of == AttrClass::Type && !(argument.widened && attribute->type.list)) return attribute;
    diagnostics_.report(span, code::kNotATypeAttribute, fmt::format("{} is not a type", attribute->name))
        .related(attribute->span, fmt::format("an attribute of type {}", describe(attribute->type)));
    return nullptr;
  }

  void checkLength(const Argument& argument) {
    const Span span = orElse(argument.lengthSpan, argument.span);
    const Attribute* length = lookUp(argument.lengthAttr, span, "an attribute");
    if (length == nullptr) return;
    if (!isScalar(length->type, kInteger)) {
      diagnostics_
          .report(span, code::kInvalidLength, fmt::format("the length {} is not an integer attribute", length->name))
          .related(length->span, fmt::format("an attribute of type {}", describe(length->type)));
      return;
    }
    const std::optional<AttrValue>& lowest = length->minimum ? length->minimum : length->defaultValue;
    if (!lowest || is(length->type.kind, kUnsigned) || !isNegative(*lowest)) return;
    if (!negativeLengths_.insert(length).second) return;
    diagnostics_
        .report(orElse(lowest->span, length->span), code::kInvalidLength,
                fmt::format("the {} of {} is negative, but it is a length", length->minimum ? "minimum" : "default",
                            length->name))
        .related(span, fmt::format("the length of {}", argument.name));
  }

  // Null if the attribute is missing or its type unresolved.
  const Attribute* lookUp(std::string_view name, Span span, std::string_view wanted) {
    if (const Attribute* found = attributes_.find(name)) return unresolved(found->type) ? nullptr : found;
    if (!missing_.insert(name).second) return nullptr;
    Diagnostic& error = diagnostics_.report(span, code::kUnknownAttribute,
                                            fmt::format("{} is not {} of {}", name, wanted, signature_.name));
    if (missing_.size() <= kMostSuggestions)
      error.suggest(name, mapped<std::string_view>(signature_.attributes, &Attribute::name));
    return nullptr;
  }

  const Signature& signature_;
  Diagnostics& diagnostics_;
  std::unordered_map<std::string_view, Declared> names_;
  AttributeIndex attributes_{signature_};
  // Each of these is reported once, however many arguments use it.
  std::unordered_set<std::string_view> missing_;
  std::unordered_set<const Attribute*> negativeLengths_;
};

}  // namespace

bool atLeast(const AttrValue& value, const AttrValue& minimum, Kind kind) {
  if (is(kind, kFloat)) return std::get<double>(value.value) >= std::get<double>(minimum.value);
  const int64_t a = std::get<int64_t>(value.value);
  const int64_t b = std::get<int64_t>(minimum.value);
  return is(kind, kUnsigned) ? static_cast<uint64_t>(a) >= static_cast<uint64_t>(b) : a >= b;
}

void validate(const Signature& signature, Diagnostics& diagnostics) { Validator(signature, diagnostics).run(); }

}  // namespace opc

#include "lsp/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "consteval/fit.h"
#include "driver/constant_text.h"
#include "frontend/literals.h"
#include "lsp/markdown.h"
#include "lsp/names.h"

namespace opc::lsp {
namespace {

using Sort = Definition::Sort;
using Binding = check::Record::Binding;

constexpr size_t kMostAlternatives = 16;

// Adds the value of an expression without declared names, after `prefix`, if it has one.
void addValue(Description& description, std::string_view expression, const Target& target,
              const std::string& prefix = "") {
  Sources sources;
  Diagnostics ignored;
  const Target* const targets[] = {&target};
  check::Checker checker(sources, targets, ignored);
  if (const std::optional<check::Constant> constant = checker.evaluate(sources.add("", std::string(expression)))) {
    description.facts.push_back(prefix + driver::constantText(constant->value, constant->kind));
  }
}

// A float default as it is stored, which is seldom as it is written.
void addDefault(Description& description, const Attribute& attribute) {
  if (!attribute.defaultValue) return;
  const auto* number = std::get_if<double>(&attribute.defaultValue->value);
  description.facts.push_back("default " +
                              (number != nullptr && std::isfinite(*number)
                                   ? driver::constantText(constant::fromDouble(*number), attribute.type.kind)
                                   : describe(*attribute.defaultValue, attribute.type)));
}

std::string typeText(const Binding& binding) {
  if (binding.value) return driver::constantText(*binding.value, binding.kind);
  const std::string shape = binding.shape.empty() ? "" : fmt::format("[{}]", fmt::join(binding.shape, ", "));
  return fmt::format("{}{}{}", binding.weak ? "weak " : "", name(binding.kind), shape);
}

// One line for each type that the name has, with the choices of type parameters that tell it from the others.
void addTypes(Description& description, const std::vector<Binding>& bindings) {
  const std::vector<Attribute>& attributes = bindings.front().owner->attributes;
  using Alternative = std::pair<std::string, std::vector<TypeSet>>;
  std::vector<Alternative> alternatives;
  for (const Binding& binding : bindings) {
    const std::string text = typeText(binding);
    auto found = std::ranges::find(alternatives, text, &Alternative::first);
    if (found == alternatives.end()) {
      if (alternatives.size() > kMostAlternatives) continue;
      found = alternatives.emplace(found, text, std::vector<TypeSet>(attributes.size()));
    }
    for (size_t i = 0; i < attributes.size(); ++i) {
      if (!contains(found->second[i], binding.types[i])) found->second[i].push_back(binding.types[i]);
    }
  }
  for (const auto& [text, choices] : alternatives) {
    std::vector<std::string> conditions;
    for (size_t i = 0; i < attributes.size(); ++i) {
      const auto agrees = [&, &kinds = choices[i]](const Alternative& other) { return other.second[i] == kinds; };
      if (std::ranges::all_of(alternatives, agrees)) continue;
      conditions.push_back(fmt::format("{} = {}", attributes[i].name, opc::describe(choices[i])));
    }
    description.facts.push_back(conditions.empty() ? text
                                                   : fmt::format("{}  when {}", text, fmt::join(conditions, " and ")));
  }
  if (alternatives.size() > kMostAlternatives) description.facts.back() = "and others";
}

std::string familyOf(Kind kind) {
  if (is(kind, kOpaque | kString)) return "No op with a body has a tensor of it.";
  if (is(kind, kBoolean)) return "A boolean.";
  if (is(kind, kComplex)) return fmt::format("A complex number of two `{}`.", name(partOf(kind)));
  if (is(kind, kQuantized))
    return fmt::format("A quantized `{}`. It converts and compares for equality.", name(info(kind).base));
  const std::string storage =
      is(kind, kNarrow) ? fmt::format(" It is for storage, and computes as `{}`.", name(wide(kind))) : "";
  if (is(kind, kInteger)) {
    return fmt::format("{} integer{}.{}", is(kind, kUnsigned) ? "An unsigned" : "A signed",
                       is(kind, kWordSized) ? " as wide as the target's word. No tensor holds it" : "", storage);
  }
  constexpr std::string_view kLacks[] = {"", ", and no infinity", ", and no infinity or -0", ", and no infinity or NaN",
                                         ", and no infinity, sign or zero"};  // by Encoding
  const FloatFormat& format = info(kind).format;
  return fmt::format("A float with {} bits of exponent and {} of fraction{}.{}", format.exponentBits,
                     format.fractionBits, kLacks[static_cast<size_t>(format.encoding)], storage);
}

void addProperty(Description& description, const Word& property, Kind kind, const Target& target) {
  const std::string expression = fmt::format("{}.{}", name(kind), property.name);
  addValue(description, expression, target, expression + " = ");
}

}  // namespace

const Looks& looksOf(Sort sort) {
  enum { kPackage = 4, kClass = 5, kProperty = 7, kField = 8, kInterface = 11, kFunction = 12, kConstant = 14 };
  static const std::map<Sort, Looks> kLooks = {
      {Sort::Import, {Icon::Module, kPackage}},
      {Sort::Const, {Icon::Constant, kConstant}},
      {Sort::Set, {Icon::Interface, kInterface}},
      {Sort::Func, {Icon::Function, kFunction}},
      {Sort::Op, {Icon::Function, kClass}},
      {Sort::Type, {Icon::TypeParameter, kInterface}},
      {Sort::Attribute, {Icon::Property, kProperty}},
      {Sort::Input, {Icon::Variable, kField, "input"}},
      {Sort::Output, {Icon::Variable, kField, "output"}},
      {Sort::Parameter, {Icon::Variable, kField}},
      {Sort::Size, {Icon::Variable, 0, "size, or list of sizes, as weak int64"}},
      {Sort::Binding, {Icon::Variable, 0}},
      {Sort::Index, {Icon::Variable, 0, "index from 0, a weak int64"}},
  };
  return kLooks.at(sort);
}

std::string render(const Description& description, bool markdown) {
  std::vector<std::string> parts;
  const auto addCode = [&](const std::string& text, std::string_view language) {
    if (!text.empty()) parts.push_back(markdown ? fenced(text, language) : text);
  };
  addCode(description.declaration, "op");
  addCode(fmt::format("{}", fmt::join(description.facts, "\n")), "text");
  if (!description.doc.empty()) parts.push_back(markdown ? escapedProse(description.doc) : description.doc);
  return fmt::format("{}", fmt::join(parts, "\n\n"));
}

Description describe(const Analysis& analysis, const Definition& definition) {
  constexpr size_t kLongestDoc = 16'384;  // a thousand completions may share one
  const check::Record& record = analysis.record;
  const Span key = definition.name.span;
  Description description{definition.declaration};
  if (definition.doc.file)
    description.doc = syntax::docText(analysis.sources.text(definition.doc).substr(0, kLongestDoc));
  if (const std::string_view role = looksOf(definition.sort).role; !role.empty()) description.facts.emplace_back(role);
  if (const TypeSet kinds = kindsOf(analysis, definition); !kinds.empty())
    description.facts.push_back(opc::describe(kinds));
  if (const auto found = record.constants.find(key); found != record.constants.end()) {
    description.facts.push_back(driver::constantText(found->second.value, found->second.kind));
  }
  if (const auto found = record.attributes.find(key); found != record.attributes.end())
    addDefault(description, *found->second);
  if (definition.sort == Sort::Binding || definition.sort == Sort::Size) record.completeAt(key);
  if (const auto found = record.bindings.find(key); found != record.bindings.end())
    addTypes(description, found->second);
  return description;
}

Description describe(const Word& word) { return {std::string(word.usage), {}, std::string(word.doc)}; }

std::optional<Description> describePredeclared(std::string_view name, const Target& target) {
  if (const std::optional<Kind> kind = findKind(name)) {
    Description description{std::string(opc::name(*kind)), {}, familyOf(*kind)};
    for (const Word& property : properties()) addProperty(description, property, *kind, target);
    return description;
  }
  const Word* builtin = findWord(builtins(), name);
  const auto set = std::ranges::find(predeclaredSets(), name, &NamedTypeSet::name);
  if (set != predeclaredSets().end()) {
    return Description{fmt::format("type {} = {}", name, opc::describe(set->kinds)), {}, "A predeclared set of types."};
  }
  if (builtin == nullptr) return std::nullopt;
  Description description = describe(*builtin);
  if (builtin->usage == name) addValue(description, name, target);
  return description;
}

Description describeProperty(const Word& property, const TypeSet& kinds, const Target& target) {
  Description description = describe(property);
  for (const Kind kind : kinds) addProperty(description, property, kind, target);
  return description;
}

std::optional<Description> describeToken(Analysis& analysis, Tokens::Index token) {
  using enum syntax::TokenKind;
  const Outline& outline = analysis.outlineOf(analysis.root);
  const Tokens& tokens = outline.tokens;
  const Target& target = *analysis.options.targets.front();
  const std::string_view text = tokens.textOf(token);
  const auto among = [&](std::span<const Word> words) {
    const Word* word = findWord(words, text);
    return word != nullptr ? std::optional(describe(*word)) : std::nullopt;
  };
  if (const Definition* definition = definitionOf(analysis, token)) return describe(analysis, *definition);
  if (!tokens.is(token, Name)) {
    Description literal;
    addValue(literal, text, target);
    return literal.facts.empty() ? std::nullopt : std::optional(literal);
  }
  if (tokens.is(token - 1, Dot)) {
    const Word* property = findWord(properties(), text);
    const TypeSet kinds = baseOf(analysis, token - 1).kinds;
    return property != nullptr && !kinds.empty() ? std::optional(describeProperty(*property, kinds, target))
                                                 : std::nullopt;
  }
  if (startsAnnotation(tokens, token - 1)) return among(annotations());
  if (isKeyword(outline, token)) return among(keywords());
  if (tokens.is(token + 1, LeftParen) && findWord(builtins(), text) != nullptr)
    return among(builtins());  // not the set `any`
  if (std::optional<Description> predeclared = describePredeclared(text, target)) return predeclared;
  return precedesAttributeType(tokens, token - 1) ? among(attributeTypes()) : std::nullopt;
}

}  // namespace opc::lsp

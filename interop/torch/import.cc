#include "interop/torch/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "diagnostics/codes/tensorflow.h"
#include "interop/characters.h"
#include "interop/names.h"
#include "interop/torch/defaults.h"

namespace opc::interop::torch {
namespace {

// rms_norm.out is RmsNormOut. The underscores at either end of a part stay, as in `add_` and `_pad`.
std::string camelCase(std::string_view name) {
  std::string camel;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool joins =
        name[i] == '_' && i > 0 && isAlphanumeric(name[i - 1]) && i + 1 < name.size() && isAlphanumeric(name[i + 1]);
    if (!joins && name[i] != '.') camel += i == 0 || !isAlphanumeric(name[i - 1]) ? toUpper(name[i]) : name[i];
  }
  return camel;
}

// Of Tensor, Tensor[] and Tensor?[], each perhaps optional.
bool isTensors(const Type& type) {
  const Type& value = withoutOptional(type);
  return (value.is(kList) ? withoutOptional(value.parts[0]) : value).is("Tensor");
}

std::optional<AttrType> attributeType(const Type& type) {
  const bool isList = type.is(kList);
  const std::string& name = (isList ? type.parts[0] : type).name;
  if (name == "ScalarType") return AttrType{AttrClass::Type, Kind::Invalid, isList};
  const Kind kind = isOneOf(name, {"int", "SymInt"})     ? Kind::Int64
                    : isOneOf(name, {"float", "Scalar"}) ? Kind::Float64
                    : isOneOf(name, {"bool", "SymBool"}) ? Kind::Bool
                    : name == "str"                      ? Kind::String
                                                         : Kind::Invalid;
  return kind == Kind::Invalid ? std::nullopt : std::optional(AttrType{AttrClass::Scalar, kind, isList});
}

// PyTorch lets a scalar have a default of any type.
std::optional<AttrValue> attributeValue(const Constant& constant, AttrType type) {
  if (const auto* integer = std::get_if<int64_t>(&constant)) {
    if (type.kind == Kind::Int64) return AttrValue{*integer};
    if (type.kind == Kind::Float64) return AttrValue{static_cast<double>(*integer)};
    if (const std::optional<Kind> kind = kindOfScalarType(*integer); kind && type.of == AttrClass::Type)
      return AttrValue{*kind};
  }
  if (const auto* real = std::get_if<double>(&constant); real && type.kind == Kind::Float64) return AttrValue{*real};
  if (const auto* truth = std::get_if<bool>(&constant); truth && type.kind == Kind::Bool) return AttrValue{*truth};
  if (const auto* text = std::get_if<std::string>(&constant); text && type.kind == Kind::String)
    return AttrValue{*text};
  return std::nullopt;
}

std::optional<AttrValue> attributeDefault(const Default& value, AttrType type) {
  constexpr size_t kMostRepeats = 64;
  if (type.list != value.length.has_value()) return std::nullopt;
  if (!type.list) return attributeValue(value.items[0], type);
  if (*value.length > std::max(value.items.size(), kMostRepeats)) return std::nullopt;
  AttrValue::List list;
  for (size_t i = 0; i < *value.length; ++i) {
    const std::optional<AttrValue> item = attributeValue(value.items[i % value.items.size()], type);
    if (!item) return std::nullopt;
    list.push_back(*item);
  }
  return AttrValue{std::move(list)};
}

class Importer {
 public:
  explicit Importer(const Schema& schema) : schema_(schema) {
    for (const KindInfo& row : kindTable()) taken_.emplace(row.name);
    for (const Parameter& argument : schema.arguments) names_.push_back(freshName(argument.name, taken_));
  }

  Signature import() && {
    const auto tensors = std::ranges::count_if(schema_.arguments, isTensors, &Parameter::type);
    for (size_t i = 0; i < names_.size(); ++i) {
      const Parameter& argument = schema_.arguments[i];
      if (isTensors(argument.type)) addInput(argument, names_[i], tensors == 1);
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      if (!isTensors(schema_.arguments[i].type)) addAttribute(schema_.arguments[i], names_[i]);
    }
    for (size_t i = 0; i < schema_.results.size(); ++i) addOutput(schema_.results[i], i);
    std::ranges::stable_sort(op_.attributes, std::greater(), &Attribute::typeParameter);
    if (!leftOut_.empty()) op_.doc = fmt::format("Only the schema has {}.", fmt::join(leftOut_, ", "));
    return std::move(op_);
  }

 private:
  std::string add(Attribute attribute) {
    attribute.name = freshName(attribute.name, taken_);
    return op_.attributes.emplace_back(std::move(attribute)).name;
  }

  std::string addLength(std::string_view suffix) {
    return add({.name = fmt::format("N{}", suffix),
                .type = {AttrClass::Scalar, Kind::Int64},
                .minimum = AttrValue{int64_t{0}}});
  }

  void addInput(const Parameter& argument, const std::string& name, bool isOnlyTensor) {
    const std::string suffix = isOnlyTensor ? "" : name;
    const bool isList = withoutOptional(argument.type).is(kList);
    // A list that is left out is an empty one.
    Argument input{.name = name, .ref = argument.isMarkedWritten(), .optional = !isList && argument.type.is(kOptional)};
    // Without a tensor there is no type to infer.
    const bool mayLack = isList || input.optional;
    input.typeAttr = add({.name = "T" + suffix,
                          .type = {AttrClass::Type},
                          .typeParameter = true,
                          .defaultValue = mayLack ? std::optional(AttrValue{Kind::Float32}) : std::nullopt});
    if (isList) input.lengthAttr = addLength(suffix);
    if (!argument.alias.empty()) aliased_.emplace(argument.alias, op_.inputs.size());
    op_.inputs.push_back(std::move(input));
  }

  void addAttribute(const Parameter& argument, const std::string& name) {
    const std::optional<AttrType> type = attributeType(withoutOptional(argument.type));
    if (!type) return leftOut_.push_back(fmt::format("`{} {}`", describe(argument.type), argument.name));
    op_.attributes.push_back({.name = name, .type = *type});
    if (argument.defaultValue) op_.attributes.back().defaultValue = attributeDefault(*argument.defaultValue, *type);
  }

  // A schema does not say what type a result has. It gets that of the input that it is a view of, or else of the first
  // that is always there.
  void addOutput(const Parameter& result, size_t index) {
    const auto viewed = aliased_.find(result.alias);
    if (result.written && viewed != aliased_.end()) return;
    if (!isTensors(result.type)) return leftOut_.push_back(fmt::format("the result `{}`", describe(result.type)));
    const std::string unnamed = schema_.results.size() == 1 ? "result" : fmt::format("result{}", index + 1);
    Argument output{.name = freshName(result.name.empty() ? unnamed : result.name, taken_)};
    if (op_.inputs.empty()) {
      output.typeAttr =
          add({.name = "T" + output.name, .type = {AttrClass::Type}, .defaultValue = AttrValue{Kind::Float32}});
    } else {
      const auto first = std::ranges::min_element(op_.inputs, {}, &Argument::optional);
      output.typeAttr = (viewed != aliased_.end() ? op_.inputs[viewed->second] : *first).typeAttr;
    }
    if (withoutOptional(result.type).is(kList)) output.lengthAttr = addLength(output.name);
    op_.outputs.push_back(std::move(output));
  }

  const Schema& schema_;
  Signature op_;
  std::unordered_set<std::string> taken_ = {"any", "type", "nil", "true", "false", "ref"};
  std::vector<std::string> names_;         // of the arguments
  std::map<std::string, size_t> aliased_;  // the inputs, by their marks
  std::vector<std::string> leftOut_;
};

}  // namespace

Signature importSchema(const Schema& schema, std::unordered_set<std::string>& taken) {
  Signature op = Importer(schema).import();
  op.name = freshName(camelCase(schema.name.name), taken);
  op.span = schema.span();
  op.torchSchema = AttrValue{schema.line(), op.span};
  return op;
}

void checkStillFits(const Signature& signature, const Schema& kept, Diagnostics& diagnostics) {
  const Signature original = Importer(kept).import();
  const auto isAlike = [](const Argument& a, const Argument& b) {
    return a.ref == b.ref && a.optional == b.optional && a.lengthAttr.empty() == b.lengthAttr.empty();
  };
  if (std::ranges::equal(signature.inputs, original.inputs, isAlike) &&
      std::ranges::equal(signature.outputs, original.outputs, isAlike)) {
    return;
  }
  diagnostics
      .report(signature.torchSchema->span, code::kNotExported,
              fmt::format("this schema is exported, and it does not have the tensors of {}", signature.name))
      .help("bring it up to date, or remove `@torch` to export the op as it is declared");
}

}  // namespace opc::interop::torch

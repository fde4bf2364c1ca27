#include "interop/torch/cpp_types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "interop/characters.h"
#include "support/mapped.h"

namespace opc::interop::torch {
namespace {

// A type of the libraries has no namespace here. Any other starts with `?`.
struct Named {
  std::string name = "?";
  std::vector<Named> arguments;
  bool isConst = false;
  std::string suffix;  // `*`, `&` or `&&`
};

struct Synonym {
  std::string_view name;
  std::string_view meaning;
  std::string_view argument;
};

constexpr Synonym kSynonyms[] = {
    {"IntArrayRef", "ArrayRef", "int64_t"},
    {"SymIntArrayRef", "ArrayRef", "SymInt"},
    {"TensorList", "ArrayRef", "Tensor"},
    {"DimnameList", "ArrayRef", "Dimname"},
    {"ITensorListRef", "IListRef", "Tensor"},
    {"OptionalIntArrayRef", "OptionalArrayRef", "int64_t"},
    {"OptionalSymIntArrayRef", "OptionalArrayRef", "SymInt"},
    {"IntHeaderOnlyArrayRef", "HeaderOnlyArrayRef", "int64_t"},
    {"Dtype", "ScalarType"},
    {"DeviceIndex", "int8_t"},
    {"long", "int64_t"},
    {"long int", "int64_t"},
    {"signed char", "int8_t"},
    {"long long", "?long long"},  // it is int64_t on some systems
    {"long long int", "?long long"},
};

bool isIntegerWord(std::string_view word) {
  return isOneOf(word, {"unsigned", "signed", "long", "short", "int", "char"});
}

std::string spell(const Named& type) {
  const std::string arguments = fmt::format("<{}>", fmt::join(mapped<std::string>(type.arguments, spell), ", "));
  return fmt::format("{}{}{}{}", type.isConst && !type.suffix.empty() ? "const " : "",
                     type.name.substr(type.name.starts_with('?') ? 1 : 0), type.arguments.empty() ? "" : arguments,
                     type.suffix);
}

void skipAttributes(CppTokens& tokens) {
  while ((tokens.size() > 1 && tokens[1].text == "[" && takeGroup(tokens, "[")) || take(tokens, "C10_UNUSED")) continue;
}

class TypeReader {
 public:
  explicit TypeReader(const CppDefinitions& definitions) : definitions_(definitions) {}

  Named takeType(CppTokens& rest, std::string_view scope) {
    const bool startsConst = take(rest, "const");
    take(rest, "typename");
    Named type = --steps_ > 0 ? takeCore(rest, scope) : Named();
    type.isConst = take(rest, "const") || startsConst || type.isConst;
    for (; !rest.empty() && isOneOf(rest[0].text, {"*", "&", "&&", "const"}); rest = rest.subspan(1)) {
      if (rest[0].text != "const") type.suffix += rest[0].text;
    }
    return type;
  }

  Named wholeType(CppTokens tokens, std::string_view scope) {
    const Named type = takeType(tokens, scope);
    return tokens.empty() ? type : Named();
  }

 private:
  Named takeCore(CppTokens& rest, std::string_view scope) {
    std::string words;
    for (; !rest.empty() && isIntegerWord(rest[0].text); rest = rest.subspan(1))
      words += (words.empty() ? "" : " ") + rest[0].text;
    if (!words.empty()) return library(words);
    if (!rest.empty() && isDigit(rest[0].text[0])) return {std::exchange(rest, rest.subspan(1))[0].text};
    const std::string written = takeName(rest);
    const std::optional<std::string> resolved = definitions_.scopes().resolve(written, scope);
    const std::string full = resolved.value_or(written);
    const std::optional<std::vector<CppToken>> arguments = takeTemplateArguments(rest);
    if (const CppAlias* alias = definitions_.alias(full))
      return arguments ? Named() : wholeType(alias->type, alias->scope);
    const std::string_view name = withoutQualifiers(full);
    const bool isOurs =
        full == name ? !resolved : isOneOf(full.substr(0, full.find(':')), {"at", "c10", "torch", "std"});
    Named type = isOurs && !name.empty() ? library(name) : Named{fmt::format("?{}", name)};
    if (!arguments) return type;
    for (const CppTokens argument : splitArguments(*arguments)) type.arguments.push_back(wholeType(argument, scope));
    return type;
  }

  static Named library(std::string_view name) {
    const Synonym* synonym = std::ranges::find(kSynonyms, name, &Synonym::name);
    if (synonym == std::end(kSynonyms)) return {std::string(name)};
    Named type{std::string(synonym->meaning)};
    if (!synonym->argument.empty()) type.arguments.push_back({std::string(synonym->argument)});
    return type;
  }

  const CppDefinitions& definitions_;
  int steps_ = 200;  // aliases may double a type, or name each other
};

std::optional<Type> schemaOf(const Named& type) {
  const std::string& name = type.name;
  if (type.suffix.starts_with('*')) return std::nullopt;
  if (name == "complex")
    return spell(type).find("<double>") != std::string::npos ? std::optional(Type{name}) : std::nullopt;
  std::vector<Type> parts;
  for (const Named& argument :
       std::span(type.arguments).first(name == "array" && !type.arguments.empty() ? 1 : type.arguments.size())) {
    std::optional<Type> part = schemaOf(argument);
    if (!part) return std::nullopt;
    parts.push_back(std::move(*part));
  }
  if (name == "tuple" || name == "void") return Type{std::string(kTuple), std::move(parts)};
  if (name == "Dict" && parts.size() == 2) return Type{name, std::move(parts)};
  if (parts.size() == 1) {
    if (name == "optional") return optionalOf(parts[0]);
    if (name == "OptionalArrayRef") return optionalOf(listOf(parts[0]));
    if (isOneOf(name, {"vector", "ArrayRef", "HeaderOnlyArrayRef", "IListRef", "List", "array"}))
      return listOf(parts[0]);
  }
  if (!parts.empty()) return std::nullopt;
  if (isOneOf(name, {"int64_t", "int8_t"})) return Type{"int"};
  if (name == "double") return Type{"float"};
  if (isOneOf(name, {"string", "string_view", "Dimname"})) return Type{"str"};
  const bool isSame = isOneOf(
      name, {"Tensor", "bool", "SymInt", "Scalar", "ScalarType", "Layout", "MemoryFormat", "Device", "Generator"});
  return isSame ? std::optional(Type{name}) : std::nullopt;
}

// Replaces what no schema has a type for.
void makeSupported(Named& type) {
  const std::string_view name = type.name;
  if (name == "char" && type.suffix == "*" && type.isConst) {
    type = {"std::string_view"};
  } else if (type.suffix.starts_with('*')) {
    return;
  } else if (name == "float") {
    type.name = "double";
  } else if (isIntegerWord(name.substr(0, name.find(' '))) ||
             isOneOf(name, {"size_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "uint64_t"})) {
    type.name = "int64_t";
  } else if (name == "vector" && type.arguments.size() == 1 && type.arguments[0].name == "bool") {
    type.name = "c10::List";
  } else if (isOneOf(name, {"optional", "tuple", "vector", "ArrayRef", "OptionalArrayRef", "List", "array", "Dict"})) {
    for (Named& argument : type.arguments) makeSupported(argument);
  }
}

CppType describeType(const Named& named, bool isParameter) {
  CppType type{spell(named), schemaOf(named)};
  Named supported = named;
  makeSupported(supported);
  if (isParameter && named.name == "SymInt" && named.suffix == "&") {
    supported.suffix.clear();
  } else if (isParameter && schemaOf(supported) && named.name != "Tensor" && named.suffix == "&") {
    supported.isConst = true;
  }
  if (spell(supported) != type.spelling) type.remedy = spell(supported);
  return type;
}

}  // namespace

CppType readParameterType(CppTokens declaration, const CppDefinitions& definitions, std::string_view scope) {
  CppTokens rest = declaration.first(std::ranges::find(declaration, "=", &CppToken::text) - declaration.begin());
  const Span span = spanOf(rest, {});
  skipAttributes(rest);
  const bool isOneWord = rest.size() == 1;
  const Named named = TypeReader(definitions).takeType(rest, scope);
  std::string name;
  if (!rest.empty() && isWord(rest[0].text)) name = std::exchange(rest, rest.subspan(1))[0].text;
  skipAttributes(rest);
  CppType type = describeType(rest.empty() ? named : Named(), true);
  type.isAlone = rest.empty() && (!isOneWord || type.schema || !type.remedy.empty());
  type.name = std::move(name);
  type.span = span;
  return type;
}

CppType readResultType(CppTokens head, const CppDefinitions& definitions, std::string_view scope) {
  // Specifiers, and macros that export the function or stand before it without a semicolon.
  std::vector<CppToken> kept;
  for (skipAttributes(head); !head.empty(); skipAttributes(head)) {
    const CppToken& token = std::exchange(head, head.subspan(1))[0];
    const bool isInType = !kept.empty() && isOneOf(kept.back().text, {"::", "<", ","});
    const bool isMacro = isMacroName(token.text) && !definitions.scopes().resolve(token.text, scope);
    if (!isInType && (isMacro || token.text.starts_with("__"))) {
      takeGroup(head, "(");
    } else if (!isString(token) && !isOneOf(token.text, {"static", "inline", "extern", "constexpr", "friend"})) {
      kept.push_back({token.text, token.span, token.site});
    }
  }
  CppType type = describeType(TypeReader(definitions).wholeType(kept, scope), false);
  type.span = spanOf(kept, {});
  return type;
}

}  // namespace opc::interop::torch

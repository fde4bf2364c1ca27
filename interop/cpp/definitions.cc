#include "interop/cpp/definitions.h"

#include <algorithm>
#include <utility>

#include "interop/characters.h"
#include "interop/cpp/prelude.h"
#include "interop/dtypes.h"
#include "interop/proto/schema.h"
#include "support/limits.h"

namespace opc::interop {
namespace {

// Beyond these a value is unknown, which keeps the time linear.
constexpr size_t kLongestStatement = 256;
constexpr size_t kMostDeclarations = 16;

// Up to the `;`; empty if there is none nearby. A run of literals counts as one token.
CppTokens statementAt(CppTokens rest) {
  size_t counted = 0;
  for (size_t i = 0; i < rest.size() && counted < kLongestStatement; ++i) {
    if (rest[i].text == ";") return rest.first(i);
    if (!isString(rest[i])) ++counted;
  }
  return {};
}

// As takeName, but through the arguments of class templates: `Kernel<float>::OpName` is `Kernel::OpName`.
std::string takeMemberName(CppTokens& tokens) {
  std::string name = takeName(tokens);
  CppTokens rest = tokens;
  if (name.empty() || !takeTemplateArguments(rest) || !startsWith(rest, "::")) return name;
  tokens = rest;
  return name + "::" + takeName(tokens);
}

}  // namespace

bool CppFunction::takeRest(CppTokens& rest) {
  parameters = takeGroup(rest, "(").value_or(CppTokens());
  const CppToken* arrow = nullptr;
  for (size_t i = 0; i < kLongestStatement && !rest.empty(); ++i) {
    if (isOneOf(rest[0].text, {"{", ";", "=", ","})) {
      if (rest[0].text != "," || arrow == nullptr) {
        if (arrow != nullptr) result = {arrow + 1, rest.data()};
        body = takeGroup(rest, "{");
        return true;
      }
    } else if (rest[0].text == "->") {
      arrow = rest.data();
    }
    rest = rest.subspan(std::min<size_t>(1 + rest[0].toCloser, rest.size()));
  }
  return false;
}

std::optional<CppTokens> CppFunction::returned() const {
  CppTokens rest = body.value_or(CppTokens());
  if (!take(rest, "return")) return std::nullopt;
  const CppTokens value = statementAt(rest);
  return value.size() + 1 == rest.size() ? std::optional(value) : std::nullopt;
}

void CppDefinitions::visit(CppTokens tokens, size_t index) {
  scopes_.visit(tokens, index);
  if (index == 0 || scopes_.inFunction() || index < scopes_.statement().bracketsEnd) return;
  const CppTokens rest = tokens.subspan(index);
  const std::string& before = tokens[index - 1].text;
  if (before == "using") {
    readUsing(statementAt(rest));
  } else if (before == "namespace") {
    readNamespaceAlias(rest);
  } else if (before == "typedef") {
    const CppTokens declaration = statementAt(rest);
    if (declaration.size() >= 2) readAlias(declaration.back().text, declaration.first(declaration.size() - 1));
  } else if (isWord(rest[0].text) && (isWord(before) || isOneOf(before, {"*", "&", ">", ">>"}))) {
    readFunction(tokens, index);
    readConstant(rest);
  }
}

// `tf = ::tensorflow;`
void CppDefinitions::readNamespaceAlias(CppTokens rest) {
  const std::string name = takeName(rest);
  if (!take(rest, "=")) return;
  const std::string target = takeName(rest);
  if (libraryNamespaces_.contains(target)) libraryNamespaces_.insert(name);
  scopes_.declareAs(name, resolve(target).value_or(target));
}

void CppDefinitions::readUsing(CppTokens rest) {
  const bool isNamespace = take(rest, "namespace");
  const std::string name = takeName(rest);
  if (isNamespace) {
    scopes_.useNamespace(name);
  } else if (take(rest, "=")) {
    readAlias(name, rest);
  } else if (rest.empty()) {
    scopes_.declareAs(withoutQualifiers(name), resolve(name).value_or(name));
  }
}

void CppDefinitions::readAlias(std::string_view name, CppTokens aliased) {
  if (!isWord(name)) return;
  const std::optional<Kind> kind = type(aliased);
  CppTokens rest = aliased;
  const std::optional<std::string> target = resolve(takeName(rest));
  const std::string full = scopes_.declare(name);
  aliases_.insert_or_assign(full, CppAlias{aliased, scopes_.current()});
  if (kind) values_.insert_or_assign(full, *kind);
  takeTemplateArguments(rest);
  if (target && rest.empty()) scopes_.inherit(full, *target);
}

void CppDefinitions::readFunction(CppTokens tokens, size_t index) {
  const CppScopes::Statement& statement = scopes_.statement();
  CppTokens rest = tokens.subspan(index);
  const std::string name = takeName(rest);
  if (!startsWith(rest, "(") || (statement.hasValue && !statement.isTemplate)) return;
  CppFunction function{.span = (rest.data() - 1)->span, .isTemplate = statement.isTemplate};
  if (index - statement.begin <= kLongestStatement)
    function.result = tokens.subspan(statement.begin, index - statement.begin);
  function.isInternal = scopes_.inUnnamedNamespace() || hasToken(function.result, "static");
  if (!function.takeRest(rest)) return;
  function.name = scopes_.declare(name);
  function.scope = scopeOf(function.name);
  results_.erase(function.name);
  std::vector<CppFunction>& declarations = functions_[function.name];
  if (declarations.size() <= kMostDeclarations) declarations.push_back(std::move(function));
}

// `name = value;`, `name[] = value;`, `name(value);` or `name{value};`
void CppDefinitions::readConstant(CppTokens rest) {
  const std::string name = takeName(rest);
  takeGroup(rest, "[");
  const bool assigned = take(rest, "=");
  if (!assigned && !startsWith(rest, "(") && !startsWith(rest, "{")) return;
  const CppTokens value = statementAt(rest);
  const auto define = [&](Value found) { values_.insert_or_assign(scopes_.declare(name), std::move(found)); };
  if (const std::optional<int64_t> number = assigned ? integer(value) : std::nullopt) {
    define(*number);
  } else if (const String found = evaluate(value, 0)) {
    define(found);
  } else if (std::optional<TypeSet> kinds = value.empty() ? std::nullopt : dataTypes(value)) {
    define(std::move(*kinds));
  } else if (assigned && !scopes_.statement().isTemplate) {
    scopes_.declare(name);  // it hides what an outer scope has
  }
}

std::span<const CppFunction> CppDefinitions::functions(const std::string& name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end() || found->second.size() > kMostDeclarations) return {};
  return found->second;
}

const CppAlias* CppDefinitions::alias(const std::string& name) const {
  const auto found = aliases_.find(name);
  return found != aliases_.end() ? &found->second : nullptr;
}

std::optional<std::string> CppDefinitions::resolve(const std::string& name) const {
  return called_ != nullptr ? scopes_.resolve(name, called_->scope) : scopes_.resolveHere(name);
}

template <class T>
const T* CppDefinitions::find(const std::string& name) const {
  const auto found = values_.find(resolve(name).value_or(""));
  return found != values_.end() ? std::get_if<T>(&found->second) : nullptr;
}

std::optional<SpelledText> CppDefinitions::text(CppTokens expression) {
  return strings_.spellOut(evaluate(expression, 0));
}

CppStrings::String CppDefinitions::evaluate(CppTokens expression, int depth) {
  if (depth > Limits::kNesting) return {};
  std::vector<String> terms;
  do {
    if (!terms.emplace_back(takeTerm(expression, depth))) return {};
    if (take(expression, ".") &&
        !((take(expression, "c_str") || take(expression, "data")) && takeGroup(expression, "("))) {
      return {};
    }
  } while (take(expression, "+"));
  return expression.empty() ? strings_.join(std::move(terms)) : String();
}

CppStrings::String CppDefinitions::takeTerm(CppTokens& rest, int depth) {
  if (rest.empty()) return {};
  const Span span = rest[0].span;
  if (isString(rest[0])) {
    std::vector<String> literals;
    for (; !rest.empty() && isString(rest[0]); rest = rest.subspan(1)) {
      if (!literals.emplace_back(strings_.add(SpelledText::ofToken(rest[0], sources_)))) return {};
    }
    if (!take(rest, "s")) take(rest, "sv");
    return strings_.join(std::move(literals));
  }
  const std::string name = takeMemberName(rest);
  std::optional<CppTokens> arguments = takeGroup(rest, "(");
  if (!arguments) arguments = takeGroup(rest, "{");
  if (arguments) return call(name, *arguments, span, depth + 1);
  const auto* constant = find<String>(name);
  return constant != nullptr ? *constant : String();
}

CppStrings::String CppDefinitions::spelledAt(std::string_view bytes, Span span) {
  SpelledText text;
  text.appendUnspelled(bytes, span);
  return strings_.add(std::move(text));
}

CppStrings::String CppDefinitions::call(const std::string& function, CppTokens arguments, Span span, int depth) {
  const std::string_view name = withoutQualifiers(function);
  if (isOneOf(name, {"", "string", "string_view", "StringPiece"})) return evaluate(arguments, depth);
  if (const std::optional<std::string_view> spec = findSpecFunction(name)) return spelledAt(*spec, span);
  if (arguments.empty()) return resultOf(resolve(function).value_or(""), depth);
  if (name != "StrCat") return {};
  std::vector<String> parts;
  for (const CppTokens argument : splitArguments(arguments)) {
    const std::optional<int64_t> number = integer(argument);
    if (!parts.emplace_back(number ? spelledAt(std::to_string(*number), argument[0].span) : evaluate(argument, depth)))
      return {};
  }
  return strings_.join(std::move(parts));
}

// Of a function without parameters that only returns a string. It is evaluated when it is called, since the body of a
// member sees all of its class.
CppStrings::String CppDefinitions::resultOf(const std::string& function, int depth) {
  if (const auto [known, isNew] = results_.try_emplace(function); !isNew) return known->second;
  const CppFunction* definition = nullptr;
  for (const CppFunction& each : functions(function)) {
    if (each.isTemplate || hasToken(each.result, "virtual")) return {};
    if (each.body && (each.parameters.empty() || (each.parameters.size() == 1 && startsWith(each.parameters, "void"))))
      definition = &each;
  }
  const std::optional<CppTokens> returned = definition != nullptr ? definition->returned() : std::nullopt;
  if (!returned) return {};
  const CppFunction* caller = std::exchange(called_, definition);
  const String result = evaluate(*returned, depth);
  called_ = caller;
  return results_[function] = result;
}

std::optional<int64_t> CppDefinitions::integer(CppTokens expression) const {
  const bool negative = take(expression, "-");
  if (expression.size() == 1 && isDigit(expression[0].text.front())) {
    const std::string_view digits = expression[0].text;
    return proto::parseInteger(digits, digits.front() == '0' ? 8 : 10, negative, proto::Type::Int32);
  }
  const auto* constant = find<int64_t>(takeName(expression));
  if (constant == nullptr || !expression.empty()) return std::nullopt;
  return negative ? -*constant : *constant;
}

std::optional<Kind> CppDefinitions::type(CppTokens expression) const {
  CppTokens rest = expression;
  if (const Kind* alias = find<Kind>(takeName(rest)); alias != nullptr && rest.empty()) return *alias;
  std::string name;
  for (const CppToken& token : expression) {
    if (token.text == "::" || libraryNamespaces_.contains(token.text)) continue;
    name.append(name.empty() ? "" : " ").append(token.text);
  }
  return findCppType(name);
}

std::optional<Kind> CppDefinitions::dataType(CppTokens expression) const {
  const std::string name = takeName(expression);
  if (withoutQualifiers(name) == "DataTypeToEnum") {
    const std::optional<std::vector<CppToken>> argument = takeTemplateArguments(expression);
    return argument ? type(*argument) : std::nullopt;
  }
  const std::optional<int64_t> number = findEnumValue(proto::Type::DataType, withoutQualifiers(name));
  const DataType found = number && expression.empty() ? *dataTypeOfNumber(*number) : DataType();
  return found.ref || found.kind == Kind::Invalid ? std::nullopt : std::optional(found.kind);
}

std::optional<TypeSet> CppDefinitions::dataTypes(CppTokens expression) const {
  CppTokens rest = expression;
  if (const auto* constant = find<TypeSet>(takeName(rest)); constant != nullptr && rest.empty()) return *constant;
  std::optional<CppTokens> list = takeGroup(expression, "{");
  // A std::array may have two pairs of braces.
  if (list && startsWith(*list, "{")) list = takeGroup(*list, "{");
  if (list && list->empty()) return std::nullopt;
  TypeSet kinds;
  for (const CppTokens item : list ? splitArguments(*list) : std::vector{expression}) {
    const std::optional<Kind> kind = dataType(item);
    if (!kind) return std::nullopt;
    kinds.push_back(*kind);
  }
  return kinds;
}

}  // namespace opc::interop

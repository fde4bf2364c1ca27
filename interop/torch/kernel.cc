#include "interop/torch/kernel.h"

#include <algorithm>

#include "interop/characters.h"

namespace opc::interop::torch {
namespace {

Key named(std::string_view name, Span span) {
  if (name == "CatchAll") return {"", span};
  if (name == "DefaultBackend") return {"CompositeExplicitAutograd", span};
  return {std::string(name == "Autocast" ? "AutocastCUDA" : name), span};
}

// The name and the arguments, if the whole expression is a call.
std::optional<std::pair<std::string, std::vector<CppTokens>>> asCall(CppTokens expression) {
  const std::string name = takeName(expression);
  const std::optional<CppTokens> arguments = takeGroup(expression, "(");
  if (!arguments || !expression.empty()) return std::nullopt;
  return std::pair(name, splitArguments(*arguments));
}

}  // namespace

bool KernelFunction::hasParametersOf(const KernelFunction& other) const {
  return std::ranges::equal(parameters, other.parameters, {}, &CppType::spelling, &CppType::spelling);
}

bool KernelFunction::takesSymInt() const {
  return std::ranges::any_of(parameters, [](const CppType& each) {
    return isOneOf(each.spelling, {"SymInt", "ArrayRef<SymInt>", "OptionalArrayRef<SymInt>", "optional<SymInt>"});
  });
}

bool isTorchMacro(std::string_view name) {
  return name.starts_with("TORCH_") || name.starts_with("STD_TORCH_") || name.starts_with("C10_") ||
         name.starts_with("AT_");
}

// No key has an underscore, so a word with one is a macro that the build defines.
Key readBlockKey(CppTokens tokens) {
  const Span span = spanOf(tokens, {});
  const bool isKnown = tokens.size() == 1 && tokens[0].text.find('_') == std::string::npos;
  return isKnown ? named(tokens[0].text, span) : Key{std::nullopt, span};
}

Key readKey(CppTokens expression) {
  const Span span = spanOf(expression, {});
  const std::string full = takeName(expression);
  const std::string_view name = withoutQualifiers(full);
  const std::string owner = scopeOf(full);
  if (expression.empty() && (owner.ends_with("DispatchKey::") || owner.ends_with("DeviceType::")))
    return named(name, span);
  const bool isConstant = isOneOf(name, {"kCPU", "kCUDA", "kIPU", "kXLA", "kLazy", "kXPU", "kMPS", "kMeta", "kHIP",
                                         "kMAIA", "kHPU", "kMTIA", "kPrivateUse1", "kAutograd"});
  return expression.empty() && isConstant ? named(name.substr(1), span) : Key{std::nullopt, span};
}

Kernel KernelReader::read(CppTokens expression, Span ifEmpty) {
  constexpr int kMostWrappers = 8;
  Kernel kernel{spanOf(expression, ifEmpty)};
  for (int i = 0; i < kMostWrappers; ++i) {
    const auto call = asCall(expression);
    if (!call) break;
    const std::string_view name = withoutQualifiers(call->first);
    const std::vector<CppTokens>& arguments = call->second;
    if (name == "dispatch" && arguments.size() == 2) {
      kernel.key = readKey(arguments[0]);
    } else if (isOneOf(name, {"", "TORCH_FN", "TORCH_BOX"}) && arguments.size() == 1) {
      kernel.isBoxed = kernel.isBoxed || name == "TORCH_BOX";
    } else {
      // A function or macro of the project's own may add a key.
      if (!name.starts_with("make") && kernel.key.is("")) kernel.key.name.reset();
      return kernel;
    }
    expression = arguments.back();
  }
  if (!take(expression, "&")) take(expression, "+");
  const CppScopes& scopes = definitions_.scopes();
  if (startsWith(expression, "[")) {
    CppFunction lambda{.scope = scopes.current(), .span = expression[0].span};
    if (!takeGroup(expression, "[") || startsWith(expression, "<") || !lambda.takeRest(expression) || !lambda.body)
      return kernel;
    kernel.function = describe(lambda);
    if (kernel.function && lambda.result.empty()) kernel.function->result = deduceResult(lambda, *kernel.function);
    return kernel;
  }
  const bool isGlobal = startsWith(expression, "::");
  const std::string written = takeName(expression);
  const std::optional<std::string> name = isGlobal ? scopes.resolve(written, "") : resolve(written);
  if (name && expression.empty()) kernel.function = find(*name);
  return kernel;
}

void KernelReader::use(std::string name) {
  constexpr size_t kMostUses = 64;
  if (uses_.size() < kMostUses) uses_.push_back(std::move(name));
}

std::optional<std::string> KernelReader::resolve(const std::string& name) const {
  const CppScopes& scopes = definitions_.scopes();
  std::optional<std::string> found = scopes.resolveHere(name);
  for (auto each = uses_.begin(); !found && each != uses_.end(); ++each) {
    if (withoutQualifiers(*each) == name) return scopes.resolve(*each, scopes.current());
    if (each->ends_with("::") && !scopes.isHidden(name)) found = scopes.resolve(*each + name, scopes.current());
  }
  return found;
}

void KernelReader::addLaterBodies() {
  for (const auto& [name, declared] : known_) {
    for (const CppFunction& each : definitions_.functions(name)) {
      const auto defined = declared && !declared->isDefined && each.body ? describe(each) : nullptr;
      if (!defined || !defined->hasParametersOf(*declared)) continue;
      declared->writes = defined->writes;
      declared->isDefined = true;
    }
  }
}

std::shared_ptr<KernelFunction> KernelReader::find(const std::string& name) {
  const auto [known, isNew] = known_.try_emplace(name);
  if (!isNew) return known->second;
  std::shared_ptr<KernelFunction> best;
  bool isInternal = false;
  for (const CppFunction& declaration : definitions_.functions(name)) {
    std::shared_ptr<KernelFunction> function = describe(declaration);
    if (!function || (best && !best->hasParametersOf(*function))) return nullptr;
    isInternal = isInternal || declaration.isInternal;
    if (!best || function->isDefined) best = std::move(function);
  }
  if (best) best->isInternal = isInternal;
  return known->second = best;
}

std::shared_ptr<KernelFunction> KernelReader::describe(const CppFunction& function) {
  if (function.isTemplate) return nullptr;
  KernelFunction kernel{function.name, function.span};
  kernel.result = readResultType(function.result, definitions_, function.scope);
  kernel.isDefined = function.body.has_value();
  const auto writes = findWrites(function.body.value_or(CppTokens()));
  const std::vector<CppTokens> declarations = splitArguments(function.parameters);
  for (const CppTokens& declaration : declarations) {
    CppType parameter = readParameterType(declaration, definitions_, function.scope);
    // The dispatcher passes its keys to a kernel that asks for them first.
    if (&declaration == declarations.data() && isOneOf(parameter.spelling, {"DispatchKeySet", "void"})) continue;
    const bool isBoxed = parameter.spelling.ends_with("OperatorHandle&") || parameter.spelling.ends_with("Stack*") ||
                         isOneOf(parameter.spelling, {"StableIValue*", "uint64_t*"});
    if (!parameter.isAlone || isBoxed) return nullptr;
    const auto write = writes.find(parameter.name);
    kernel.writes.push_back(write != writes.end() ? std::optional(write->second) : std::nullopt);
    kernel.parameters.push_back(std::move(parameter));
  }
  return std::make_shared<KernelFunction>(std::move(kernel));
}

// Where the lambda returns nothing, or only what one known function gives.
CppType KernelReader::deduceResult(const CppFunction& lambda, const KernelFunction& kernel) {
  const auto mayReturn = [](const CppToken& token) {
    return token.text == "return" || (isMacroName(token.text) && !isTorchMacro(token.text));
  };
  if (std::ranges::none_of(*lambda.body, mayReturn))
    return {.spelling = "void", .schema = Type{std::string(kTuple)}, .span = lambda.span};
  const auto call = asCall(lambda.returned().value_or(CppTokens()));
  const std::optional<std::string> name = call ? definitions_.scopes().resolveHere(call->first) : std::nullopt;
  const std::shared_ptr<KernelFunction> called = name ? find(*name) : nullptr;
  if (!called || called->result.spelling.ends_with('&')) return {};
  // Its arguments could lead to a function of PyTorch's own with that name.
  const bool isSure = call->second.empty() || !scopeOf(call->first).empty() ||
                      std::ranges::equal(called->parameters, kernel.parameters, {}, &CppType::schema, &CppType::schema);
  return isSure ? called->result : CppType();
}

}  // namespace opc::interop::torch

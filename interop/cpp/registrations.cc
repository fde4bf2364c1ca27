#include "interop/cpp/registrations.h"

#include <fmt/format.h>

#include <algorithm>

#include "interop/characters.h"
#include "interop/cpp/definitions.h"
#include "interop/cpp/macros.h"
#include "interop/opdef/extras.h"

namespace opc::interop {
namespace {

class OpChain {
 public:
  OpChain(const CppToken& macro, CppDefinitions& definitions) : definitions_(definitions) {
    op_.span = macro.span;
    op_.site = macro.site;
  }

  OpRegistration read(CppTokens name, CppTokens rest) && {
    op_.name = definitions_.text(name);
    if (!op_.name) op_.unresolved.push_back({spanOf(name, op_.span), "this op's name cannot be resolved"});
    while (const std::optional<Call> call = takeCall(rest)) readCall(*call);
    if (!rest.empty() && rest[0].text != ";") giveUp(rest[0].span, "the rest of this registration cannot be resolved");
    return std::move(op_);
  }

 private:
  void giveUp(Span span, std::string message) {
    op_.unresolved.push_back({span, std::move(message)});
    op_.mayHaveMoreAttributes = op_.mayHaveMoreArguments = op_.mayHaveMoreCalls = true;
  }

  void readCall(const Call& call) {
    const auto isFlag = [&](std::string_view name) { return call.name == name && call.arguments.empty(); };
    if (call.name == "Attr") {
      readSpec(call, "attribute", op_.attributes, op_.mayHaveMoreAttributes);
    } else if (call.name == "Input") {
      readSpec(call, "input", op_.inputs, op_.mayHaveMoreArguments);
    } else if (call.name == "Output") {
      readSpec(call, "output", op_.outputs, op_.mayHaveMoreArguments);
    } else if (isFlag("SetIsStateful") || isFlag("SetDoNotOptimize")) {
      op_.flags.stateful = true;
    } else if (isFlag("SetIsCommutative")) {
      op_.flags.commutative = true;
    } else if (isFlag("SetIsAggregate")) {
      op_.flags.aggregate = true;
    } else if (isFlag("SetAllowsUninitializedInput")) {
      setOption(key::kUninitializedInput);
    } else if (isFlag("SetIsDistributedCommunication")) {
      setOption(key::kDistributed);
    } else if (call.name == "Doc") {
      readDoc(call);
    } else if (call.name == "Deprecated") {
      readDeprecation(call);
    } else if (call.name == "SetShapeFn") {
      if (!startsWith(call.argument(0), "nullptr")) op_.shapeFunctions.push_back(call.span);
    } else if (call.name == "SetTypeConstructor") {
      op_.typeConstructors.push_back(call.span);
    } else if (call.name != "SetForwardTypeFn" && call.name != "SetReverseTypeFn") {
      giveUp(call.span, fmt::format("{} is not a call that TensorFlow 2.19 has", call.name));
    }
  }

  void readSpec(const Call& call, std::string_view role, std::vector<SpelledText>& specs, bool& mayHaveMore) {
    if (std::optional<SpelledText> spec = definitions_.text(call.argument(0))) return specs.push_back(std::move(*spec));
    op_.unresolved.push_back({call.spanOfArgument(0), fmt::format("this {}'s spec cannot be resolved", role)});
    mayHaveMore = true;
  }

  void setOption(std::string_view option) {
    const std::vector<TensorFlowOption>& options = op_.flags.tensorflow;
    if (std::ranges::find(options, option, &TensorFlowOption::key) == options.end())
      addOption(op_.flags, option, {true});
  }

  // An empty text does not count as the one that an op may have.
  void readDoc(const Call& call) {
    if (op_.doc && op_.doc->bytes().empty()) op_.docCalls.clear();
    op_.docCalls.push_back(call.span);
    if (op_.docCalls.size() > 1) return;
    op_.doc = definitions_.text(call.argument(0));
    if (!op_.doc) op_.unresolvedDoc = call.spanOfArgument(0);
  }

  void readDeprecation(const Call& call) {
    op_.deprecations.push_back(call.span);
    const std::optional<int64_t> version = definitions_.integer(call.argument(0));
    const std::optional<SpelledText> explanation = definitions_.text(call.argument(1));
    if (version && explanation) {
      op_.flags.deprecation = {*version, explanation->bytes()};
    } else {
      op_.unresolved.push_back({call.spanOfArgument(version ? 1 : 0), "this deprecation cannot be resolved"});
    }
  }

  CppDefinitions& definitions_;
  OpRegistration op_;
};

void readConstraint(const Call& call, CppDefinitions& definitions, KernelRegistration& kernel) {
  const std::optional<SpelledText> attribute = definitions.text(call.argument(0));
  if (!attribute) {
    kernel.unresolved.push_back({call.spanOfArgument(0), "this constraint's attribute cannot be resolved"});
    return;
  }
  Constraint& constraint = kernel.constraints.emplace_back();
  constraint = {attribute->bytes(), attribute->span(), call.name == "TypeConstraint"};
  if (!constraint.onType) return;
  if (!call.type) {
    constraint.kinds = definitions.dataTypes(call.argument(1));
  } else if (const std::optional<Kind> kind = definitions.type(*call.type)) {
    constraint.kinds = TypeSet{*kind};
  }
  constraint.typeSpan = call.type ? spanOf(*call.type, call.span) : call.spanOfArgument(1);
  if (!constraint.kinds) kernel.unresolved.push_back({constraint.typeSpan, "this kernel's type cannot be resolved"});
}

KernelRegistration readKernel(const CppToken& macro, CppTokens builder, CppDefinitions& definitions) {
  KernelRegistration kernel{macro.span, macro.site};
  const Span start = spanOf(builder.first(builder.empty() ? 0 : 1), macro.span);
  const std::optional<CppTokens> name =
      withoutQualifiers(takeName(builder)) == "Name" ? takeGroup(builder, "(") : std::nullopt;
  const std::optional<SpelledText> op = name ? definitions.text(*name) : std::nullopt;
  if (!op) {
    kernel.unresolved.push_back(
        {name ? spanOf(*name, start) : start, "the name of this kernel's op cannot be resolved"});
    return kernel;
  }
  kernel.op = op->bytes();
  while (const std::optional<Call> call = takeCall(builder)) {
    if (call->name == "TypeConstraint" || call->name == "AttrConstraint") readConstraint(*call, definitions, kernel);
  }
  if (!builder.empty() && builder[0].text != ",") {
    kernel.unresolved.push_back({builder[0].span, "the rest of this kernel's registration cannot be resolved"});
  }
  return kernel;
}

// Such a name is left over when the macro that should have called it is unknown: TF_CALL_MY_TYPES(REGISTER_CPU).
bool isUncalledMacro(const TranslationUnit& unit, size_t index) {
  const std::vector<CppToken>& tokens = unit.tokens;
  if (index < 2) return false;
  const bool passed = tokens[index - 1].text == "(" || tokens[index - 1].text == ",";
  return passed && (unit.registeringMacros.contains(tokens[index].text) ||
                    (tokens[index - 2].text.starts_with("TF_CALL_") && tokens[index].text.starts_with("REGISTER")));
}

// Of the macros that nothing defines, those that look as if they register: one that the calls of an op follow, or one
// with two of these signs: REGISTER in its name, KERNEL in its name, a data type as an argument.
bool isUnknownRegistration(CppTokens rest, const CppDefinitions& definitions) {
  const std::string_view name = rest[0].text;
  const int signs = static_cast<int>(name.find("REGISTER") != std::string_view::npos) +
                    static_cast<int>(name.find("KERNEL") != std::string_view::npos);
  if (signs == 0 || !isWord(name) || isTensorFlowMacro(name)) return false;
  rest = rest.subspan(1);
  const std::optional<CppTokens> arguments = takeGroup(rest, "(");
  if (!arguments) return false;
  if (take(rest, ".")) return take(rest, "Input") || take(rest, "Output") || take(rest, "Attr");
  return signs == 2 || std::ranges::any_of(splitArguments(*arguments), [&](CppTokens argument) {
           constexpr size_t kLongestType = 16;
           return argument.size() <= kLongestType && definitions.type(argument).has_value();
         });
}

}  // namespace

Registrations findRegistrations(const TranslationUnit& unit, const Sources& sources) {
  Registrations found;
  CppDefinitions definitions(sources);
  for (size_t i = 0; i < unit.tokens.size(); ++i) {
    definitions.visit(unit.tokens, i);
    const CppToken& token = unit.tokens[i];
    if (isUncalledMacro(unit, i)) {
      found.gaps.push_back({token.span, fmt::format("{} is passed to a macro that is not defined", token.text)});
    } else if (isUnknownRegistration(CppTokens(unit.tokens).subspan(i), definitions)) {
      found.gaps.push_back({token.span, fmt::format("the macro {} is not defined; -I finds its header", token.text)});
    }
    if (!isTensorFlowMacro(token.text)) continue;
    CppTokens rest = CppTokens(unit.tokens).subspan(i + 1);
    const std::optional<CppTokens> arguments = takeGroup(rest, "(");
    if (!arguments) {
      found.gaps.push_back(
          {token.span, fmt::format("the arguments of {} cannot be found", token.text), isOpMacro(token.text)});
    } else if (isOpMacro(token.text)) {
      found.ops.push_back(OpChain(token, definitions).read(*arguments, rest));
    } else {
      found.kernels.push_back(readKernel(token, *arguments, definitions));
    }
  }
  return found;
}

}  // namespace opc::interop

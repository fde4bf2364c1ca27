#include "interop/torch/fit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "diagnostics/codes/torch.h"
#include "diagnostics/spelling.h"
#include "interop/torch/parse.h"
#include "support/mapped.h"

namespace opc::interop::torch {
namespace {

constexpr size_t kMostSuggested = 256;  // parameters

// A tuple is several results.
std::vector<Type> resultsOf(const Type& result) { return result.is(kTuple) ? result.parts : std::vector{result}; }

std::string resultsText(const std::vector<std::string>& results) {
  const bool isBare = results.size() == 1 && !results[0].starts_with('(');
  return isBare ? results[0] : fmt::format("({})", fmt::join(results, ", "));
}

std::string resultsText(const Type& result) {
  return resultsText(mapped<std::string>(resultsOf(result), [](const Type& each) { return describe(each); }));
}

// PyTorch gives a kernel without any SymInt plain integers. What a tuple or a Dict holds is always erased.
bool fits(const Type& declared, const Type& given, bool takesPlainInts) {
  if (declared.is("SymInt") && takesPlainInts) return given.is("int");
  if (declared.is(kTuple) || declared.is("Dict")) return declared == erased(given);
  const auto partFits = [&](const Type& a, const Type& b) { return fits(a, b, takesPlainInts); };
  const bool isVariable = declared.parts.empty() && std::ranges::count(baseNames(), declared.name) == 0 &&
                          !declared.name.starts_with("__torch__");
  return isVariable || (declared.name == given.name && std::ranges::equal(declared.parts, given.parts, partFits));
}

// The schema with the kernel's parameters, if that is a valid one. It keeps the arguments that it can.
std::optional<std::string> schemaFor(const Schema& schema, const KernelFunction& function) {
  const std::vector<CppType>& parameters = function.parameters;
  std::vector<std::string> arguments;
  std::set<std::string> names;
  bool keywordOnly = false;
  auto next = schema.arguments.begin();
  for (const CppType& parameter : parameters) {
    if (!parameter.schema || parameters.size() > kMostSuggested) return std::nullopt;
    auto kept = std::ranges::find(next, schema.arguments.end(), parameter.name, &Parameter::name);
    const bool isNextFree =
        next != schema.arguments.end() && !std::ranges::count(parameters, next->name, &CppType::name);
    if (kept == schema.arguments.end() && isNextFree) kept = next;
    const bool isKept = kept != schema.arguments.end() && fits(kept->type, *parameter.schema, true);
    std::string name = isKept ? kept->name : parameter.name.empty() ? "x" : parameter.name;
    if (tokenize(name)[0].form == Form::Keyword) name += '_';
    if (!names.insert(name).second) return std::nullopt;
    if (isKept && kept->keywordOnly && !std::exchange(keywordOnly, true)) arguments.emplace_back("*");
    const bool followsDefault = next != schema.arguments.begin() && std::prev(next)->defaultValue;
    if (!isKept && followsDefault && !std::exchange(keywordOnly, true)) arguments.emplace_back("*");
    arguments.push_back(isKept ? std::string(schema.text(kept->whole)) : describe(*parameter.schema) + " " + name);
    if (isKept) next = kept + 1;
  }
  std::string text =
      fmt::format("{}({}) -> {}", schema.name.name, fmt::join(arguments, ", "), schema.text(schema.resultsRange));
  return parse(text, tokenize(text), TypeVariables::Allowed).faults.empty() ? std::optional(text) : std::nullopt;
}

// A tensor keeps its alias marks.
std::string retyped(const Schema& schema, const Parameter& argument, const Type& type) {
  constexpr std::string_view kTensor = "Tensor";
  std::string text = describe(type);
  const std::string_view base = schema.text(argument.baseRange);
  return text.starts_with(kTensor) && base.starts_with(kTensor) ? text.replace(0, kTensor.size(), base) : text;
}

Diagnostic& mismatch(const Schema& schema, Range range, const Kernel& kernel, Span other, const std::string& message,
                     Diagnostics& diagnostics) {
  return diagnostics.report(schema.span(range), code::kSignatureMismatch, message)
      .related(other.file ? other : kernel.function->span, "in the kernel")
      .related(kernel.span, "registered here");
}

void checkArguments(const Schema& schema, const Kernel& kernel, Diagnostics& diagnostics) {
  const KernelFunction& function = *kernel.function;
  if (function.parameters.size() != schema.arguments.size()) {
    Diagnostic& error = mismatch(
        schema, schema.nameRange, kernel, function.span,
        fmt::format("{} has {}, and {} has {}", schema.name.qualified(), counted(schema.arguments.size(), "argument"),
                    function.description(), counted(function.parameters.size(), "parameter")),
        diagnostics);
    if (const auto text = schemaFor(schema, function))
      error.help(fmt::format("change the kernel, or write `{}`", *text));
    return;
  }
  const bool takesPlainInts = kernel.isBoxed || !function.takesSymInt();
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    const Parameter& argument = schema.arguments[i];
    const CppType& parameter = function.parameters[i];
    if (!parameter.schema || fits(argument.type, *parameter.schema, takesPlainInts)) continue;
    Diagnostic& error = mismatch(schema, argument.typeRange, kernel, parameter.span,
                                 fmt::format("{} of {} is {}, and {} takes {}", argument.name, schema.name.qualified(),
                                             describe(argument.type), function.description(), parameter.spelling),
                                 diagnostics);
    if (fits(argument.type, *parameter.schema, true)) error.note("a kernel with one SymInt must take each as a SymInt");
    if (argument.type == *parameter.schema) {
      error.help("take it by value, as SymInt, optional<SymInt>, SymIntArrayRef or OptionalSymIntArrayRef");
      continue;
    }
    correct(error, schema.source, {argument.typeRange, retyped(schema, argument, *parameter.schema)},
            "change the kernel, or write")
        .fix.reset();
  }
}

}  // namespace

void checkKernelTypes(const Kernel& kernel, Diagnostics& diagnostics) {
  if (!kernel.function || kernel.isBoxed) return;
  const auto check = [&](const CppType& type, std::string_view verb) {
    if (type.remedy.empty()) return;
    diagnostics
        .report(type.span, code::kUnsupportedKernelType, fmt::format("a kernel cannot {} {}", verb, type.spelling))
        .related(kernel.span, "registered here")
        .help(fmt::format("write `{}{}{}`", type.remedy, type.name.empty() ? "" : " ", type.name));
  };
  for (const CppType& parameter : kernel.function->parameters) check(parameter, "take");
  check(kernel.function->result, "return");
}

void checkKernelFits(const Schema& schema, const Kernel& kernel, Diagnostics& diagnostics) {
  if (!kernel.function || schema.moreArguments || schema.moreResults) return;
  checkArguments(schema, kernel, diagnostics);
  const CppType& result = kernel.function->result;
  const auto resultFits = [&](const Parameter& declared, const Type& given) {
    return fits(declared.type, given, kernel.isBoxed);
  };
  if (!result.schema || std::ranges::equal(schema.results, resultsOf(*result.schema), resultFits)) return;
  Diagnostic& error =
      mismatch(schema, schema.resultsRange, kernel, result.span,
               fmt::format("{} returns {}, and {} returns {}", schema.name.qualified(),
                           schema.text(schema.resultsRange), kernel.function->description(), result.spelling),
               diagnostics);
  correct(error, schema.source, {schema.resultsRange, resultsText(*result.schema)}, "change the kernel, or write")
      .fix.reset();
}

void checkKernelsAgree(const OpName& op, const Kernel& first, const Kernel& second, Diagnostics& diagnostics) {
  const auto differ = [&](const CppType& a, const CppType& b) {
    if (!a.schema || !b.schema || a.spelling == b.spelling) return false;
    diagnostics
        .report(b.span, code::kSignatureMismatch,
                fmt::format("this kernel of {} has {}, where another has {}", op.qualified(), b.spelling, a.spelling))
        .related(a.span, "in the other kernel")
        .related(second.span, "registered here")
        .note("the unboxed kernels of an op must have one C++ type")
        .help(fmt::format("write `{}{}{}`", a.spelling, b.name.empty() ? "" : " ", b.name));
    return true;
  };
  const std::vector<CppType>& these = first.function->parameters;
  const std::vector<CppType>& those = second.function->parameters;
  if (these.size() != those.size()) {
    diagnostics
        .report(second.function->span, code::kSignatureMismatch,
                fmt::format("this kernel of {} has {}, where another has {}", op.qualified(),
                            counted(those.size(), "parameter"), these.size()))
        .related(first.function->span, "the other kernel");
    return;
  }
  for (size_t i = 0; i < these.size(); ++i) {
    if (differ(these[i], those[i])) return;
  }
  differ(first.function->result, second.function->result);
}

void checkWrites(const Schema& schema, const Kernel& kernel, Diagnostics& diagnostics) {
  if (!kernel.function || kernel.function->writes.size() != schema.arguments.size()) return;
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    const Parameter& argument = schema.arguments[i];
    const std::optional<Write>& write = kernel.function->writes[i];
    if (!write || argument.isMarkedWritten() || !withoutOptional(argument.type).is("Tensor")) continue;
    Diagnostic& warning =
        diagnostics
            .report(schema.span(argument.whole), code::kUndeclaredWrite,
                    fmt::format("{} writes to {}, which has no `!`", schema.name.qualified(), argument.name))
            .related(write->span, fmt::format("{} writes in place", write->method))
            .note("torch.compile may lose the write, or move it past a read");
    if (const std::optional<Edit> edit = markAsWritten(schema, argument)) correct(warning, schema.source, *edit);
  }
}

std::optional<std::string> inferSignature(const KernelFunction& function) {
  if (!function.result.schema) return std::nullopt;
  const auto add = [](std::vector<std::string>& list, const Type& type) {
    list.push_back(fmt::format("{} _{}", describe(type), list.size()));
  };
  std::vector<std::string> arguments;
  std::vector<std::string> results;
  for (const CppType& parameter : function.parameters) {
    if (!parameter.schema) return std::nullopt;
    add(arguments, *parameter.schema);
  }
  for (const Type& result : resultsOf(*function.result.schema)) add(results, result);
  return fmt::format("({}) -> {}", fmt::join(arguments, ", "), resultsText(results));
}

}  // namespace opc::interop::torch

#include <fmt/format.h>

#include <algorithm>

#include "check/call_checker.h"
#include "check/call_folder.h"
#include "check/instantiate.h"
#include "check/rows.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/spelling.h"
#include "signature/lists.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

bool given(const Operand& x) { return x.mode != Mode::Nil && x.mode != Mode::Absent; }

// The kind of the set in which arguments that all adapt compute best.
Kind kindForWeak(Kind argument, const TypeSet& set) {
  const auto merit = [&](Kind kind) {
    constexpr KindFlags kClass = kBoolean | kString | kNumeric;
    return std::tuple(is(kind, info(argument).flags & kClass), weakMayBecome(argument, kind), !is(kind, kComplex),
                      !is(kind, kUnsigned | kQuantized), info(kind).bits);
  };
  return *std::ranges::max_element(set, {}, merit);
}

}  // namespace

Operand ExprChecker::call(ExprId expr, std::vector<Operand>* several) {
  const Span span = file.spanOf(expr);
  ExprId calleeExpr = file.children(expr)[0];
  const std::span<const ExprId> arguments = file.children(expr).subspan(1);
  std::span<const ExprId> typeArguments;
  if (file[calleeExpr].form == syntax::Form::Index) {
    typeArguments = file.children(calleeExpr).subspan(1);
    calleeExpr = file.children(calleeExpr)[0];
  }
  Operand callee = resolve(calleeExpr, Wanted::Callee);
  if (callee.invalid()) return callee;
  const auto* callable = std::get_if<const Callable*>(&callee.entity);
  const bool isBuiltin = callable == nullptr || ((*callable)->module->inPrelude && (*callable)->func == nullptr);
  if (isBuiltin && !typeArguments.empty())
    return fail(callee.span, code::kBadCall, fmt::format("{} has no type parameters", describe(callee)));
  if (isBuiltin && !std::holds_alternative<RowFunction>(callee.entity)) return builtin(callee, arguments, span);
  std::vector<Operand> results = isBuiltin ? checkRowFunction(*this, callee, arguments, span)
                                           : CallChecker(*this, **callable, span).check(typeArguments, arguments);
  if (results.empty()) return {};
  if (several == nullptr && results.size() > 1) {
    findings.report(span, code::kBadCall, fmt::format("{} has {} outputs", quoted(callee.span), results.size()))
        .help("bind them all first, as in `a, b := ...`");
    return {};
  }
  if (several != nullptr) *several = results;
  return results[0];
}

CallChecker::CallChecker(ExprChecker& caller, const Callable& callee, Span span)
    : c_(caller),
      graph_(caller.graph),
      callee_(callee),
      signature_(callee.signature),
      span_(span),
      inputs_(signature_.inputs.size(), {.mode = Mode::Nil}),
      attributes_(signature_.attributes.size(), {.mode = Mode::Nil}) {}

std::vector<Operand> CallChecker::check(std::span<const ExprId> typeArguments, std::span<const ExprId> arguments) {
  if (!isCallable() || !matchArguments(typeArguments, arguments)) return {};
  return checkMatched(typeArguments.size());
}

std::vector<Operand> CallChecker::check(std::span<const Operand> inputs) {
  std::ranges::copy(inputs, inputs_.begin());
  return checkMatched(0);
}

std::vector<Operand> CallChecker::checkMatched(size_t namedTypes) {
  const auto onElements = [&](std::span<Operand> each) {
    CallChecker call = *this;
    call.inputs_.assign(each.begin(), each.end());
    const std::vector<Operand> results = call.checkMatched(namedTypes);
    return results.empty() ? Operand{} : results[0];
  };
  if (const auto folded = callee_.func != nullptr ? c_.foldEach(inputs_, span_, onElements) : std::nullopt) {
    return folded->invalid() ? std::vector<Operand>{} : std::vector{*folded};
  }
  std::vector<std::vector<size_t>> inputsOfType(attributes_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::string& type = signature_.inputs[i].typeAttr;
    if (!type.empty() && given(inputs_[i])) inputsOfType[callee_.numberOf(type)].push_back(i);
  }
  for (size_t i = 0; i < attributes_.size(); ++i) {
    if (isTypeVariable(signature_.attributes[i]) && !inferType(i, inputsOfType[i])) return {};
  }
  Kind carried = Kind::Invalid;
  for (size_t i = namedTypes; i < attributes_.size() && callee_.func != nullptr; ++i) {
    const Kind kind = carryThrough(i, inputsOfType[i]);
    if (signature_.outputs[0].typeAttr == signature_.attributes[i].name) carried = kind;
  }
  if (!convertInputs()) return {};
  instance_ = callee_.instances.at(key());
  if (callee_.func == nullptr) return callOp();
  const Operand result = ExprChecker::cover(callFunc(), carried);
  return result.invalid() ? std::vector<Operand>{} : std::vector{result};
}

Callable::Key CallChecker::key() const {
  const auto kindOf = [](const Operand& x) { return x.mode == Mode::Type ? x.kind : Kind::Invalid; };
  return {mapped<Kind>(attributes_, kindOf), mapped<bool>(inputs_, given)};
}

// A generic func takes carried integers in 64 bits, unless that could change what it means, as it would for T.max.
// Returns what ExprChecker::uncover does.
Kind CallChecker::carryThrough(size_t attribute, std::span<const size_t> inputsOfType) {
  auto operands = mapped<Operand>(inputsOfType, [&](size_t i) { return inputs_[i]; });
  const Kind kind = c_.uncover(operands);
  if (kind == Kind::Invalid) return kind;
  Callable::Key wide = key();
  wide.first[attribute] = std::ranges::find_if_not(operands, &Operand::adapts)->kind;
  const auto found = callee_.instances.find(wide);
  if (found == callee_.instances.end() || found->second->namesTypeParameters) return Kind::Invalid;
  attributes_[attribute].kind = wide.first[attribute];
  for (size_t i = 0; i < operands.size(); ++i) inputs_[inputsOfType[i]] = operands[i];
  return kind;
}

bool CallChecker::isCallable() {
  if (callee_.func != nullptr) return true;
  std::string_view why;
  if (c_.place != Place::Op) {
    why = "only the body of an op can call an op";
  } else if (!signature_.hasBody) {
    why = "it has no body to inline";
  } else if (std::ranges::any_of(signature_.inputs, &Argument::ref)) {
    why = "it updates a `ref`, and a call only gives values";
  } else if (hasLists(signature_)) {
    why = "it has a list of tensors, and a call passes single ones";
  } else if (signature_.outputs.empty()) {
    why = "it has no outputs";
  } else if (std::ranges::any_of(signature_.outputs, isOpen)) {
    why = "an output has the size `?`";
  } else {
    return true;
  }
  c_.findings.report(span_, code::kBadCall, fmt::format("cannot call `{}`: {}", signature_.name, why))
      .related(signature_.span, "declared here");
  return false;
}

bool CallChecker::matchArguments(std::span<const ExprId> typeArguments, std::span<const ExprId> arguments) {
  const size_t errors = c_.findings.errors();
  const auto badCall = [&](Span span, std::string message) {
    c_.findings.report(span, code::kBadCall, std::move(message)).related(signature_.span, "declared here");
    return false;
  };
  for (size_t i = 0; i < typeArguments.size(); ++i) {
    const Span span = c_.file.spanOf(typeArguments[i]);
    if (i >= attributes_.size() || !isTypeVariable(signature_.attributes[i])) {
      return badCall(span, fmt::format("`{}` has no type parameter for this", signature_.name));
    }
    attributes_[i] = Operand::ofType(span, c_.type(typeArguments[i]));
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Span span = c_.file.spanOf(arguments[i]);
    if (c_.file[arguments[i]].form == syntax::Form::Keyword && callee_.func == nullptr) {
      if (!matchKeyword(arguments[i])) return false;
    } else if (i >= inputs_.size()) {
      return badCall(span,
                     fmt::format("`{}` takes {} by position", signature_.name, counted(inputs_.size(), "argument")));
    } else if (i > 0 && c_.file[arguments[i - 1]].form == syntax::Form::Keyword) {
      return badCall(span, "an argument by position cannot follow one by name");
    } else {
      inputs_[i] = c_.operand(arguments[i]);
    }
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (signature_.inputs[i].optional && !given(inputs_[i])) continue;
    if (inputs_[i].mode == Mode::Nil && !inputs_[i].span.file) {
      return badCall(span_, fmt::format("the call lacks the argument `{}`", signature_.inputs[i].name));
    }
    inputs_[i] = c_.asValue(inputs_[i]);
  }
  return c_.findings.errors() == errors;
}

bool CallChecker::matchKeyword(ExprId keyword) {
  const std::span<const ExprId> parts = c_.file.children(keyword);
  const std::string_view name = c_.file.textOf(parts[0]);
  const Span span = c_.file.spanOf(parts[0]);
  const auto allNames = [&] {
    auto names = mapped<std::string_view>(signature_.attributes, &Attribute::name);
    for (const Argument& input : signature_.inputs) names.push_back(input.name);
    return names;
  };
  if (keywords_.empty()) {
    for (size_t next = 0; const std::string_view each : allNames()) keywords_.emplace(each, next++);
  }
  const auto found = keywords_.find(name);
  if (found == keywords_.end()) {
    c_.findings.report(span, code::kBadCall, fmt::format("`{}` has no attribute or input `{}`", signature_.name, name))
        .suggest(name, allNames());
    return false;
  }
  const size_t number = found->second;
  const bool attribute = number < attributes_.size();
  Operand& slot = attribute ? attributes_[number] : inputs_[number - attributes_.size()];
  if (slot.span.file) {
    c_.findings.report(span, code::kBadCall, fmt::format("`{}` is given twice", name)).related(slot.span, "first here");
    return false;
  }
  const bool type = attribute && isTypeVariable(signature_.attributes[number]);
  slot = type ? Operand::ofType(c_.file.spanOf(parts[1]), c_.type(parts[1])) : c_.operand(parts[1]);
  return true;
}

bool CallChecker::inferType(size_t attribute, std::span<const size_t> inputsOfType) {
  const Attribute& parameter = signature_.attributes[attribute];
  const TypeSet set = allowedKinds(parameter);
  Operand& type = attributes_[attribute];
  Kind adapting = Kind::Invalid;
  for (const bool widened : {false, true}) {  // wide(T) says less than T
    for (const size_t i : inputsOfType) {
      const Operand& x = inputs_[i];
      if (type.mode != Mode::Nil || signature_.inputs[i].widened != widened) continue;
      if (x.adapts()) {
        adapting = std::max(adapting, x.isUntyped() ? x.kind : untypedOf(x.kind));
      } else {
        const bool widens = c_.place != Place::Constant && contains(set, wide(x.kind));
        type = Operand::ofType(x.span, widens ? wide(x.kind) : x.kind);
      }
    }
  }
  if (type.mode == Mode::Nil && parameter.defaultValue) {
    type = Operand::ofType(span_, std::get<Kind>(parameter.defaultValue->value));
  } else if (type.mode == Mode::Nil && adapting != Kind::Invalid) {
    type = Operand::ofType(span_, kindForWeak(adapting, set));
    type.weak = is(type.kind, kNumeric);
  }
  if (type.mode == Mode::Nil) {
    c_.findings.report(span_, code::kBadCall, fmt::format("no argument tells what `{}` is", parameter.name))
        .help(callee_.func != nullptr ? fmt::format("name it, as in `{}[{}](...)`", signature_.name, name(set[0]))
                                      : fmt::format("name it, as in `{} = {}`", parameter.name, name(set[0])));
    return false;
  }
  if (contains(set, type.kind)) return true;
  c_.findings
      .report(type.span, code::kTypeMismatch,
              fmt::format("`{}` does not accept {} for `{}`", signature_.name, name(type.kind), parameter.name))
      .related(parameter.span, describe(set));
  return false;
}

bool CallChecker::convertInputs() {
  const bool constants = callee_.func != nullptr && std::ranges::all_of(inputs_, &Operand::isConstant);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!given(inputs_[i])) continue;
    const Argument& input = signature_.inputs[i];
    const Operand type = typeOf(callee_, input, attributes_);
    Operand& x = inputs_[i];
    if (callee_.module->inPrelude && input.kind == Kind::Uint64 && is(x.kind, kInteger)) {
      x = c_.lowBits(x);
    } else if (constants && type.weak && is(x.kind, kNumeric)) {
      x = c_.convert(x, type, x.span);
    } else {
      if (type.kind == wide(x.kind) && x.isConstant()) x.kind = type.kind;
      x = c_.assign(x, type.kind, fmt::format("the argument `{}`", input.name));
    }
    if (x.invalid()) return false;
  }
  return true;
}

bool CallChecker::isWeak(const Argument& output) const { return typeOf(callee_, output, attributes_).weak; }

Operand CallChecker::callFunc() {
  if (std::optional<Operand> folded = foldFunc()) return std::move(*folded);
  const Kind kind = typeOf(callee_, signature_.outputs[0], attributes_).kind;
  if (instance_->handlesStrings && c_.place == Place::Op) {
    return c_.fail(span_, code::kNotConstant,
                   "this func computes with strings, so it can only be called with constants");
  }
  std::optional<TermIds> batch = c_.joinShapes(inputs_);
  if (!batch || !c_.spend(instance_->operations + 1, span_)) return {};
  for (const Operand& x : inputs_) {
    operands_.push_back(c_.term(x));
    if (!operands_.back()) return {};
  }
  graph_.instance.handlesStrings |= instance_->handlesStrings;
  graph_.instance.namesTypeParameters |= instance_->namesTypeParameters;
  inheritSinks();
  return Operand::ofTerm(span_, kind, funcResult(*instance_, operands_, std::move(*batch)),
                         isWeak(signature_.outputs[0]));
}

// Gives nothing if the result is known only at run time, as one made from `inf` is.
std::optional<Operand> CallChecker::foldFunc() {
  if (!std::ranges::all_of(inputs_, &Operand::isConstant)) return std::nullopt;
  const Folded outcome = CallFolder::fold(c_, {&callee_, attributes_, inputs_});
  if (c_.halted()) return c_.failSilently();
  if (outcome.problem) {
    Diagnostic problem = *outcome.problem;
    const bool failed = problem.code.severity == Severity::Error;
    if (callee_.module->inPrelude && problem.code == code::kOutsideDomain)
      return c_.fail(span_, constant::Failure::Domain);
    if (callee_.module->inPrelude) {
      problem.span = span_;
      c_.findings.add(std::move(problem));
    } else if (failed || !c_.run.reported.contains({problem.span, problem.code.severity})) {
      if (c_.folder == nullptr) problem.related(std::exchange(problem.span, span_), "while this was folded");
      c_.findings.add(std::move(problem));
    }
    if (failed) return Operand{};
  }
  if (!outcome.result) return std::nullopt;
  if (!c_.spend(outcome.operations + 1, span_)) return Operand{};
  Operand result = Operand::ofConstant(span_, outcome.result->kind, outcome.result->value);
  const Argument& output = signature_.outputs[0];
  if (isWeak(output)) result.kind = untypedOf(result.kind);
  if (c_.place != Place::Constant || output.typeAttr.empty() || output.widened || result.isUntyped()) return result;
  // Outside a body nothing widens, so a func of a narrow float gives one.
  return c_.fitConstant(result, attributes_[callee_.numberOf(output.typeAttr)].kind, false);
}

TermId CallChecker::funcResult(const Instantiation& instance, TermIds operands, TermIds batch) {
  // A size or a `require` may call a func on attributes whose defaults are known.
  std::optional<Known> known;
  if (c_.place == Place::Op && std::ranges::all_of(operands, [&](TermId id) { return graph_.known(id) != nullptr; })) {
    CallFolder::Request request{instance.owner};
    bool byDefault = false;
    for (const Kind kind : instance.types) request.types.push_back(Operand::ofType(span_, kind));
    for (size_t i = 0; i < operands.size(); ++i) {
      const Kind kind = typeOf(*instance.owner, instance.owner->signature.inputs[i], request.types).kind;
      request.arguments.push_back(Operand::ofConstant(span_, kind, graph_.known(operands[i])->value));
      byDefault |= graph_.known(operands[i])->byDefault;
    }
    if (const Folded outcome = CallFolder::fold(c_, std::move(request)); outcome.result) {
      known = Known{outcome.result->value, byDefault};
    }
  }
  const auto number = static_cast<uint32_t>(graph_.instance.calls.size());
  graph_.instance.calls.push_back({&instance, TermIds(instance.types.size()), {}, batch});
  const TermId call =
      graph_.add({.form = TermForm::Call, .number = number, .operands = std::move(operands), .span = span_}, {},
                 !instance.hasArrays && !instance.hasLoops);
  graph_.instance.hasArrays |= instance.hasArrays;
  graph_.instance.hasLoops |= instance.hasLoops;
  graph_.instance.hasRows |= instance.hasRows;
  const Kind kind = instance.outputs[0].kind;
  return graph_.add(
      {.form = TermForm::Result, .kind = kind, .operands = {call}, .shape = std::move(batch), .span = span_},
      std::move(known));
}

void CallChecker::inheritSinks() {
  for (const auto& [leaf, sink] : instance_->sinks) {
    const TermId argument = leaf.form == TermForm::Input ? operands_[leaf.number] : call_.attributes[leaf.number];
    if (argument) c_.sinks.emplace_back(argument, sink);
  }
}

}  // namespace opc::check

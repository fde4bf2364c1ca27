#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "check/call_checker.h"
#include "check/lists.h"
#include "check/prelude_loader.h"
#include "consteval/fold.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/spelling.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

using constant::Value;

// The reduction that a name stands for when it is called with one argument.
std::optional<Reduction> reductionOf(const Operand& callee) {
  if (const auto* reduction = std::get_if<Reduction>(&callee.entity)) return *reduction;
  if (const auto* set = std::get_if<const TypeSet*>(&callee.entity); set != nullptr && *set == &anyTypeSet()) {
    return Reduction::Any;
  }
  const auto* op = std::get_if<Operator>(&callee.entity);
  if (op != nullptr && *op == Operator::Min) return Reduction::Min;
  if (op != nullptr && *op == Operator::Max) return Reduction::Max;
  return std::nullopt;
}

}  // namespace

Operand ExprChecker::builtin(const Operand& callee, std::span<const ExprId> arguments, Span span) {
  if (callee.mode == Mode::Type) {
    return countArguments(callee.span, arguments, 1, span) ? convert(value(arguments[0]), callee, span) : Operand{};
  }
  if (const auto* op = std::get_if<const Callable*>(&callee.entity))
    return applyToRows(**op, callee.span, arguments, span);
  if (std::holds_alternative<Shaping>(callee.entity)) return shaping(callee, arguments, span);
  if (reductionOf(callee) && !arguments.empty() && file[arguments.back()].form == syntax::Form::Keyword) {
    return reduceAlong(*reductionOf(callee), callee.span, arguments, span);
  }
  const auto* op = std::get_if<Operator>(&callee.entity);
  if (const auto reduction = reductionOf(callee); reduction && (op == nullptr || arguments.size() < 2)) {
    if (!countArguments(callee.span, arguments, 1, span)) return {};
    if (file[arguments[0]].form == syntax::Form::Generator) return reduceGenerator(*reduction, arguments[0], span);
    const Operand x = value(arguments[0]);
    if (op == nullptr || !x.isConstant()) return reduce(*reduction, x, span);
    return accepts(*op, x.kind) ? x : undefinedOn(info(*op).spelling, x, span);  // Go's min(1)
  }
  if (op != nullptr) {
    const bool variadic = *op == Operator::Min || *op == Operator::Max;
    if (!variadic && !countArguments(callee.span, arguments, info(*op).arity, span)) return {};
    return applyBuiltin(*op, arguments, span);
  }
  const auto* special = std::get_if<Special>(&callee.entity);
  if (special == nullptr) return fail(callee.span, code::kBadCall, fmt::format("cannot call {}", describe(callee)));
  switch (*special) {
    case Special::Select:
      return countArguments(callee.span, arguments, 3, span) ? select(arguments, span) : Operand{};
    case Special::Len:
      return countArguments(callee.span, arguments, 1, span) ? length(arguments[0], span) : Operand{};
    case Special::Bitcast:
      return countArguments(callee.span, arguments, 2, span) ? bitcast(arguments, span) : Operand{};
    case Special::Wide:
      break;
  }
  const Kind kind = countArguments(callee.span, arguments, 1, span) ? type(arguments[0]) : Kind::Invalid;
  if (kind == Kind::Invalid) return {};
  Operand widened = Operand::ofType(span, wide(kind));
  widened.weak = resolve(arguments[0], Wanted::Type).weak;
  return widened;
}

bool ExprChecker::countArguments(Span callee, std::span<const ExprId> arguments, size_t wanted, Span span) {
  if (arguments.size() == wanted) return true;
  fail(span, code::kBadCall,
       fmt::format("{} takes {}, but has {}", quoted(callee), counted(wanted, "argument"), arguments.size()));
  return false;
}

Operand ExprChecker::applyBuiltin(Operator op, std::span<const ExprId> arguments, Span span) {
  if (op == Operator::Popcount || op == Operator::LeadingZeros) return countBits(op, arguments[0], span);
  auto operands = mapped<Operand>(arguments, [&](ExprId argument) { return value(argument); });
  if (std::ranges::any_of(operands, &Operand::invalid)) return {};
  if (std::optional<Operand> result = applyByKind(op, operands, span)) return std::move(*result);
  if (std::ssize(operands) == info(op).arity) return apply(op, operands, span);
  const Kind carried = uncover(operands);
  if (!unify(operands, span)) return {};
  Operand extreme = operands[0];
  for (const Operand& next : std::span(operands).subspan(1)) {
    // Among weak values, a constant has the type that they compute in but must not make the result typed.
    std::array pair = {extreme, next};
    for (Operand& x : pair) {
      if (x.weak && x.isConstant()) x = Operand::ofTerm(x.span, x.kind, term(x), true);
    }
    extreme = apply(op, pair, span);
  }
  return cover(extreme, carried);
}

// What a builtin of floats means for other operands, if it has a meaning for them.
std::optional<Operand> ExprChecker::applyByKind(Operator op, std::span<Operand> operands, Span span) {
  using enum Operator;
  const Operand& x = operands.front();
  if (op == StopGradient && (x.mode != Mode::Value || x.weak || !is(x.kind, kFloat))) return x;
  if ((op == Exp || op == Log || op == Sqrt) && is(x.kind, kComplex)) {
    const Callable& func = run.prelude->find(fmt::format("_complex_{}", info(op).spelling))->funcs.front();
    const std::vector<Operand> results = CallChecker(*this, func, span).check(operands);
    return results.empty() ? Operand{} : results.front();
  }
  if (op != Fmod && op != Pow) return std::nullopt;
  const auto isInteger = [](const Operand& each) { return is(each.kind, kInteger); };
  const auto typed = std::ranges::find_if_not(operands, &Operand::adapts);
  // Without a type, pow(2, -1) is 0.5.
  const bool isFloatPower = op == Pow && !wholePowers_;
  if (typed != operands.end() ? !isInteger(*typed) : isFloatPower || !std::ranges::all_of(operands, isInteger)) {
    return std::nullopt;
  }
  const auto onElements = [&](std::span<Operand> each) { return *applyByKind(op, each, span); };
  if (std::optional<Operand> folded = foldEach(operands, span, onElements)) return folded;
  if (op == Pow && operands[1].isConstant() && constant::isLess(operands[1].value, {})) {
    findings.report(operands[1].span, code::kOutsideDomain, "the exponent of an integer cannot be negative")
        .help("convert the base to a float");
    return Operand{};
  }
  return apply(op == Pow ? IntegerPow : Rem, operands, span);
}

// The width matters, so the operand keeps its type even in an index, and wraps to it if it is carried.
Operand ExprChecker::countBits(Operator op, ExprId argument, Span span) {
  const bool outer = std::exchange(inIndex_, false);
  Operand x = value(argument);
  inIndex_ = outer;
  if (x.invalid()) return x;
  if (!is(x.kind, kInteger)) return undefinedOn(info(op).spelling, x, span);
  if (isCarried(x)) x = Operand::ofTerm(x.span, x.kind, term(x));
  return apply(op, {&x, 1}, span);
}

// As a uint64, in two's complement.
Operand ExprChecker::lowBits(const Operand& integer) {
  if (!integer.isConstant()) {
    const TermId whole = term(uncovered(integer));
    return Operand::ofTerm(integer.span, Kind::Uint64,
                           whole ? graph.convert(TermForm::Convert, whole, Kind::Uint64, integer.span) : whole);
  }
  const Kind kind = constant::isLess(integer.value, {}) ? Kind::Int64 : Kind::Uint64;
  if (fitConstant(integer, kind, false).invalid()) return {};
  return Operand::ofConstant(integer.span, Kind::Uint64,
                             Value::unsignedInteger(constant::encode(integer.value, kind, *run.target).real));
}

Operand ExprChecker::select(std::span<const ExprId> arguments, Span span) {
  const Operand test = assign(value(arguments[0]), Kind::Bool, "the condition of `select`");
  if (test.invalid() || !spend(1, span)) return {};
  if (test.isConstant()) return value(arguments[test.value.asBool() ? 1 : 2]);

  const auto side = [&](bool truth) {
    conditions.emplace_back(test.term, truth);
    Operand x = value(arguments[truth ? 1 : 2]);
    conditions.pop_back();
    return x;
  };
  std::array operands = {test, side(true), side(false)};
  const std::span branches = std::span(operands).subspan(1);
  if (std::ranges::any_of(branches, &Operand::invalid)) return {};
  const auto pick = [&](std::span<Operand> each) {
    return unify(each.subspan(1), span) ? each[each[0].value.asBool() ? 1 : 2] : Operand{};
  };
  if (std::optional<Operand> folded = foldEach(operands, span, pick)) return std::move(*folded);
  if (std::ranges::all_of(branches, [](const Operand& x) { return x.adapts() && is(x.kind, kNumeric); })) {
    std::optional<TermIds> shape = joinShapes(operands);
    if (!shape) return {};
    const Kind kind = computingKind(commonKind(branches, span));
    Term choice{.form = TermForm::Select,
                .kind = kind,
                .operands = {operands[0].term},
                .shape = std::move(*shape),
                .span = span};
    for (const Operand& x : branches) {
      choice.operands.push_back(x.isConstant() ? graph.untypedConstant(x.value, x.kind, x.span) : x.term);
    }
    return Operand::ofTerm(span, kind, graph.choice(std::move(choice)), true);
  }
  const Kind carried = uncover(branches);
  if (!unify(branches, span)) return {};
  if (is(branches[0].kind, kString) && place != Place::Func) return undefinedOn("select", branches[0], span);
  const Kind kind = branches[0].isUntyped() ? computingKind(branches[0].kind) : branches[0].kind;
  return cover(elementwise({.form = TermForm::Select, .kind = kind, .span = span}, operands, false), carried);
}

Operand ExprChecker::length(ExprId argument, Span span) {
  Operand x = valueOrList(argument);
  if (x.invalid()) return x;
  if (x.mode == Mode::List) return Operand::ofTerm(span, Kind::Int64, lengthOfList(*this, x), true);
  if (is(x.kind, kString)) {
    // Only a func has a string that is no constant, and only while it is checked without being folded.
    if (!x.isConstant())
      return Operand::ofTerm(span, Kind::Int, graph.convert(TermForm::Convert, x.term, Kind::Int, span));
    return Operand::ofConstant(span, Kind::Int, Value::unsignedInteger(x.value.stringSize()));
  }
  if (x.isConstant() || graph.shapeOf(x.term).empty()) {
    return fail(x.span, code::kUndefinedOperation,
                fmt::format("`len` takes an array or a string, but this is {}", describe(x)));
  }
  if (const constant::Array* array = arrayOf(x))
    return Operand::ofConstant(span, Kind::UntypedInt, Value::integer(array->shape[0].count));
  return Operand::ofTerm(span, Kind::Int64, graph.shapeOf(x.term)[0], true);
}

Operand ExprChecker::bitcast(std::span<const ExprId> arguments, Span span) {
  const Kind kind = type(arguments[0]);
  return bitcast(kind, value(arguments[1]), span);
}

Operand ExprChecker::bitcast(Kind kind, Operand x, Span span) {
  if (kind == Kind::Invalid || x.invalid() || !spend(1, span)) return {};
  if (auto folded = foldEach({&x, 1}, span, [&](std::span<Operand> each) { return bitcast(kind, each[0], span); }))
    return std::move(*folded);
  const Target& target = *run.target;
  const int bits = target.bitsOf(kind);
  constexpr KindFlags kPlain = kReal | kQuantized;
  if (!is(kind, kPlain)) return undefinedOn("bitcast", Operand::ofType(span, kind), span);
  if (!is(x.kind, kPlain)) return undefinedOn("bitcast", x, span);
  if (x.isUntyped()) {  // it takes a type of the right width
    const KindFlags integer = bits == 4 ? kInteger | kNarrow | kSmall : kInteger;
    const int width = bits == 6 ? 8 : bits;
    Kind from = findKind(is(x.kind, kFloat) ? kFloat | kDifferentiable : integer | kUnsigned, width);
    if (is(x.kind, kInteger) && !constant::fit(x.value, from, target)) from = findKind(integer, width);
    x = adapt(x, from != Kind::Invalid ? from : computingKind(x.kind));
    if (x.invalid()) return x;
  }
  if (!sameWidth(sized(x.kind, target), sized(kind, target))) {
    return fail(span, code::kBadConversion,
                fmt::format("`bitcast` keeps the width, but {} has {} bits and {} has {}", opc::name(x.kind),
                            target.bitsOf(x.kind), opc::name(kind), bits));
  }
  if (x.isConstant()) {
    const constant::Bits pattern = constant::encode(x.value, x.kind, target);
    const auto decoded = constant::decode(pattern, kind, target);
    // No constant is an infinity, a NaN or a negative zero.
    if (decoded && (place == Place::Constant || constant::encode(*decoded, kind, target) == pattern)) {
      return Operand::ofConstant(span, kind, *decoded);
    }
  }
  return elementwise({.form = TermForm::Bitcast, .kind = kind, .span = span}, {&x, 1}, false);
}

}  // namespace opc::check

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "check/expr_checker.h"
#include "consteval/fold.h"
#include "consteval/print.h"
#include "diagnostics/codes/constant.h"

namespace opc::check {
namespace {

using constant::briefText;
using constant::Failure;
using constant::Value;

// Booleans, strings and numbers never turn into each other silently.
bool sameClass(Kind a, Kind b) {
  return std::ranges::any_of(std::initializer_list<KindFlags>{kBoolean, kString, kNumeric | kQuantized},
                             [&](KindFlags flags) { return is(a, flags) && is(b, flags); });
}

// Whether `to` has room for every value of `from`, perhaps rounded.
bool holdsRange(Kind from, Kind to, const Target& target) {
  if (is(to, kFloat) && !info(to).format.hasZero()) return false;
  if (is(from, kInteger) && is(to, kFloat) && info(to).format.maxExponent() >= target.bitsOf(from)) return true;
  if (is(from, kComplex)) from = partOf(from);
  return constant::fit(constant::highest(from, target), to, target) &&
         constant::fit(constant::lowest(from, target), to, target);
}

// The highest and the smallest normal value of a float kind. Finding shortest decimals is too slow to repeat.
const std::pair<std::string, std::string>& rangeText(Kind kind) {
  static const auto kTexts = [] {
    std::map<Kind, std::pair<std::string, std::string>> texts;
    for (const KindInfo& row : kindTable()) {
      if (!is(row.kind, kFloat) || is(row.kind, kUntyped)) continue;
      const Value highest = constant::highest(row.kind, hostTarget());
      const bool isShort = row.format.maxExponent() <= 16;  // 65504 says more than 65500
      texts[row.kind] = {isShort ? briefText(highest) : constant::shortestText(highest, row.kind),
                         constant::shortestText(constant::smallestNormal(row.kind), row.kind)};
    }
    return texts;
  }();
  return kTexts.at(kind);
}

}  // namespace

Kind untypedOf(Kind kind) {
  if (is(kind, kComplex)) return Kind::UntypedComplex;
  return is(kind, kFloat) ? Kind::UntypedFloat : Kind::UntypedInt;
}

Kind computingKind(Kind kind) {
  if (is(kind, kInteger)) return Kind::Int64;
  if (is(kind, kNumeric)) kind = untypedOf(kind);
  return is(kind, kUntyped) ? info(kind).base : kind;
}

bool weakMayBecome(Kind from, Kind to) {
  if (is(from, kInteger)) return is(to, kNumeric | kQuantized);
  if (is(from, kFloat)) return is(to, kFloat | kComplex);
  return is(to, info(from).flags & ~kUntyped);
}

Operand ExprChecker::widen(Operand x) {
  if (place == Place::Constant || !is(x.kind, kNarrow)) return x;
  x.kind = wide(x.kind);
  if (x.mode == Mode::Value) x.term = graph.convert(TermForm::Convert, x.term, x.kind, x.span);
  return x;
}

Operand ExprChecker::fitConstant(const Operand& x, Kind kind, bool silently) {
  const auto fitted = constant::fit(x.value, kind, *run.target);
  if (!fitted) {
    reportFit(fitted.failure(), x.value, kind, x.span);
    return {};
  }
  if (fitted->underflow) {
    reportUnderflow(x.value, kind, x.span);
  } else if (silently && fitted->inexact && is(x.kind, kInteger)) {
    findings
        .report(x.span, code::kConstantInexact,
                fmt::format("{} becomes {} in {}", briefText(x.value), briefText(fitted->value), opc::name(kind)))
        .help(
            fmt::format("write a value that {0} holds, or `{0}(...)` to say that rounding is meant", opc::name(kind)));
  }
  Operand result = Operand::ofConstant(x.span, kind, fitted->value);
  if (fitted->inexact && silently && place != Place::Constant)
    result.unrounded = std::make_shared<const Value>(x.value);
  return result;
}

Operand ExprChecker::adapt(const Operand& x, Kind kind) {
  if (x.isConstant()) return fitConstant(x, kind, true);
  if (arrayOf(x) != nullptr) return fitArray(x, kind);
  return Operand::ofTerm(x.span, kind, settle(x.term, kind));
}

// An untyped array may try any type, as an untyped scalar may.
bool ExprChecker::mayBecome(const Operand& weak, Kind kind) const {
  return arrayOf(weak) != nullptr && graph.isChoice(weak.term) ? sameClass(weak.kind, kind)
                                                               : weakMayBecome(weak.kind, kind);
}

Operand ExprChecker::assign(const Operand& x, Kind kind, std::string_view role) {
  if (x.invalid() || kind == Kind::Invalid) return {};
  if (x.isConstant() ? x.isUntyped() && sameClass(x.kind, kind) : x.weak && mayBecome(x, kind)) {
    return adapt(x, kind);
  }
  if (x.kind == kind) return x;
  if (Operand widened = widen(x); widened.kind == kind) return widened;
  Diagnostic& fault = findings.report(x.span, code::kTypeMismatch,
                                      fmt::format("{} must be {}, but this is {}", role, opc::name(kind), describe(x)));
  if (sameClass(x.kind, kind)) fault.help(fmt::format("convert it with `{}(...)`", typeName(kind)));
  return {};
}

Operand ExprChecker::store(const Operand& x, Kind kind, const std::string& role, Span owner) {
  // Any float is rounded, but only the integer that a narrow one computes as may wrap.
  const bool narrows = is(kind, kFloat) ? is(x.kind, x.weak ? kReal : kFloat) : !x.weak && x.kind == wide(kind);
  if (!is(kind, kNarrow) || x.isUntyped() || !narrows) return assign(x, kind, role);
  if (x.isConstant()) return fitConstant(x, kind, false);
  if (!graph.isChoice(x.term)) sinks.emplace_back(x.term, Sink{kind, owner, role});
  if (x.weak) return adapt(x, kind);
  return Operand::ofTerm(x.span, kind, graph.convert(TermForm::Convert, x.term, kind, x.span));
}

Operand ExprChecker::mismatch(const Operand& a, const Operand& b, Span span) {
  const auto kindOf = [](const Operand& x) {
    return x.weak ? fmt::format("a weak {}", is(x.kind, kFloat) ? "float" : opc::name(x.kind))
                  : std::string(opc::name(x.kind));
  };
  Diagnostic& fault =
      findings.report(span, code::kTypeMismatch, fmt::format("mismatched types: {} and {}", kindOf(a), kindOf(b)))
          .related(a.span, kindOf(a))
          .related(b.span, kindOf(b));
  // `var total = 0` has the type int64, which is seldom what its author meant.
  for (const auto& [x, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    const Local* local = x->span.file ? scope.find(run.sources->text(x->span)) : nullptr;
    if (local == nullptr || local->role != Local::Role::Variable || other->adapts()) continue;
    if (!is(x->kind, kReal) || x->kind != computingKind(x->kind) || !is(other->kind, kReal)) continue;
    fault.related(local->name.span, "declared here")
        .help(fmt::format("convert one of them, or declare `var {} {}`", local->name.text, typeName(other->kind)));
    return {};
  }
  if (sameClass(a.kind, b.kind)) {
    fault.help(fmt::format("nothing converts silently: write `{}(...)`", typeName(a.adapts() ? b.kind : a.kind)));
  }
  return {};
}

Kind ExprChecker::commonKind(std::span<const Operand> operands, Span span) {
  Kind kind = operands[0].isUntyped() ? operands[0].kind : untypedOf(operands[0].kind);
  for (const Operand& x : operands.subspan(1)) {
    if (!sameClass(x.kind, kind)) return mismatch(operands[0], x, span).kind;
    kind = std::max(kind, x.isUntyped() ? x.kind : untypedOf(x.kind));
  }
  return std::ranges::any_of(operands, &Operand::weak) ? computingKind(kind) : kind;
}

bool ExprChecker::unify(std::span<Operand> operands, Span span) {
  if (std::ranges::any_of(operands, &Operand::invalid)) return false;
  const auto isLikeFirst = [&](const Operand& x) { return x.isConstant() && x.kind == operands[0].kind && !x.weak; };
  if (std::ranges::all_of(operands, isLikeFirst) && !is(operands[0].kind, kNarrow)) return true;
  // Untyped arrays stay exact until their elements meet.
  const auto isExact = [&](const Operand& x) {
    return isFolded(x) && is(elementKind(x), kUntyped) && is(x.kind, kNumeric);
  };
  if (std::ranges::all_of(operands, isExact) && !std::ranges::all_of(operands, &Operand::isConstant)) return true;
  for (Operand& x : operands) {
    if (is(x.kind, kNarrow)) x = widen(std::move(x));
  }
  const auto typed = std::ranges::find_if_not(operands, &Operand::adapts);
  const Kind kind = typed != operands.end() ? typed->kind : commonKind(operands, span);
  if (kind == Kind::Invalid) return false;
  for (Operand& x : operands) {
    if (is(kind, kUntyped)) {
      x.kind = kind;
    } else if (x.weak ? mayBecome(x, kind) : x.isUntyped() && sameClass(x.kind, kind)) {
      x = adapt(x, kind);
      x.weak = typed == operands.end();
    } else if (x.kind != kind) {
      x = &x < &*typed ? mismatch(x, *typed, span) : mismatch(*typed, x, span);
    }
    if (x.invalid()) return false;
  }
  return true;
}

TermId ExprChecker::term(const Operand& x) {
  if (isCarried(x)) {
    sinks.emplace_back(x.term, Sink{x.kind, {}, fmt::format("the type {}", opc::name(x.kind)), true});
    return graph.convert(TermForm::Convert, x.term, x.kind, x.span);
  }
  if (x.mode == Mode::Value) return graph.isChoice(x.term) ? settle(x.term, x.kind) : x.term;
  if (x.invalid()) return {};
  if (x.isUntyped()) return term(adapt(x, computingKind(x.kind)));
  return graph.constant(x.value, x.kind, x.span, x.unrounded ? *x.unrounded : x.value);
}

// Copies a choice with its leaves converted. It keeps its own stack, because a chain of choices has no limit.
TermId ExprChecker::settle(TermId root, Kind kind) {
  const auto branchesOf = [&](TermId id) -> std::vector<size_t> {
    if (!graph.isChoice(id)) return {};
    if (graph[id].form == TermForm::Select) return {1, 2};
    const bool isLeaf =
        graph[id].form == TermForm::Constant || (graph[id].form == TermForm::Apply && !is(kind, kInteger));
    return isLeaf ? std::vector<size_t>{} : std::vector<size_t>{0};
  };
  if (branchesOf(root).empty()) return settleLeaf(root, kind);
  for (TermIds stack = {root}; !stack.empty();) {
    const TermId id = stack.back();
    const size_t height = stack.size();
    const std::vector<size_t> branches = branchesOf(id);
    for (const size_t branch : branches) {
      if (const TermId next = graph[id].operands[branch]; !settled_.contains({next, kind})) stack.push_back(next);
    }
    if (stack.size() > height) continue;
    stack.pop_back();
    if (settled_.contains({id, kind})) continue;
    TermId copy;
    if (branches.empty()) {
      // A leaf is rounded to the kind, but a narrow kind is chosen in its wide form.
      if (copy = settleLeaf(id, kind); copy) copy = graph.convert(TermForm::Convert, copy, wide(kind), graph[id].span);
    } else {
      Term term = graph[id];
      term.kind = wide(kind);
      for (const size_t branch : branches) term.operands[branch] = settled_[{term.operands[branch], kind}];
      if (std::ranges::find(term.operands, TermId{}) == term.operands.end()) copy = graph.add(std::move(term));
    }
    settled_[{id, kind}] = copy;
  }
  const TermId result = settled_[{root, kind}];
  return result ? graph.convert(TermForm::Convert, result, kind, graph[root].span) : result;
}

TermId ExprChecker::settleLeaf(TermId leaf, Kind kind) {
  const Span span = graph[leaf].span;
  if (graph.arrayOf(leaf) != nullptr && graph.isChoice(leaf)) {
    return fitArray(Operand::ofTerm(span, computingKind(graph[leaf].kind), leaf, true), kind).term;
  }
  if (graph[leaf].form == TermForm::Constant && graph.isChoice(leaf)) {
    return term(adapt(Operand::ofConstant(span, graph[leaf].kind, *graph.exact(leaf)), kind));
  }
  if (graph.isChoice(leaf)) leaf = settle(leaf, Kind::Int64);  // a shift, which no float can compute
  if (!leaf) return leaf;
  const Kind from = graph[leaf].kind;
  if (from == sized(kind, *run.target)) return leaf;
  if (graph[leaf].form == TermForm::Constant && graph.exact(leaf) == nullptr && is(from, kFloat) && is(kind, kFloat)) {
    const uint64_t bits = graph[leaf].bits.real;
    const bool negative = bits == constant::infinityBits(from, true);
    const bool isNan = !negative && bits != constant::infinityBits(from, false);
    const Diagnostic* fault = isNan ? checkNan(kind, span) : checkInfinity(negative, kind, span);
    return fault == nullptr ? nonFinite(kind, isNan, negative, span) : TermId{};
  }
  if (graph[leaf].form == TermForm::Build && graph.exact(graph[leaf].operands[0]) != nullptr &&
      graph.arrayOf(graph[leaf].operands[0]) == nullptr) {
    // An array of one constant, which is rounded once.
    const TermId element = graph[leaf].operands[0];
    const TermId fitted =
        term(adapt(Operand::ofConstant(graph[element].span, untypedOf(from), *graph.exact(element)), kind));
    return fitted ? graph.build(fitted, graph.indicesOver(graph.shapeOf(leaf), span), span) : fitted;
  }
  if (holdsRange(from, kind, *run.target)) {
    return graph.convert(TermForm::Convert, leaf, kind, span);
  }
  const Known* known = graph.known(leaf);
  if (known != nullptr && graph[leaf].form != TermForm::Attribute) {
    Diagnostic* fault = checkRange(known->value, kind, span);
    if (fault != nullptr && known->byDefault) fault->note("it has that value when the attributes have their defaults");
  } else {
    sinks.emplace_back(leaf, Sink{kind, {}, fmt::format("the type {}", opc::name(kind)), false});
  }
  return graph.convert(TermForm::Fit, leaf, kind, span);
}

TermId ExprChecker::nonFinite(Kind kind, bool isNan, bool negative, Span span) {
  const uint64_t bits = isNan ? constant::nanBits(kind) : constant::infinityBits(kind, negative);
  const TermId id = graph.add({.form = TermForm::Constant, .kind = kind, .bits = {bits}, .span = span});
  using Double = std::numeric_limits<double>;
  graph.assumeNonFinite(id, isNan ? Double::quiet_NaN() : (negative ? -1 : 1) * Double::infinity());
  return id;
}

Operand ExprChecker::convert(const Operand& x, const Operand& type, Span span) {
  if (x.invalid() || !spend(1, span)) return {};
  const Kind kind = type.kind;
  if (auto folded = foldEach({&x, 1}, span, [&](std::span<Operand> each) { return convert(each[0], type, span); }))
    return std::move(*folded);
  if (x.mode == Mode::Value && graph.choosesFromArray(x.term) && weakMayBecome(x.kind, kind)) return adapt(x, kind);
  if (x.isConstant() && is(kind, kString) && is(x.kind, kInteger)) {
    return Operand::ofConstant(span, kind, constant::encodeRune(x.value));
  }
  if (x.isConstant() && sameClass(x.kind, kind)) {
    return fitConstant(x, type.weak && x.isUntyped() && is(kind, kNumeric) ? untypedOf(kind) : kind, false);
  }
  constexpr KindFlags kConvertible = kBoolean | kNumeric | kQuantized;
  if (x.isConstant() || (x.kind != kind && !(is(x.kind, kConvertible) && is(kind, kConvertible)))) {
    Diagnostic& fault = findings.report(span, code::kBadConversion,
                                        fmt::format("cannot convert {} to {}", describe(x), opc::name(kind)));
    if (is(x.kind, kBoolean) && is(kind, kNumeric)) fault.help("write `select(condition, 1, 0)`");
    if (is(x.kind, kNumeric) && is(kind, kBoolean)) fault.help("compare it with 0");
    return {};
  }
  const TermId from = term(x.kind == kind ? x : uncovered(x));
  if (!from) return {};
  if (is(kind, kNumeric | kQuantized) && is(x.kind, kNumeric) && x.kind != kind) {
    sinks.emplace_back(from, Sink{kind, span, "the conversion"});
  }
  return Operand::ofTerm(span, kind, graph.convert(TermForm::Convert, from, kind, span));
}

Diagnostic* ExprChecker::checkRange(const Value& value, Kind kind, Span span) {
  if (const constant::Array* array = asArray(value)) {
    const size_t before = findings.count();
    const size_t errors = findings.errors();
    forEachPlace(array->shape, [&](std::span<const int64_t> place) {
      checkRange(array->at(place), kind, span);
      return findings.errors() == errors;
    });
    return findings.count() > before ? &findings.latest() : nullptr;
  }
  const Target& target = *run.target;
  Value arriving = value;
  if (value.form() == Value::Form::Complex && !is(kind, kComplex)) {
    arriving = *constant::apply(Operator::Real, {&value, 1}, Kind::UntypedComplex, target);
  }
  if (is(kind, kInteger | kQuantized)) {
    const auto whole = constant::apply(Operator::Trunc, {&arriving, 1}, Kind::UntypedFloat, target);
    if (whole) arriving = *whole;
  }
  const auto fitted = constant::fit(arriving, kind, target);
  if (fitted) return fitted->underflow ? &reportUnderflow(value, kind, span) : nullptr;
  return fitted.failure() == Failure::Overflow ? &reportFit(Failure::Overflow, value, kind, span) : nullptr;
}

Diagnostic* ExprChecker::checkInfinity(bool negative, Kind kind, Span span) {
  if (!is(kind, kFloat) || info(kind).format.hasInfinity()) return nullptr;
  return &findings.report(span, code::kConstantOverflow, fmt::format("{} has no infinity", opc::name(kind)))
              .help(fmt::format("write {}.{} for its extreme value", typeName(kind), negative ? "min" : "max"));
}

Diagnostic* ExprChecker::checkNan(Kind kind, Span span) {
  if (!is(kind, kFloat) || info(kind).format.hasNan()) return nullptr;
  return &findings.report(span, code::kConstantOverflow, fmt::format("{} has no NaN", opc::name(kind)));
}

Diagnostic& ExprChecker::reportFit(Failure failure, const Value& value, Kind kind, Span span) {
  const std::string text = briefText(value);
  if (failure == Failure::Truncated) {
    const bool complex = value.form() == Value::Form::Complex;
    Diagnostic& fault = findings.report(
        span, code::kConstantTruncated,
        fmt::format("{} is not {}, so it does not fit {}", text, complex ? "real" : "an integer", opc::name(kind)));
    return fault.help(complex ? "take `real(...)` or `abs(...)`" : "round it first, with `round`, `floor` or `trunc`");
  }
  if (failure != Failure::Overflow) return reportFailure(failure, span);

  Diagnostic& fault =
      findings.report(span, code::kConstantOverflow, fmt::format("{} does not fit {}", text, opc::name(kind)));
  const Target& target = *run.target;
  const Kind part = is(kind, kComplex) ? partOf(kind) : kind;
  const bool low = constant::isLess(value, {}) || value.isZero();
  const std::string bound = is(part, kFloat) && (!low || info(part).format.hasZero())
                                ? (low ? "-" : "") + rangeText(part).first
                                : briefText(low ? constant::lowest(part, target) : constant::highest(part, target));
  fault.note(fmt::format("the {} {}{} is {}", low ? "lowest" : "highest", opc::name(part),
                         is(kind, kWordSized) ? fmt::format(" with a {}-bit word", target.wordBits) : "", bound));
  return fault.help(
      fmt::format("write {}.{} for that value, or use a wider type", typeName(part), low ? "min" : "max"));
}

Diagnostic& ExprChecker::reportUnderflow(const Value& value, Kind kind, Span span) {
  const Kind part = is(kind, kComplex) ? partOf(kind) : kind;
  return findings
      .report(span, code::kConstantUnderflow,
              fmt::format("{}{} becomes {} in {}", value.form() == Value::Form::Complex ? "a part of " : "",
                          briefText(value), info(part).format.hasZero() ? "zero" : "the lowest value", opc::name(kind)))
      .note(fmt::format("the smallest normal {} is {}", opc::name(part), rangeText(part).second))
      .help(fmt::format("write {}.tiny for that value, or use a wider type", typeName(part)));
}

// The type parameter that stands for the kind, if there is one.
std::string ExprChecker::typeName(Kind kind) const {
  for (const Local& local : scope.all()) {
    if (local.role != Local::Role::Type) break;  // they are declared first
    if (local.operand.kind == kind) return std::string(local.name.text);
  }
  return std::string(opc::name(kind));
}

}  // namespace opc::check

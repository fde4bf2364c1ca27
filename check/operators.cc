#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "check/attributes.h"
#include "check/expr_checker.h"
#include "consteval/budget.h"
#include "consteval/fold.h"
#include "consteval/print.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/source.h"
#include "support/limits.h"

namespace opc::check {
namespace {

using constant::Failure;
using constant::Value;

Operand truth(bool holds, Span span) { return Operand::ofConstant(span, Kind::UntypedBool, Value::boolean(holds)); }

bool namesTypes(const Operand& x) { return x.mode == Mode::Type || x.mode == Mode::Set; }

}  // namespace

Operand ExprChecker::binary(ExprId expr, Operand&& left) {
  const Operator op = file[expr].op;
  const Span span = file.spanOf(expr);
  const ExprId rightExpr = file.children(expr)[1];
  const bool logical = op == Operator::LogicalAnd || op == Operator::LogicalOr;
  // In a body, `bias != nil && bias > 0` leaves the right side unchecked, as an `if` would.
  if (logical && place != Place::Constant) {
    if (left.invalid()) return left;
    if (left.isConstant() && is(left.kind, kBoolean) && left.value.asBool() == (op == Operator::LogicalOr)) return left;
  }

  const bool guards = logical && left.mode == Mode::Value && is(left.kind, kBoolean);
  if (guards) conditions.emplace_back(left.term, op == Operator::LogicalAnd);
  Operand right = op == Operator::In || namesTypes(left) ? resolve(rightExpr, Wanted::Type) : operand(rightExpr);
  if (guards) conditions.pop_back();
  if (left.invalid() || right.invalid()) return {};
  if (op == Operator::In) {
    if (left.mode != Mode::Type) {
      return fail(left.span, code::kNotAType, fmt::format("`in` tests a type, but this is {}", describe(left)));
    }
    const std::optional<TypeSet> set = asSet(right);
    return set ? truth(contains(*set, left.kind), span) : Operand{};
  }
  if (op == Operator::Or && namesTypes(left)) {
    const std::optional<TypeSet> more = asSet(right);
    if (!more) return {};
    const bool extends = file[file.children(expr)[0]].form == syntax::Form::Binary && !unions_.empty() &&
                         std::get<const TypeSet*>(left.entity) == unions_.back().get();
    if (!extends) unions_.push_back(std::make_unique<TypeSet>(*asSet(left)));
    TypeSet& set = *unions_.back();
    set.insert(set.end(), more->begin(), more->end());
    // Repetitions are kept for TensorFlow's sake, but sets made of sets must not double without end.
    if (set.size() > 4 * kindTable().size()) set = withoutRepetitions(set);
    return {.mode = Mode::Set, .entity = &set};
  }
  if (op == Operator::Eq || op == Operator::Ne) {
    if (Operand result = compareEntities(op, left, right, span); result.mode != Mode::Nil) return result;
  }
  std::array operands = {std::move(left), std::move(right)};
  for (Operand& x : operands) {
    if (!x.isConstant() || inIndex_) x = asValue(std::move(x));
    if (x.invalid()) return {};
  }
  return isShift(op) ? shift(op, operands, span) : apply(op, operands, span);
}

// Compares types, an input with nil, or a string attribute with a constant. Gives nil for other operands.
Operand ExprChecker::compareEntities(Operator op, const Operand& a, const Operand& b, Span span) {
  const bool equal = op == Operator::Eq;
  if (a.mode == Mode::Type && b.mode == Mode::Type) return truth((a.kind == b.kind) == equal, span);
  if (a.mode == Mode::Text) return compareText(op, a, b, span);
  if (b.mode == Mode::Text) return compareText(op, b, a, span);
  if (a.mode != Mode::Nil && b.mode != Mode::Nil) return {.mode = Mode::Nil};
  const Operand& other = a.mode == Mode::Nil ? b : a;
  if (other.optional) return truth((other.mode == Mode::Absent) == equal, span);
  findings.report(span, code::kTypeMismatch, fmt::format("{} is never nil", quoted(other.span)))
      .help("only an input declared with `= nil` can be");
  return {};
}

Operand ExprChecker::compareText(Operator op, const Operand& text, const Operand& other, Span span) {
  if (!other.isConstant() || !is(other.kind, kString)) return asValue(text);
  const Attribute& attribute = *std::get<const Attribute*>(text.entity);
  const std::string wanted = other.value.asString();
  if (const std::optional<int64_t> position = positionInSet(attribute, wanted)) {
    return Operand::ofTerm(span, Kind::Bool, graph.test(op, {text.term, graph.integer(*position, span)}, span));
  }
  std::vector<std::string> members;
  for (const AttrValue& member : *attribute.allowed) members.push_back(opc::describe(member, attribute.type));
  findings
      .report(other.span, code::kTypeMismatch,
              fmt::format("`{}` is never {}", attribute.name, constant::briefText(other.value)))
      .note("it is " + listed(members, "or"));
  return {};
}

// Lets what has no type yet into a builtin of a higher class, as in sqrt(2), rsqrt(D) or real(1).
void ExprChecker::promote(Operator op, std::span<Operand> operands) {
  if (info(op).notation == Notation::Builtin && std::ranges::all_of(operands, &Operand::adapts)) {
    const Kind wanted = accepts(op, Kind::UntypedFloat) ? Kind::UntypedFloat : Kind::UntypedComplex;
    for (Operand& x : operands) {
      const bool onRealAxis = op == Operator::Complex && x.isConstant() && x.value.form() != Value::Form::Complex;
      if (!is(x.kind, kNumeric) || accepts(op, x.kind) || !(weakMayBecome(x.kind, wanted) || onRealAxis)) continue;
      if (x.isConstant()) {
        x.kind = wanted;
      } else {
        x = adapt(x, computingKind(wanted));
        x.weak = true;
      }
    }
  }
  // A float32 attribute whose value was written 0.1 should equal 0.1, though weak values compute as float64.
  if (info(op).result != ResultRule::Boolean || operands.size() != 2) return;
  Operand& number = operands[operands[0].isConstant() ? 0 : 1];
  const Operand& other = operands[operands[0].isConstant() ? 1 : 0];
  if (!number.isConstant() || number.kind != Kind::UntypedFloat || !other.weak || !is(other.kind, kFloat)) return;
  const auto rounded = constant::fit(number.value, other.kind, *run.target);
  if (rounded && !rounded->underflow) number.value = rounded->value;
}

Operand ExprChecker::apply(Operator op, std::span<Operand> operands, Span span) {
  if (auto folded = foldEach(operands, span, [&](std::span<Operand> each) { return apply(op, each, span); }))
    return std::move(*folded);
  const bool needsWidth = op == Operator::Complement && is(operands[0].kind, kUnsigned);
  const Kind carried = accepts(op, Kind::Int64) && !needsWidth ? uncover(operands) : Kind::Invalid;
  return cover(applyUncovered(op, operands, span), carried);
}

Operand ExprChecker::applyUncovered(Operator op, std::span<Operand> operands, Span span) {
  if (std::ranges::any_of(operands, &Operand::invalid) || !spend(1, span)) return {};
  promote(op, operands);
  if (!unify(operands, span)) return {};
  const Operand& first = operands[0];
  if (op == Operator::Conj && is(first.kind, kReal)) return first;
  if (!accepts(op, first.kind) || resultKind(op, first.kind) == Kind::Invalid) {
    return undefinedOn(info(op).spelling, first, span);
  }
  const bool constant = std::ranges::all_of(operands, &Operand::isConstant);
  const bool divides = op == Operator::Div || op == Operator::Rem;
  if (divides && operands[1].isConstant() && operands[1].value.isZero() && (constant || is(first.kind, kInteger))) {
    return fail(operands[1].span, Failure::DivisionByZero);
  }
  if (constant) return fold(op, operands, span);
  if (op == Operator::Plus) return first;

  if (op == Operator::Neg && graph[first.term].form == TermForm::Constant && graph.exact(first.term) == nullptr) {
    const uint64_t bits = graph[first.term].bits.real;
    if (is(first.kind, kFloat) && bits == constant::infinityBits(first.kind, false)) {
      return Operand::ofTerm(span, first.kind, nonFinite(first.kind, false, true, span), first.weak);
    }
  }
  const Kind kind = resultKind(op, first.kind);
  return elementwise({.form = TermForm::Apply, .kind = kind, .op = op, .span = span}, operands,
                     first.weak && is(kind, kNumeric));
}

Operand ExprChecker::shift(Operator op, std::span<Operand, 2> operands, Span span) {
  if (!spend(1, span)) return {};
  const auto shiftEach = [&](std::span<Operand> each) { return shift(op, each.first<2>(), span); };
  if (std::optional<Operand> folded = foldEach(operands, span, shiftEach)) return std::move(*folded);
  for (Operand& each : operands) {
    if (is(each.kind, kInteger)) each = widen(each);
  }
  Operand& x = operands[0];
  Operand& count = operands[1] = uncovered(operands[1]);
  if (x.isConstant() && x.isUntyped() && is(x.kind, kFloat | kComplex)) x = fitConstant(x, Kind::UntypedInt, false);
  if (x.invalid()) return x;
  if (!is(x.kind, kInteger)) return undefinedOn(info(op).spelling, x, span);
  if (!is(count.kind, count.isUntyped() ? kNumeric : kInteger)) {
    return fail(count.span, code::kBadShift, fmt::format("a shift count must be an integer, not {}", describe(count)));
  }
  if (count.isConstant()) {
    if (!is(count.kind, kInteger)) count = fitConstant(count, Kind::UntypedInt, false);
    if (count.invalid()) return count;
    if (constant::isLess(count.value, {})) return fail(count.span, Failure::NegativeShift);
    // Shifting by more than the limit is reported as that, whatever the word size.
    if (x.isConstant() && op == Operator::Shl && !x.value.isZero()) return fold(op, operands, span);
    if (count.isUntyped()) count = fitConstant(count, Kind::Uint, false);
    if (count.invalid()) return count;
    if (x.isConstant()) return fold(op, operands, span);
  }
  if (x.isUntyped() && !count.weak) {  // as in Go, `1 << n` takes the type that the whole meets
    const TermId by = term(count);
    const TermId one = graph.untypedConstant(x.value, x.kind, x.span);
    const Term shifted{.form = TermForm::Apply,
                       .kind = Kind::Int64,
                       .op = op,
                       .operands = {one, by},
                       .shape = graph.shapeOf(by),
                       .span = span};
    return Operand::ofTerm(span, Kind::Int64, graph.choice(shifted), true);
  }
  const bool weak = x.adapts();
  if (weak) x = adapt(x, Kind::Int64);
  const Kind carried = uncover({&x, 1});
  return cover(elementwise({.form = TermForm::Apply, .kind = x.kind, .op = op, .span = span}, operands, weak), carried);
}

Operand ExprChecker::undefinedOn(std::string_view operation, const Operand& x, Span span) {
  Diagnostic& fault = findings.report(span, code::kUndefinedOperation,
                                      fmt::format("`{}` is not defined on {}", operation, opc::name(x.kind)));
  if (is(x.kind, kQuantized)) {
    fault.help(
        fmt::format("a quantized kind has no arithmetic: convert it with `{}(...)`", opc::name(info(x.kind).base)));
  }
  return {};
}

Operand ExprChecker::fold(Operator op, std::span<const Operand> operands, Span span) {
  std::array<Value, 3> values;
  std::ranges::transform(operands, values.begin(), &Operand::value);
  const Kind kind = operands[0].kind;
  const auto exact = constant::apply(op, std::span(values).first(operands.size()), kind, *run.target);
  if (!exact) return fail(span, exact.failure());
  if (info(op).result == ResultRule::Boolean) return truth(exact->asBool(), span);
  const Kind result = resultKind(op, kind);
  if (is(result, kUntyped)) return Operand::ofConstant(span, result, *exact);
  return fitConstant(Operand::ofConstant(span, result, *exact), result, false);
}

Operand ExprChecker::elementwise(Term term, std::span<Operand> operands, bool weak) {
  std::optional<TermIds> shape = joinShapes(operands);
  if (!shape) return {};
  for (const Operand& x : operands) {
    term.operands.push_back(this->term(x));
    if (!term.operands.back()) return {};
  }
  term.shape = std::move(*shape);
  const Kind kind = term.kind;
  const Span span = term.span;
  return Operand::ofTerm(span, kind, graph.add(std::move(term)), weak);
}

Diagnostic& ExprChecker::reportFailure(Failure failure, Span span) {
  switch (failure) {
    case Failure::DivisionByZero:
      return findings.report(span, code::kDivisionByZero, "division by zero");
    case Failure::NegativeShift:
      return findings.report(span, code::kBadShift, "a shift count cannot be negative");
    case Failure::Domain:
      return findings.report(span, code::kOutsideDomain,
                             fmt::format("{} has no finite, real value", quoted(span, "this call")));
    case Failure::Undecided:
      if (constant::SharedBudget::exhausted()) {
        return findings.report(span, code::kLimitExceeded, "the work that one file may spend on enclosures is used up")
            .help("round irrational values earlier, with `float64(...)`");
      }
      return findings.report(span, code::kConstantUndecided, "this cannot be settled from an enclosure")
          .note("the value is irrational as far as opc can tell, and too close to the boundary in question")
          .help("write the exact value, or round the operands first with `float64(...)`");
    case Failure::NumberLimit:
      return findings.report(
          span, code::kLimitExceeded,
          fmt::format("an integer, numerator or denominator has more than {} bits", Limits::kNumberBits));
    case Failure::StringLimit:
      return findings.report(span, code::kLimitExceeded,
                             fmt::format("a string constant is longer than {} MiB", Limits::kStringBytes >> 20));
    case Failure::Overflow:
      return findings.report(span, code::kConstantOverflow, fmt::format("{} is too large", quoted(span)));
    case Failure::Truncated:
    case Failure::WrongClass:
      break;
  }
  return findings.report(span, code::kTypeMismatch, fmt::format("{} does not fit its type", quoted(span)));
}

}  // namespace opc::check

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "check/body_checker.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/source.h"
#include "support/limits.h"

namespace opc::check {

void BodyChecker::declareVariables(const syntax::Statement& statement, size_t blockMark) {
  const std::vector<Operand> values =
      statement.values.empty() ? std::vector<Operand>(statement.targets.size()) : valuesOf(statement);
  std::vector<Variable> declared;  // before any of their names can hide another
  declared.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    declared.push_back(variableOf(statement, c_.file.textOf(statement.targets[i]), values[i]));
  for (size_t i = 0; i < declared.size(); ++i) {
    declared[i].local = c_.scope.mark();
    Local local{c_.file.identifierOf(statement.targets[i]), Local::Role::Variable, declared[i].value,
                static_cast<uint32_t>(variables_.size())};
    if (declare(std::move(local), blockMark)) addVariable(std::move(declared[i]));
  }
}

// Its value is invalid after a fault.
BodyChecker::Variable BodyChecker::variableOf(const syntax::Statement& statement, std::string_view name,
                                              Operand value) {
  Variable variable{.name = name, .kind = Kind::Invalid, .guard = guard_};
  if (statement.type) {
    variable.kind = c_.type(statement.type);
    for (const ExprId size : statement.sizes) variable.shape.push_back(c_.size(size));
  } else if (!value.invalid()) {
    variable.kind = value.adapts() ? computingKind(value.kind) : value.kind;
    if (value.mode == Mode::Value) variable.shape = c_.graph.shapeOf(value.term);
    for (TermId& size : variable.shape) size = c_.graph.stretches(size) ? c_.graph.integer(1, value.span) : size;
  }
  if (variable.kind == Kind::Invalid || std::ranges::count(variable.shape, TermId{}) > 0) return variable;
  if (!bodyCanHold(variable.kind)) {
    c_.fail(statement.span, code::kTypeMismatch,
            fmt::format("a variable cannot hold values of type {}", opc::name(variable.kind)));
  } else if (c_.place == Place::Func && !variable.shape.empty()) {
    c_.fail(statement.span, code::kMisplacedForm, "a func works on scalars, so its variables have no shape");
  } else if (!std::ranges::all_of(variable.shape, [&](TermId size) { return c_.graph.isUniform(size); })) {
    c_.findings.report(value.span, code::kNotUniform, "a variable cannot have a size that is data")
        .help("declare it with a size that is large enough, and set a slice of it");
  } else if (variable.shape.size() > Limits::kNesting) {
    c_.fail(statement.span, code::kLimitExceeded,
            fmt::format("an array is nested more than {} deep", Limits::kNesting));
  } else {
    const auto isExactType = [&](const Local& local) {
      return local.role == Local::Role::Type && local.operand.weak && local.operand.kind == variable.kind;
    };
    const Local* named = statement.type ? c_.scope.findType(c_.file.textOf(statement.type)) : nullptr;
    variable.exact = statement.type ? named != nullptr && isExactType(*named)
                                    : value.isUntyped() && std::ranges::any_of(c_.scope.all(), isExactType);
    if (statement.values.empty())
      value = zeroOf(variable.exact ? untypedOf(variable.kind) : variable.kind, statement.span);
    variable.value = fitted(variable, value, statement.span);
  }
  return variable;
}

size_t BodyChecker::addVariable(Variable variable) {
  variables_.push_back(std::move(variable));
  return variables_.size() - 1;
}

Operand BodyChecker::zeroOf(Kind kind, Span span) {
  if (is(kind, kBoolean)) return Operand::ofConstant(span, kind, constant::Value::boolean(false));
  if (is(kind, kNumeric)) return Operand::ofConstant(span, kind, constant::Value::integer(0));
  return Operand::ofTerm(span, kind, c_.graph.add({.form = TermForm::Constant, .kind = kind, .span = span}));
}

Operand BodyChecker::fitted(const Variable& variable, const Operand& value, Span target) {
  if (variable.exact && value.isConstant() && value.isUntyped() && is(value.kind, kNumeric))
    return c_.fitConstant(value, untypedOf(variable.kind), false);
  Operand x = c_.store(value, variable.kind, fmt::format("the variable {}", variable.name), {});
  if (x.invalid() || (x.isConstant() && c_.folder != nullptr)) return x;
  if (c_.rankOf(x) > variable.shape.size()) {
    c_.findings
        .report(x.span, code::kRankMismatch,
                fmt::format("this has rank {}, but the variable `{}` has rank {}", c_.rankOf(x), variable.name,
                            variable.shape.size()))
        .note("a variable keeps the shape that it is declared with");
    return {};
  }
  const TermId term = c_.fitsShape(x, variable.shape, target) ? c_.term(x) : TermId{};
  if (!term || !c_.spend(1, target)) return {};
  const auto missing = std::ssize(variable.shape) - std::ssize(c_.graph.shapeOf(term));
  const TermIds indices = c_.graph.indicesOver({variable.shape.begin(), variable.shape.begin() + missing}, target);
  return Operand::ofTerm(x.span, variable.kind, c_.graph.build(term, indices, target));
}

Operand BodyChecker::combined(Operator op, Operand left, Operand right, Span span) {
  if (left.invalid() || right.invalid()) return {};
  std::array operands = {std::move(left), std::move(right)};
  return isShift(op) ? c_.shift(op, operands, span) : c_.apply(op, operands, span);
}

void BodyChecker::setVariable(size_t number, const Change& change) {
  const Variable& variable = variables_[number];
  if (variable.value.invalid()) return;
  Operand old = variable.value;
  old.span = change.target;
  const Span whole{change.target.file, change.target.begin, std::max(change.target.end, change.value.span.end)};
  Operand x =
      fitted(variable, change.op ? combined(*change.op, old, change.value, whole) : change.value, change.target);
  if (x.invalid()) return;
  if (!guard_ || guard_ == variable.guard) return replace(number, std::move(x));
  // As a Store, it takes no time in the steps that skip it.
  if (!loops_.empty() && !variable.shape.empty()) return setPart(number, {}, {x, {}, change.target});
  const auto typed = [&](const Operand& each) { return c_.term(c_.assign(each, variable.kind, "the variable")); };
  replace(number, Operand::ofTerm(x.span, variable.kind, choose(guard_, typed(x), typed(old), change.target)));
}

void BodyChecker::replace(size_t number, Operand value) {
  Variable& variable = variables_[number];
  if (value.mode == Mode::Value) c_.graph.rename(value.term, variable.name);
  if (!variable.history.empty()) variable.history.push_back(value.term);
  variable.value = std::move(value);
  changed_.push_back(number);
}

// Names change only at the end of a statement, so that `i, h[i] = 1, 2` uses the old `i`.
void BodyChecker::publishVariables() {
  for (const size_t number : std::exchange(changed_, {})) {
    const Variable& variable = variables_[number];
    if (variable.local) c_.scope.atMark(*variable.local).operand = variable.value;
  }
}

}  // namespace opc::check

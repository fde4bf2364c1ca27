// A `for` becomes a Loop that carries the variables which its body sets. What follows a `break` or a `continue` is
// guarded, as if it stood in an `else`. In a func that is being folded, the body is checked once for each step instead.
#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "diagnostics/codes/body.h"

namespace opc::check {

using Role = Local::Role;
using syntax::Statement;

bool BodyChecker::loop(const Statement& statement) {
  const TermId extent = c_.indexValue(statement.values[0]);
  if (!extent || !c_.spend(1, statement.span)) {
    giveUpOnOutputs();
    return false;
  }
  if (c_.folder != nullptr) return unroll(statement, extent);
  return !loopOverList(statement, extent) && runLoop(statement, extent, {});
}

bool BodyChecker::runLoop(const Statement& statement, TermId extent, const std::map<size_t, size_t>& tapes) {
  const syntax::Identifier name = c_.file.identifierOf(statement.targets[0]);
  const syntax::Block& body = statement.branches[0].body;
  std::set<size_t> variables;
  findSetIn(body, variables);
  for (const auto& [number, tape] : tapes) variables.insert(tape);
  const std::vector<Progress> before = progress_;
  openLoop(extent, variables, c_.file.spanOf(statement.values[0]), name.text);
  for (const auto& [number, tape] : tapes)
    setPart(tape, {{loops_.back().step}}, {variables_[number].value, {}, statement.span});
  publishVariables();

  const size_t mark = c_.scope.mark();
  declare({name, Role::Binding, Operand::ofTerm(name.span, Kind::Int64, loops_.back().step, true)}, mark);
  const bool reachesEnd = !block(body);
  c_.scope.leave(mark);
  const Loop done = closeLoop();
  if (c_.place == Place::Op && !c_.halted()) coverOutputs(done, before, reachesEnd);

  if (!loopResult_) return false;
  const TermId hasReturned = variables_[*loopResult_ + 1].value.term;
  if (done.returns && !loops_.empty()) {
    loops_.back().returns = true;
    leaveStep(hasReturned, true, statement.span);
  } else if (loops_.empty()) {
    if (done.returns) returned_.emplace_back(hasReturned, variables_[*loopResult_].value);
    loopResult_.reset();
  }
  return false;
}

bool BodyChecker::unroll(const Statement& statement, TermId extent) {
  const constant::Value* known = c_.graph.certain(extent);
  atRunTime_ = known == nullptr || guard_;
  const int64_t count = atRunTime_ ? 0 : known->asInt64().value_or(0);
  const syntax::Identifier name = c_.file.identifierOf(statement.targets[0]);
  const size_t errors = c_.findings.errors();
  const auto goesOn = [&] { return !atRunTime_ && !c_.halted() && c_.findings.errors() == errors; };
  loops_.emplace_back();
  std::optional<Statement::Form> exit;
  for (int64_t step = 0; step < count && !exit && goesOn() && c_.spend(1, statement.span); ++step) {
    const size_t mark = c_.scope.mark();
    const size_t variables = variables_.size();
    declare({name, Role::Binding, Operand::ofConstant(name.span, Kind::UntypedInt, constant::Value::integer(step))},
            mark);
    block(statement.branches[0].body);
    c_.scope.leave(mark);
    variables_.resize(variables);
    exit = std::exchange(exit_, {});
    if (exit == Statement::Form::Continue) exit.reset();
  }
  loops_.pop_back();
  confused_ = confused_ || c_.findings.errors() > errors;
  if (exit == Statement::Form::Return && !loops_.empty()) exit_ = exit;
  return exit == Statement::Form::Return;
}

// The variables that the statements may set, by their names. One too many does no harm.
void BodyChecker::findSetIn(const syntax::Block& statements, std::set<size_t>& variables) {
  for (const Statement& statement : statements) {
    for (const syntax::Branch& branch : statement.branches) findSetIn(branch.body, variables);
    if (statement.form == Statement::Form::Return && c_.place == Place::Func) {
      if (!loopResult_) {
        loopResult_ = variables_.size();
        addVariable({.name = "result", .kind = resultType_.kind, .value = zeroOf(resultType_.kind, statement.span)});
        addVariable({.name = "returned", .kind = Kind::Bool, .value = zeroOf(Kind::Bool, statement.span)});
      }
      variables.insert({*loopResult_, *loopResult_ + 1});
    }
    if (statement.declares()) continue;
    for (const ExprId target : statement.targets) {
      const Local* local = c_.scope.find(c_.file.textOf(baseOf(target)));
      if (local == nullptr || isLeftOut(target)) continue;
      if (const std::optional<size_t> slot = slotOf(target); slot && isIndexedByItem(*slot) && listLoop_ == nullptr)
        continue;
      const bool indexed = !subscriptsOf(target).empty();
      if (local->role == Role::Variable) variables.insert(local->number);
      if (local->role == Role::Output) {
        const bool adds = statement.form == Statement::Form::Update;
        variables.insert(adds ? variableOfAddends(local->number) : variableOfOutput(local->number));
      }
      if (local->role != Role::Ref || !indexed) continue;
      if (const std::optional<size_t> ref = variableOfRef(local->number, c_.file.spanOf(target)))
        variables.insert(*ref);
    }
  }
}

void BodyChecker::openLoop(TermId extent, const std::set<size_t>& variables, Span span, std::string_view name) {
  GraphBuilder& graph = c_.graph;
  graph.instance.hasLoops = true;
  ++c_.openLoops;
  const TermId steps = guard_ ? choose(guard_, extent, graph.integer(0, span), span) : extent;
  Loop& loop = loops_.emplace_back(Loop{
      .step = graph.add({.form = TermForm::Step, .kind = Kind::Int64, .operands = {steps}, .span = span, .name = name}),
      .extent = extent,
      .guard = std::exchange(guard_, {}),
      .span = span});
  for (const size_t number : variables) {
    const Variable& variable = variables_[number];
    const TermId first = c_.term(variable.value);
    if (!first) continue;
    const TermId carried = graph.add({.form = TermForm::Carried,
                                      .kind = variable.kind,
                                      .number = static_cast<uint32_t>(loop.variables.size()),
                                      .operands = {loop.step, first},
                                      .shape = variable.shape,
                                      .span = span});
    loop.variables.emplace_back(number, carried);
    replace(number, Operand::ofTerm(span, variable.kind, carried));
  }
}

BodyChecker::Loop BodyChecker::closeLoop() {
  GraphBuilder& graph = c_.graph;
  Loop loop = std::move(loops_.back());
  loops_.pop_back();
  --c_.openLoops;
  guard_ = loop.guard;
  Term term{.form = TermForm::Loop, .span = loop.span};
  term.operands = {loop.step, loop.stopped ? loop.stopped : graph.truth(false, loop.span)};
  for (const auto& [number, carried] : loop.variables) {
    const TermId next = variables_[number].value.term;
    term.operands.insert(term.operands.end(), {carried, next ? next : carried});
  }
  const TermId id = graph.add(std::move(term));
  for (const auto& [number, carried] : loop.variables) {
    Term result = graph[carried];
    result.form = TermForm::Final;
    result.operands = {id};
    replace(number, Operand::ofTerm(loop.span, variables_[number].kind, graph.add(std::move(result))));
  }
  return loop;
}

// A `break`, a `continue`, or a `return` in a loop.
bool BodyChecker::leave(const Statement& statement) {
  const bool continues = statement.form == Statement::Form::Continue;
  if (loops_.empty()) {
    c_.fail(statement.span, code::kMisplacedForm,
            fmt::format("this `{}` is not in a loop", continues ? "continue" : "break"));
    return false;
  }
  if (c_.folder != nullptr) {
    atRunTime_ = static_cast<bool>(guard_);
    exit_ = statement.form;
    return true;
  }
  Loop& loop = loops_.back();
  loop.exits.emplace_back(statement.span, progress_);
  if (!continues && !loop.firstBreak.file) loop.firstBreak = statement.span;
  leaveStep(guard_ ? guard_ : c_.graph.truth(true, statement.span), !continues, statement.span);
  return true;
}

void BodyChecker::leaveStep(TermId condition, bool stops, Span span) {
  const auto add = [&](TermId& any) {
    any = any ? c_.graph.test(Operator::LogicalOr, {any, condition}, span) : condition;
  };
  add(loops_.back().left);
  if (stops) add(loops_.back().stopped);
}

void BodyChecker::returnFromLoop(const Operand& value, Span span) {
  const size_t result = loopResult_.value();  // NOLINT(bugprone-unchecked-optional-access): findSetIn has seen this
  setVariable(result, {value, {}, span});
  setVariable(result + 1, {Operand::ofConstant(span, Kind::Bool, constant::Value::boolean(true)), {}, span});
  loops_.back().returns = true;
}

}  // namespace opc::check

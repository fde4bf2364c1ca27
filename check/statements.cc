#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "check/lists.h"
#include "check/record.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "graph/domains.h"
#include "support/mapped.h"

namespace opc::check {

using Role = Local::Role;
using syntax::Statement;

namespace {

// `y[i] = x[i]` is one mistake, so the unknown `i` on its right is no further one.
void excuseIndices(ExprChecker& c, ExprId target) {
  std::vector<ExprId> indices;
  for (; c.file[target].form == syntax::Form::Index; target = c.file.children(target)[0]) {
    std::ranges::copy(c.file.children(target).subspan(1), std::back_inserter(indices));
  }
  if (indices.empty() || c.file[target].form != syntax::Form::Name) return;
  const Local* local = c.scope.find(c.file.textOf(target));
  if (local == nullptr || local->role != Role::Output) return;
  for (const ExprId index : indices) {
    if (c.file[index].form != syntax::Form::Name || c.scope.find(c.file.textOf(index)) != nullptr) continue;
    c.scope.declare({c.file.identifierOf(index), Role::Binding});
  }
}

}  // namespace

void BodyChecker::checkOp(const syntax::Block& body) {
  progress_.resize(signature_.outputs.size() + signature_.inputs.size());
  for (size_t slot = 0; slot < signature_.outputs.size(); ++slot) publish(slot);
  for (uint32_t input = 0; input < signature_.inputs.size(); ++input) {
    const Local* local = signature_.inputs[input].ref ? c_.scope.find(signature_.inputs[input].name) : nullptr;
    if (local == nullptr || !local->operand.term) continue;
    Term ref = c_.graph[local->operand.term];
    ref.inPlace = true;
    refsInPlace_[input] = c_.graph.add(std::move(ref));
  }
  block(body);
  finishRefs();
  finishShared();
  refusePhasesWithLists();
  for (size_t slot = 0; slot < signature_.outputs.size(); ++slot) {
    const Argument& output = signature_.outputs[slot];
    const Progress& progress = progress_[slot];
    c_.graph.instance.results.push_back(progress.value);
    if (confused_ || c_.halted()) continue;
    if (progress.state == Progress::State::Unset) {
      c_.fail(output.span, code::kOutputUnset, fmt::format("the output `{}` is never set", output.name));
    } else if (progress.state == Progress::State::OnSomePaths) {
      c_.findings
          .report(output.span, code::kOutputUnset, fmt::format("the output `{}` is not set on every path", output.name))
          .related(progress.where, "set here")
          .help("set it in every branch of that `if`, and in an `else`");
    }
  }
}

Operand BodyChecker::checkFunc(const syntax::Block& body, const Operand& resultType) {
  resultType_ = resultType;
  const bool returns = block(body);
  if (atRunTime_) return Operand::ofTerm(signature_.span, resultType.kind, c_.term(zeroOf(resultType.kind, {})));
  if (!returns) {
    if (confused_ || c_.halted()) return {};
    return c_.fail(signature_.span, code::kOutputUnset,
                   fmt::format("`{}` does not return on every path", signature_.name));
  }
  if (c_.findings.errors() > 0) return {};
  if (returned_.size() == 1) return returned_[0].second;
  // The first return whose guard holds wins.
  const auto typed = [&](const Operand& x) { return c_.term(x.isUntyped() ? c_.adapt(x, resultType.kind) : x); };
  TermId result = typed(returned_.back().second);
  for (returned_.pop_back(); !returned_.empty(); returned_.pop_back()) {
    result = choose(returned_.back().first, typed(returned_.back().second), result, returned_.back().second.span);
  }
  return Operand::ofTerm(signature_.span, resultType.kind, result);
}

bool BodyChecker::block(const syntax::Block& statements) {
  // The outermost block shares its scope with the arguments.
  const size_t mark = c_.scope.mark();
  const size_t sharedFrom = depth_++ == 0 ? 0 : mark;
  bool ended = false;
  for (auto each = statements.begin(); each != statements.end() && !ended && !c_.halted() && !atRunTime_; ++each) {
    const TermId left = loops_.empty() ? TermId{} : loops_.back().left;
    ended = statement(*each, sharedFrom);
    publishVariables();
    if (!ended && !loops_.empty() && loops_.back().left != left)
      guard_ = both(guard_, c_.graph.test(Operator::Not, {loops_.back().left}, each->span), each->span);
    if (ended && each->branches.empty() && each + 1 != statements.end()) {
      const std::string_view word = each->form == Statement::Form::Return  ? "return"
                                    : each->form == Statement::Form::Break ? "break"
                                                                           : "continue";
      c_.fail((each + 1)->span, code::kMisplacedForm, fmt::format("this follows a `{}`, so it is never reached", word));
    }
  }
  --depth_;
  c_.scope.leave(mark);
  return ended;
}

bool BodyChecker::statement(const Statement& statement, size_t blockMark) {
  switch (statement.form) {
    case Statement::Form::If:
      return conditional(statement);
    case Statement::Form::Return:
      return returns(statement);
    case Statement::Form::For:
      return loop(statement);
    case Statement::Form::Break:
    case Statement::Form::Continue:
      return leave(statement);
    case Statement::Form::Var:
      declareVariables(statement, blockMark);
      return false;
    default:
      break;
  }
  if (setsOpenOutputs(statement)) return false;
  const auto leftOut = [&](ExprId target) { return isLeftOut(target); };
  if (!statement.declares() && std::ranges::all_of(statement.targets, leftOut)) return false;
  const std::vector<Operand> values = valuesOf(statement);
  const auto op = statement.form == Statement::Form::Update ? std::optional(statement.op) : std::nullopt;
  for (size_t i = 0; i < values.size(); ++i) {
    if (statement.form == Statement::Form::Bind) {
      bind(statement.targets[i], values[i], blockMark);
    } else if (!leftOut(statement.targets[i])) {
      assign(statement.targets[i], {values[i], op, c_.file.spanOf(statement.targets[i])});
    }
  }
  return false;
}

bool BodyChecker::returns(const Statement& statement) {
  if (c_.place == Place::Op) {
    c_.findings.report(statement.span, code::kMisplacedForm, "an op does not return")
        .help("set its outputs: `y = ...`");
    confused_ = true;
    return false;
  }
  Operand x;
  if (statement.values.size() == 1) {
    x = c_.value(statement.values[0]);
  } else {
    c_.fail(statement.span, code::kBadAssignment, "a func returns one value");
  }
  const bool staysExact = resultType_.weak && x.isUntyped() && is(x.kind, kNumeric);
  x = staysExact ? c_.fitConstant(x, untypedOf(resultType_.kind), false)
                 : c_.store(x, resultType_.kind, "the result", statement.span);
  if (loops_.empty() || c_.folder != nullptr) returned_.emplace_back(guard_, x);
  if (loops_.empty()) return true;
  if (c_.folder == nullptr) returnFromLoop(x, statement.span);
  return leave(statement);
}

// One for each target.
std::vector<Operand> BodyChecker::valuesOf(const Statement& statement) {
  const size_t errors = c_.findings.errors();
  const size_t mark = c_.scope.mark();
  for (const ExprId target : statement.targets) excuseIndices(c_, target);
  std::vector<Operand> values;
  if (statement.targets.size() > 1 && statement.values.size() == 1 &&
      c_.file[statement.values[0]].form == syntax::Form::Call) {
    if (const Operand first = c_.call(statement.values[0], &values); values.empty()) values = {first};
    if (values[0].mode == Mode::List) values = unpack(c_, values[0], statement.targets.size());
  } else {
    for (const ExprId value : statement.values)
      values.push_back(statement.form == Statement::Form::Var ? c_.value(value) : c_.valueOrList(value));
  }
  c_.scope.leave(mark);
  if (values.size() == statement.targets.size()) return values;
  if (c_.findings.errors() == errors) {
    c_.fail(statement.span, code::kBadAssignment,
            fmt::format("the left side has {} and the right side {}", statement.targets.size(), values.size()));
  }
  return std::vector<Operand>(statement.targets.size());
}

bool BodyChecker::declare(Local local, size_t blockMark) {
  const syntax::Identifier name = local.name;
  if (name.text == "_") return false;
  const Local* other = c_.scope.find(name.text);
  const bool settable = other != nullptr && (other->role == Role::Output || other->role == Role::Ref);
  if (!settable && !c_.scope.declaredSince(blockMark, name.text)) {
    if (local.operand.mode == Mode::Value) c_.graph.rename(local.operand.term, name.text);
    if (c_.run.record != nullptr) c_.run.record->add(c_, name.span, local.operand);
    c_.scope.declare(std::move(local));
    return true;
  }
  Diagnostic& fault =
      c_.findings.add(declaredTwice(name, other->name.span))
          .help(settable || other->role == Role::Variable ? "set it with `=`" : "a name is bound once: choose another");
  if (!settable) {
    c_.scope.declare({name, Role::Binding});
  } else if (other->role == Role::Output) {
    record(other->number, {Progress::State::Failed, {}, fault.span});
  }
  return false;
}

void BodyChecker::bind(ExprId target, const Operand& value, size_t blockMark) {
  declare({c_.file.identifierOf(target), Role::Binding, value}, blockMark);
}

// The h of h[i][j].
ExprId BodyChecker::baseOf(ExprId target) const {
  while (c_.file[target].form == syntax::Form::Index || c_.file[target].form == syntax::Form::Paren) {
    target = c_.file.children(target)[0];
  }
  return target;
}

void BodyChecker::assign(ExprId target, Change change) {
  const ExprId nameExpr = baseOf(target);
  const std::string_view name = c_.file.textOf(nameExpr);
  const Span span = change.target;
  const bool indexed = !subscriptsOf(target).empty();
  if (name == "_" && !indexed && !change.op) return;
  if (const std::optional<size_t> slot = slotOf(target); slot && isIndexedByItem(*slot)) {
    if (!narrowToItem(*slot, target, change)) return;
  } else if (change.value.mode == Mode::List) {
    change.value = c_.asValue(change.value);
  }
  const Local* local = c_.file[nameExpr].form == syntax::Form::Name ? c_.scope.find(name) : nullptr;
  if (local != nullptr && local->role == Role::Ref) return setRef(local->number, target, change);
  if (local != nullptr && local->role == Role::Variable) {
    const size_t number = local->number;
    if (!indexed) return setVariable(number, change);
    if (const std::optional<Selection> part = partOf(target, c_.value(nameExpr))) setPart(number, *part, change);
    return;
  }
  if (local != nullptr && local->role == Role::Output && isOpen(signature_.outputs[local->number]))
    return refuseOpenOutput(local->number, change);
  if (local != nullptr && local->role == Role::Output && change.op == Operator::Add &&
      !isBatched(signature_.outputs[local->number]))
    return addToOutput(local->number, target, change);
  if (local != nullptr && local->role == Role::Output && !change.op) {
    if (!loops_.empty()) return setOutputPart(local->number, target, change);
    if (!indexed) return setOutput(local->number, change.value, span);
  }

  confused_ = true;
  const bool output = local != nullptr && local->role == Role::Output;
  Diagnostic& fault = c_.findings.report(
      span, code::kBadAssignment,
      !output     ? fmt::format("only a variable, an output or a `ref` can be set, and {} is none of those",
                                c_.quoted(c_.file.spanOf(nameExpr)))
      : change.op ? fmt::format("the output `{}` is set once, so it cannot be updated", name)
                  : fmt::format("outside a loop, the output `{}` must be set whole", name));
  if (output) {
    fault.help(change.op ? "update a `var`, and set the output to it"
                         : fmt::format("build it: `{} = [... for i in N]`", name));
    record(local->number, {Progress::State::Failed});
  } else if (local != nullptr) {
    fault.related(local->name.span, "declared here")
        .help(local->role == Role::Input && c_.place == Place::Op ? "declare it `ref` to update it in place"
                                                                  : "bind a new name with `:=`, or declare a `var`");
  } else if (c_.file[target].form == syntax::Form::Name) {
    const auto outputs = mapped<std::string_view>(signature_.outputs, &Argument::name);
    if (!fault.suggest(name, outputs).fix) fault.help("bind a new name with `:=`");
    c_.scope.declare({{name, span}, Role::Binding});  // its uses are not further mistakes
  }
}

// Reports a second setting on one path.
bool BodyChecker::claim(size_t slot, Progress::State state, Span target) {
  using enum Progress::State;
  const Progress before = progress_[slot];
  if (before.state == Unset || (before.state == ByElement && state == ByElement)) return true;
  if (before.state == Failed) return false;
  c_.findings.report(target, code::kSetTwice, fmt::format("`{}` is set twice", argumentAt(slot).name))
      .related(before.where, before.state == OnSomePaths ? "it may have been set here" : "first set here");
  record(slot, {Failed});
  return false;
}

void BodyChecker::setOutput(uint32_t number, const Operand& value, Span target) {
  if (!claim(number, Progress::State::Set, target)) return;
  const Graph::Tensor tensor = c_.graph.instance.outputs[number];
  const std::string& name = signature_.outputs[number].name;
  Operand x = c_.store(value, tensor.kind, fmt::format("the output {}", name), {});
  const TermId term = c_.fitsShape(x, tensor.shape, target) ? c_.term(x) : TermId{};
  if (term) c_.graph.rename(term, c_.run.sources->text(signature_.outputs[number].span));
  record(number, {term ? Progress::State::Set : Progress::State::Failed, term, target});
}

const Argument& BodyChecker::argumentAt(size_t slot) const {
  return slot < signature_.outputs.size() ? signature_.outputs[slot]
                                          : signature_.inputs[slot - signature_.outputs.size()];
}

}  // namespace opc::check

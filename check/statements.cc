#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "check/record.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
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
  block(body);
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
  if (!block(body)) {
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
  for (auto statement = statements.begin(); statement != statements.end() && !ended && !c_.halted(); ++statement) {
    if (statement->form == Statement::Form::If) {
      ended = conditional(*statement);
    } else if (statement->form == Statement::Form::Return) {
      ended = returns(*statement);
      if (ended && statement + 1 != statements.end()) {
        c_.fail((statement + 1)->span, code::kMisplacedForm, "this follows a `return`, so it is never reached");
      }
    } else if (statement->form != Statement::Form::Bind && statement->form != Statement::Form::Assign) {
      c_.fail(statement->span, code::kMisplacedForm, "variables, loops and `op=` are not supported");
      confused_ = ended = true;
    } else {
      const std::vector<Operand> values = valuesOf(*statement);
      for (size_t i = 0; i < values.size(); ++i) {
        if (statement->form == Statement::Form::Bind) {
          bind(statement->targets[i], values[i], sharedFrom);
        } else {
          assign(statement->targets[i], values[i]);
        }
      }
    }
  }
  --depth_;
  c_.scope.leave(mark);
  return ended;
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
  returned_.emplace_back(guard_, staysExact ? c_.fitConstant(x, untypedOf(resultType_.kind), false)
                                            : c_.store(x, resultType_.kind, "the result", statement.span));
  return true;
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
  } else {
    for (const ExprId value : statement.values) values.push_back(c_.value(value));
  }
  c_.scope.leave(mark);
  if (values.size() == statement.targets.size()) return values;
  if (c_.findings.errors() == errors) {
    c_.fail(statement.span, code::kBadAssignment,
            fmt::format("the left side has {} and the right side {}", statement.targets.size(), values.size()));
  }
  return std::vector<Operand>(statement.targets.size());
}

void BodyChecker::bind(ExprId target, const Operand& value, size_t blockMark) {
  const syntax::Identifier name = c_.file.identifierOf(target);
  if (name.text == "_") return;
  const Local* other = c_.scope.find(name.text);
  const bool settable = other != nullptr && (other->role == Role::Output || other->role == Role::Ref);
  if (!settable && !c_.scope.declaredSince(blockMark, name.text)) {
    if (value.mode == Mode::Value) c_.graph.rename(value.term, name.text);
    if (c_.run.record != nullptr) c_.run.record->add(c_, name.span, value);
    c_.scope.declare({name, Role::Binding, value});
    return;
  }
  Diagnostic& fault = c_.findings.add(declaredTwice(name, other->name.span))
                          .help(settable ? "set it with `=`" : "a name is bound once: choose another");
  if (!settable) {
    c_.scope.declare({name, Role::Binding});
  } else if (other->role == Role::Output) {
    record(other->number, {Progress::State::Failed, {}, fault.span});
  }
}

void BodyChecker::assign(ExprId target, const Operand& value) {
  ExprId nameExpr = target;
  while (c_.file[nameExpr].form == syntax::Form::Index || c_.file[nameExpr].form == syntax::Form::Paren) {
    nameExpr = c_.file.children(nameExpr)[0];
  }
  const std::string_view name = c_.file.textOf(nameExpr);
  const Span span = c_.file.spanOf(target);
  const bool indexed = c_.file[target].form == syntax::Form::Index;
  if (name == "_" && !indexed) return;
  const Local* local = c_.file[nameExpr].form == syntax::Form::Name ? c_.scope.find(name) : nullptr;
  if (local != nullptr && local->role == Role::Ref) return setRef(local->number, target, value);
  if (local != nullptr && local->role == Role::Output && !indexed) return setOutput(local->number, value, span);

  confused_ = true;
  const bool output = local != nullptr && local->role == Role::Output;
  Diagnostic& fault = c_.findings.report(span, code::kBadAssignment,
                                         output ? fmt::format("the output `{}` must be set whole", name)
                                                : fmt::format("only an output or a `ref` can be set, and {} is neither",
                                                              c_.quoted(c_.file.spanOf(nameExpr))));
  if (output) {
    fault.help(fmt::format("build it: `{} = [... for i in N]`", name));
    record(local->number, {Progress::State::Failed});
  } else if (local != nullptr) {
    fault.related(local->name.span, "declared here")
        .help(local->role == Role::Input && c_.place == Place::Op ? "declare it `ref` to update it in place"
                                                                  : "bind a new name with `:=`");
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

void BodyChecker::setRef(uint32_t number, ExprId target, const Operand& value) {
  const Span span = c_.file.spanOf(target);
  std::vector<ExprId> indices;  // cache[i][j] is cache[i, j]
  ExprId base = target;
  for (; c_.file[base].form != syntax::Form::Name; base = c_.file.children(base)[0]) {
    const std::span<const ExprId> more = c_.file.children(base).subspan(1);
    indices.insert(indices.begin(), more.begin(), more.end());
  }
  const Operand ref = c_.value(base);
  const Argument& argument = signature_.inputs[number];
  const size_t slot = signature_.outputs.size() + number;
  const auto state = indices.empty() ? Progress::State::Set : Progress::State::ByElement;
  if (ref.invalid() || !claim(slot, state, span)) return;
  record(slot, {state, {}, span});

  const auto batched = [](const Argument& input) { return input.shape->batched; };
  if (indices.empty() && !batched(argument) && std::ranges::any_of(signature_.inputs, batched)) {
    c_.findings
        .report(span, code::kBadAssignment,
                fmt::format("all batch elements share `{}`, so it is written by element or by row", argument.name))
        .help(fmt::format("write `{}[i] = ...`, or declare it with `...`", argument.name));
    return;
  }
  if (!indices.empty() && !c_.checkRank(ref, indices.size(), span)) return;
  const TermIds shape = c_.graph.shapeOf(ref.term);
  Graph::Update update{.input = number, .guard = guard_, .span = span};
  for (const ExprId index : indices) {
    const TermId term = c_.indexValue(index);
    if (!term || !c_.checkIndex(term, shape[update.indices.size()])) return;
    update.indices.push_back(term);
  }
  Operand x = c_.store(value, ref.kind, fmt::format("the ref {}", argument.name), {});
  if (!c_.fitsShape(x, std::span(shape).subspan(indices.size()), span) || !c_.spend(1, span)) return;
  update.value = c_.term(x);
  c_.graph.instance.updates.push_back(std::move(update));
  if (indices.empty()) return;
  Term later = c_.graph[ref.term];
  ++later.updatesBefore;
  c_.scope.find(c_.file.textOf(base))->operand.term = c_.graph.add(std::move(later));
}

const Argument& BodyChecker::argumentAt(size_t slot) const {
  return slot < signature_.outputs.size() ? signature_.outputs[slot]
                                          : signature_.inputs[slot - signature_.outputs.size()];
}

}  // namespace opc::check

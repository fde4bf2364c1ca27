#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "check/lists.h"
#include "diagnostics/codes/body.h"

namespace opc::check {

bool BodyChecker::conditional(const syntax::Statement& statement) {
  const TermId outer = guard_;
  TermId remaining = outer;
  std::vector<Arm> arms;
  const size_t outerConditions = c_.conditions.size();
  bool allEnd = true;
  for (const syntax::Branch& branch : statement.branches) {
    const Operand test = branch.condition ? c_.condition(branch.condition)
                                          : Operand::ofConstant({}, Kind::Bool, constant::Value::boolean(true));
    if (test.invalid() || !c_.spend(1, statement.span)) {  // there is no telling which side is meant for these types
      guard_ = outer;
      c_.conditions.resize(outerConditions);
      giveUpOnOutputs();
      return false;
    }
    if (test.isConstant() && !test.value.asBool()) continue;
    if (test.isConstant() && arms.empty()) return block(branch.body);

    guard_ = both(remaining, test.term, statement.span);
    const size_t mark = journal_.size();
    if (!test.isConstant()) c_.conditions.emplace_back(test.term, true);
    const bool leaves = block(branch.body);
    allEnd &= leaves;
    arms.push_back({test.term, undo(mark), leaves});
    if (test.isConstant()) break;
    c_.conditions.back().second = false;
    remaining = both(remaining, c_.graph.test(Operator::Not, {test.term}, test.span), statement.span);
  }
  guard_ = outer;
  c_.conditions.resize(outerConditions);
  const bool exhaustive = !arms.empty() && !arms.back().condition;
  if (!exhaustive) arms.emplace_back();
  merge(arms, statement.span);
  return exhaustive && allEnd;
}

// For statements that cannot be checked, and may have set any output.
void BodyChecker::giveUpOnOutputs() {
  confused_ = true;
  for (size_t slot = 0; slot < progress_.size(); ++slot) {
    if (progress_[slot].state == Progress::State::Unset) record(slot, {Progress::State::Failed});
  }
}

void BodyChecker::merge(const std::vector<Arm>& arms, Span span) {
  using enum Progress::State;
  std::set<size_t> slots;
  for (const Arm& arm : arms) {
    for (const auto& change : arm.changes) slots.insert(change.first);
  }
  for (const size_t slot : slots) {
    const auto progressIn = [&](const Arm& arm) {
      const auto found = arm.changes.find(slot);
      return found != arm.changes.end() ? found->second : progress_[slot];
    };
    // What an arm that leaves the step has done to an output is judged where it leaves.
    const auto counts = [&](const Arm& arm) {
      return !arm.leaves || slot >= signature_.outputs.size() || progressIn(arm).state == Failed;
    };
    auto arm = std::find_if(arms.rbegin(), arms.rend(), counts);
    if (arm == arms.rend()) continue;
    Progress merged = progressIn(*arm);
    while (++arm != arms.rend() && merged.state != Failed) {
      if (!counts(*arm)) continue;
      const Progress own = progressIn(*arm);
      if (own.where.file) merged.where = own.where;
      if (own.state == Failed || !c_.spend(1, span)) {
        merged.state = Failed;
      } else if (own.state == Set && merged.state == Set) {
        merged.value = choose(arm->condition, own.value, merged.value, span);
      } else if (own.state != merged.state || own.steps != merged.steps) {
        const auto elementsAtMost = [](const Progress& p) { return p.state == Unset || p.state == ByElement; };
        merged.state = elementsAtMost(own) && elementsAtMost(merged) ? ByElement : OnSomePaths;
      }
    }
    record(slot, merged);
  }
}

TermId BodyChecker::choose(TermId condition, TermId a, TermId b, Span span) {
  if (!a || !b) return {};
  GraphBuilder& graph = c_.graph;
  const Kind kind = graph[a].kind;
  // Narrow kinds are chosen in their wide form, and rounded after the choice.
  const auto widened = [&](TermId id) {
    const bool rounded = graph[id].form == TermForm::Convert && graph[graph[id].operands[0]].kind == wide(kind);
    return rounded && is(kind, kNarrow) ? graph[id].operands[0]
                                        : graph.convert(TermForm::Convert, id, wide(kind), span);
  };
  Term select{
      .form = TermForm::Select, .kind = wide(kind), .operands = {condition, widened(a), widened(b)}, .span = span};
  select.shape = graph.shapeOf(graph.shapeOf(a).size() >= graph.shapeOf(b).size() ? a : b);
  return graph.convert(TermForm::Convert, graph.add(std::move(select)), kind, span);
}

TermId BodyChecker::both(TermId a, TermId b, Span span) {
  if (!a || !b) return a ? a : b;
  return c_.graph.test(Operator::LogicalAnd, {a, b}, span);
}

void BodyChecker::record(size_t slot, Progress progress) {
  journal_.emplace_back(slot, std::exchange(progress_[slot], std::move(progress)));
  publish(slot);
}

BodyChecker::Changes BodyChecker::undo(size_t mark) {
  Changes changes;
  for (; journal_.size() > mark; journal_.pop_back()) {
    const auto& [slot, before] = journal_.back();
    changes.emplace(slot, std::exchange(progress_[slot], before));
    publish(slot);
  }
  return changes;
}

// Decides what reading an output gives from here on.
void BodyChecker::publish(size_t slot) {
  if (slot >= signature_.outputs.size()) return;
  const Argument& output = signature_.outputs[slot];
  const Progress& progress = progress_[slot];
  Local& local = *c_.scope.find(output.name);
  local.unusable.reset();
  local.operand = {};
  if (progress.state == Progress::State::Unset || progress.state == Progress::State::OnSomePaths) {
    local.unusable = std::make_unique<Diagnostic>(
        Diagnostic{code::kOutputUnset, {}, fmt::format("the output `{}` is read before it is set", output.name)});
    local.unusable->related(progress.where, "set here, but not on every path");
  } else if (progress.state == Progress::State::ByElement) {
    local.unusable = std::make_unique<Diagnostic>(Diagnostic{
        code::kAcrossBatch, {}, fmt::format("`+=` adds to the output `{}`, so it cannot be read", output.name)});
  } else if (progress.state == Progress::State::ByStep ||
             (progress.state == Progress::State::Set && listLoop_ != nullptr && listLoop_->rows.contains(slot))) {
    local.unusable = std::make_unique<Diagnostic>(Diagnostic{
        code::kOutputUnset, {}, fmt::format("the output `{}` is read before the loop that sets it ends", output.name)});
    local.unusable->help("bind the value to a name, or keep it in a `var`");
  } else if (progress.state == Progress::State::Set && isOpen(output)) {
    local.unusable = std::make_unique<Diagnostic>(Diagnostic{
        code::kNotUniform, {}, fmt::format("the output `{}` has the size `?`, so it cannot be read", output.name)});
    local.unusable->help("bind the condition to a name, and filter by it again");
  } else if (progress.state == Progress::State::Set) {
    const Kind kind = c_.graph.instance.outputs[slot].kind;
    local.operand = Operand::ofTerm(progress.where, kind, wholeOutput(slot));
    if (!isShapedList(output)) return;
    local.operand = listOfTensors(progress.where, kind, local.operand.term, listOf(signature_, output));
    std::get<TensorList>(local.operand.entity).isBeingSet = listLoop_ != nullptr;
  }
}

// The output with its declared shape, even if it was set to a value of lower rank.
TermId BodyChecker::wholeOutput(size_t slot) {
  GraphBuilder& graph = c_.graph;
  const Progress& progress = progress_[slot];
  const TermIds& shape = graph.instance.outputs[slot].shape;
  const TermIds missing(shape.begin(), shape.end() - std::ssize(graph.shapeOf(progress.value)));
  return graph.build(progress.value, graph.indicesOver(missing, progress.where), progress.where);
}

}  // namespace opc::check

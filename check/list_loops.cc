// A `for` over the length of a list, whose steps set its tensors. Its body is checked for the one tensor at the Item,
// so the steps are independent. If they also set what outlives a step, the body is first checked as an ordinary loop
// that leaves the lists out, and keeps the variables that each step starts with.
#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "check/lists.h"
#include "diagnostics/codes/body.h"
#include "graph/batch.h"

namespace opc::check {

using Role = Local::Role;
using syntax::Statement;

// The argument that the target is a part of, as a slot; none for any other target.
std::optional<size_t> BodyChecker::slotOf(ExprId target) const {
  const Local* local = c_.scope.find(c_.file.textOf(baseOf(target)));
  if (local == nullptr || (local->role != Role::Output && local->role != Role::Ref)) return std::nullopt;
  return local->number + (local->role == Role::Ref ? signature_.outputs.size() : 0);
}

bool BodyChecker::setsList(ExprId target) const {
  const std::optional<size_t> slot = slotOf(target);
  return slot && isShapedList(argumentAt(*slot));
}

// The i of h[i][j]. None if it has no subscript.
ExprId BodyChecker::firstIndexOf(ExprId target) const {
  ExprId first;
  for (; target != baseOf(target); target = c_.file.children(target)[0]) {
    if (c_.file[target].form == syntax::Form::Index) first = c_.file.children(target)[1];
  }
  return first;
}

void BodyChecker::survey(const syntax::Block& statements, std::string_view counter, bool inInnerLoop,
                         ListLoop& found) const {
  for (const Statement& statement : statements) {
    for (const syntax::Branch& branch : statement.branches)
      survey(branch.body, counter, inInnerLoop || statement.form == Statement::Form::For, found);
    const bool leaves = statement.form == Statement::Form::Break || statement.form == Statement::Form::Continue;
    if (leaves && !inInnerLoop && !found.exit.file) found.exit = statement.span;
    for (const ExprId value : statement.values) found.readsList = found.readsList || mentionsList(c_, value);
    if (statement.declares()) continue;
    for (const ExprId target : statement.targets) {
      const std::optional<size_t> slot = slotOf(target);
      const Local* local = c_.scope.find(c_.file.textOf(baseOf(target)));
      const ExprId index = firstIndexOf(target);
      if (setsList(target)) {
        found.setsList = true;
      } else if (slot && *slot < signature_.outputs.size() && index && c_.file.textOf(index) == counter &&
                 !c_.graph.instance.outputs[*slot].shape.empty() && progress_[*slot].state == Progress::State::Unset) {
        found.rows.insert(*slot);
      } else if (slot || (local != nullptr && local->role == Role::Variable)) {
        found.isSerial = true;
      }
    }
  }
}

bool BodyChecker::loopOverList(const Statement& statement, TermId extent) {
  const uint32_t list = listWithLength(c_, extent);
  if (list == kNoList || !isOutsideLoops(c_)) return false;
  const syntax::Identifier name = c_.file.identifierOf(statement.targets[0]);
  const syntax::Block& body = statement.branches[0].body;
  ListLoop found;
  survey(body, name.text, false, found);
  if (!found.setsList && (!found.readsList || found.rows.empty() || found.isSerial || found.exit.file)) return false;
  if (found.exit.file) {
    c_.findings
        .report(found.exit, code::kMisplacedForm, "a loop that sets the tensors of a list takes every step to its end")
        .help("put the rest of the step under an `if`");
    giveUpOnOutputs();
    return true;
  }
  const Span span = c_.file.spanOf(statement.values[0]);
  found.item = itemOf(c_.graph, list, span, name.text);
  const size_t errors = c_.findings.errors();
  const std::map<size_t, TermId> starts =
      found.isSerial ? runWithoutLists(statement, extent) : std::map<size_t, TermId>{};
  if (found.isSerial) found.rows.clear();
  for (const size_t slot : found.rows)
    c_.sameSize(extent, span, c_.graph.instance.outputs[slot].shape[0], argumentAt(slot).span);
  if (c_.findings.errors() > errors) {
    giveUpOnOutputs();
    return true;
  }

  const std::vector<Variable> variables = variables_;
  for (const auto& [number, tape] : starts) {
    variables_[number].guard = guard_;
    replace(number, Operand::ofTerm(span, variables_[number].kind, c_.graph.subscript(tape, {&found.item, 1}, span)));
  }
  publishVariables();
  checkForItem(body, name, found);
  for (const auto& [number, tape] : starts) {
    variables_[number].guard = variables[number].guard;
    replace(number, variables[number].value);
  }
  return true;
}

// Returns, for each variable that the loop sets, its value at the start of every step.
std::map<size_t, TermId> BodyChecker::runWithoutLists(const Statement& statement, TermId extent) {
  GraphBuilder& graph = c_.graph;
  std::set<size_t> variables;
  findSetIn(statement.branches[0].body, variables);
  std::map<size_t, size_t> tapes;
  for (const size_t number : variables) {
    const Variable variable = variables_[number];
    if (!variable.local || variable.value.invalid()) continue;
    TermIds shape = variable.shape;
    shape.insert(shape.begin(), extent);
    const TermId blank =
        graph.add({.form = TermForm::Blank, .kind = variable.kind, .shape = shape, .span = statement.span});
    tapes[number] =
        addVariable({variable.name, variable.kind, shape, Operand::ofTerm(statement.span, variable.kind, blank)});
  }
  leavesOutLists_ = true;
  runLoop(statement, extent, tapes);
  leavesOutLists_ = false;
  std::map<size_t, TermId> starts;
  for (const auto& [number, tape] : tapes) starts[number] = variables_[tape].value.term;
  return starts;
}

// An output whose rows the steps set is, for that time, a list of those.
void BodyChecker::checkForItem(const syntax::Block& body, const syntax::Identifier& counter, const ListLoop& loop) {
  std::vector<Graph::Tensor>& outputs = c_.graph.instance.outputs;
  const std::vector<Graph::Tensor> whole = outputs;
  for (const size_t slot : loop.rows) outputs[slot].shape.erase(outputs[slot].shape.begin());
  listLoop_ = &loop;
  ++c_.openLoops;
  const size_t mark = c_.scope.mark();
  declare({counter, Role::Binding, Operand::ofTerm(counter.span, Kind::Int64, loop.item, true)}, mark);
  block(body);
  c_.scope.leave(mark);
  --c_.openLoops;
  listLoop_ = nullptr;
  for (const size_t slot : loop.rows) {
    Progress progress = progress_[slot];
    if (progress.state == Progress::State::Set) {
      const Operand row = Operand::ofTerm(progress.where, whole[slot].kind, wholeOutput(slot));
      progress.value = collect(c_, row, loop.item, progress.where).term;
    }
    outputs[slot] = whole[slot];
    record(slot, progress);
  }
  for (size_t slot = 0; slot < outputs.size(); ++slot) publish(slot);
}

// Whether the statement belongs to the other check of a loop that is checked twice.
bool BodyChecker::isLeftOut(ExprId target) const {
  if (setsList(target)) return leavesOutLists_;
  return listLoop_ != nullptr && listLoop_->isSerial && slotOf(target);
}

// Whether the first subscript of a target that starts with this name picks a tensor of a list.
bool BodyChecker::isIndexedByItem(size_t slot) const {
  return isShapedList(argumentAt(slot)) || (listLoop_ != nullptr && listLoop_->rows.contains(slot));
}

// Leaves the change as it is for the tensor at the Item. False after a fault.
bool BodyChecker::narrowToItem(size_t slot, ExprId target, Change& change) {
  const Argument& argument = argumentAt(slot);
  const ExprId index = firstIndexOf(target);
  const uint32_t list = isShapedList(argument) ? listOf(signature_, argument) : c_.graph[listLoop_->item].number;
  const std::string& length = signature_.attributes[list].name;
  const auto refuse = [&](Span span, std::string message) {
    c_.findings.report(span, code::kBadAssignment, std::move(message))
        .help(fmt::format("write `for i in {} {{ {}[i] = ... }}`, outside any other loop", length, argument.name));
    confused_ = true;
    record(slot, {Progress::State::Failed});
    return false;
  };
  if (!index) {
    if (change.op || !isOutsideLoops(c_))
      return refuse(change.target, fmt::format("`{}` cannot be set whole here", argument.name));
    change.value = tensorToSet(c_, change.value, list, argument.shape->dimensions.size(), change.target);
    return true;
  }
  change.value = c_.asValue(change.value);
  const Local* counter = c_.scope.find(c_.file.textOf(index));
  const TermId item = counter != nullptr ? counter->operand.term : TermId{};
  if (listLoop_ != nullptr && item == listLoop_->item && c_.graph[item].number == list) return true;
  return refuse(c_.file.spanOf(index),
                fmt::format("a tensor of `{}` is set only by its own step of a loop over {}", argument.name, length));
}

// Rounds have only the sums over the batch that a gradient makes.
void BodyChecker::refusePhasesWithLists() {
  const Instantiation& instance = c_.graph.instance;
  if (!hasLists(signature_) || c_.findings.errors() > 0 || !hasPhases(instance)) return;
  Span span = signature_.span;
  for (size_t i = 0; i < instance.outputs.size(); ++i)
    span = instance.outputs[i].once ? signature_.outputs[i].span : span;
  for (const Term& term : instance.terms) span = term.form == TermForm::Total ? term.span : span;
  c_.findings
      .report(span, code::kAcrossBatch,
              "an op with a list of tensors cannot reduce over its batch, or set an output that the batch shares")
      .help("name the dimensions in place of `...`, as in `[N]T[each S...]`");
}

}  // namespace opc::check

// Sets a `ref`. One statement with scalar indices is an Update of the graph. A `ref` that is set in a loop, by arrays
// of indices or by slices becomes a variable that lies in its place, though its name still reads as it was at the call.
#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "diagnostics/codes/body.h"

namespace opc::check {
namespace {

std::string withoutBlanks(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return rest;
}

}  // namespace

// Whether several batch elements write to the input.
bool BodyChecker::isShared(uint32_t input) const {
  const auto batched = [](const Argument& each) { return each.shape && each.shape->batched; };
  return !batched(signature_.inputs[input]) && std::ranges::any_of(signature_.inputs, batched);
}

void BodyChecker::setRef(uint32_t number, ExprId target, Change change) {
  const Span span = change.target;
  Operand ref = c_.valueOrList(baseOf(target));
  if (ref.mode == Mode::List) ref = Operand::ofTerm(ref.span, ref.kind, ref.term);
  const std::string& name = signature_.inputs[number].name;
  const size_t slot = signature_.outputs.size() + number;
  const std::optional<Selection> part = partOf(target, ref);
  const bool whole = part && part->indices.empty() && part->loops.empty();
  const auto state = whole ? Progress::State::Set : Progress::State::ByElement;
  if (ref.invalid() || !claim(slot, state, span)) return;
  record(slot, {state, {}, span});
  if (!part) return;
  if (isShared(number) && setSharedRef(number, *part, ref, change)) return;
  if (whole && isShared(number)) {
    c_.findings
        .report(span, code::kBadAssignment,
                fmt::format("all batch elements share `{}`, so it is written by element or by row", name))
        .help(fmt::format(
            "write `{}[i] = ...`, add to it with `+=`, set it from a reduction `for ...`, or declare it with `...`",
            name));
    return;
  }
  if (whole && !loops_.empty()) {
    c_.findings.report(span, code::kSetTwice, fmt::format("`{}` is set whole in every step of a loop", name))
        .help("keep it in a `var`, and set it after the loop");
    return;
  }

  // Only a variable lets `r[i] += a` and `r[j] += b` both count, unless the batch accumulates in it.
  const bool isUpdate =
      part->loops.empty() && loops_.empty() && !argumentVariables_.contains(slot) && (!change.op || isShared(number));
  if (whole || isUpdate) {
    if (change.op) change.value = combined(*change.op, c_.value(target), change.value, span);
    addUpdate(number, *part, ref, change);
    if (whole || change.value.invalid()) return;
    Term later = c_.graph[ref.term];
    ++later.updatesBefore;
    c_.scope.find(name)->operand.term = c_.graph.add(std::move(later));
  } else if (const std::optional<size_t> variable = variableOfRef(number, span)) {
    if (isShared(number)) accumulate(variables_[*variable], number, {change.value.term, guard_}, span);
    setPart(*variable, *part, change);
  }
}

void BodyChecker::addUpdate(uint32_t number, const Selection& part, const Operand& ref, const Change& change) {
  Graph::Update update{.input = number, .indices = part.indices, .guard = guard_, .span = change.target};
  Operand x = c_.store(change.value, ref.kind, fmt::format("the ref {}", signature_.inputs[number].name), {});
  if (!c_.fitsShape(x, shapeOf(part, c_.graph.shapeOf(ref.term)), change.target) || !c_.spend(1, change.target)) return;
  update.value = c_.term(x);
  c_.graph.instance.updates.push_back(std::move(update));
}

// The variable takes over the Updates so far. None if the `ref` cannot be one.
std::optional<size_t> BodyChecker::variableOfRef(uint32_t number, Span span) {
  const size_t slot = signature_.outputs.size() + number;
  if (argumentVariables_.contains(slot)) return argumentVariables_[slot];
  if (!refsInPlace_.contains(number)) return std::nullopt;
  std::vector<Graph::Update>& updates = c_.graph.instance.updates;
  const auto isOwn = [&](const Graph::Update& update) { return update.input == number; };
  if (const auto earlier = std::ranges::find_if(updates, isOwn); earlier != updates.end() && isShared(number)) {
    c_.findings
        .report(span, code::kBadAssignment,
                fmt::format("all batch elements share `{}`, so a loop, a slice or an array of indices must be the "
                            "first to set it",
                            signature_.inputs[number].name))
        .related(earlier->span, "set here before");
    refsInPlace_.erase(number);
    return std::nullopt;
  }
  const TermId first = refsInPlace_[number];
  const Term ref = c_.graph[first];
  const Operand value = Operand::ofTerm(span, c_.scope.find(ref.name)->operand.kind, first);
  const size_t variable =
      addVariable({.name = ref.name, .kind = value.kind, .shape = ref.shape, .value = value, .history = {first}});
  const TermId guard = guard_;
  for (const Graph::Update& update : std::vector(updates)) {
    if (!isOwn(update) || !update.value) continue;
    guard_ = update.guard;
    setPart(variable, {update.indices}, {Operand::ofTerm(update.span, value.kind, update.value), {}, update.span});
  }
  guard_ = guard;
  std::erase_if(updates, isOwn);
  return argumentVariables_[slot] = variable;
}

// The reads under the roots that start with the target's own indices see the `ref` as it then is.
void BodyChecker::accumulate(const Variable& ref, uint32_t number, TermIds roots, Span target) {
  std::string start = withoutBlanks(c_.run.sources->text(target));
  start.pop_back();
  for (std::set<TermId> seen; !roots.empty();) {
    const TermId id = roots.back();
    roots.pop_back();
    if (!id || !seen.insert(id).second) continue;
    Term& read = c_.graph.instance.terms[id];
    std::ranges::copy(read.operands, std::back_inserter(roots));
    if (read.form != TermForm::Subscript || !read.span.file) continue;
    const Term& array = c_.graph[read.operands[0]];
    if (array.form != TermForm::Input || array.number != number) continue;
    const std::string text = withoutBlanks(c_.run.sources->text(read.span));
    if (text.starts_with(start + "]") || text.starts_with(start + ","))
      read.operands[0] = *std::prev(std::ranges::lower_bound(ref.history, id));
  }
}

void BodyChecker::finishRefs() {
  for (const auto& [slot, number] : argumentVariables_) {
    const Operand& last = variables_[number].value;
    if (slot < signature_.outputs.size() || last.invalid()) continue;
    const auto input = static_cast<uint32_t>(slot - signature_.outputs.size());
    c_.graph.instance.updates.push_back({.input = input, .value = last.term, .span = last.span, .inPlace = true});
  }
}

}  // namespace opc::check

// `y[t] = expr` in a loop. The output is a variable until the loops around the statement have set each element once.
#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"

namespace opc::check {

size_t BodyChecker::variableOfOutput(uint32_t number) {
  if (!argumentVariables_.contains(number)) {
    const Graph::Tensor tensor = c_.graph.instance.outputs[number];
    const Span span = signature_.outputs[number].span;
    const TermId blank =
        c_.graph.add({.form = TermForm::Blank, .kind = tensor.kind, .shape = tensor.shape, .span = span});
    argumentVariables_[number] =
        addVariable({c_.run.sources->text(span), tensor.kind, tensor.shape, Operand::ofTerm(span, tensor.kind, blank)});
  }
  return argumentVariables_[number];
}

// The Step of the loop in which the index takes each value below `size` once: it is `t`, or `size - 1 - t`.
TermId BodyChecker::stepOf(TermId index, TermId size, std::string_view output, Span target) {
  GraphBuilder& graph = c_.graph;
  const auto found = std::ranges::find_if(loops_, [&](const Loop& loop) {
    const auto mirrors = [&](TermId end) {
      const TermId last = collected(graph, Operator::Add, index, loop.step, target);
      return certainInteger(graph, collected(graph, Operator::Sub, end, last, target)) == 1;
    };
    return index == loop.step || mirrors(size) || mirrors(loop.extent);
  });
  if (found == loops_.end()) {
    c_.findings.report(target, code::kOutputUnset, fmt::format("an index here does not cover the output `{}`", output))
        .help("use a loop's own index, as in `t` or `L - 1 - t`, or set a `var` and then the output to it");
    return {};
  }
  const std::optional<int64_t> excess =
      certainInteger(graph, collected(graph, Operator::Sub, found->extent, size, target));
  const bool areNames = graph[found->extent].form == TermForm::Size && graph[size].form == TermForm::Size;
  const std::string message =
      fmt::format("the loop over {} does not cover the output `{}`", c_.quoted(found->span), output);
  if (excess == 0) return found->step;
  if (graph.isUniform(found->extent) && !areNames && !excess) {
    const TermId covers = graph.test(Operator::Eq, {found->extent, size}, found->span);
    return c_.require(covers, message, found->span) ? found->step : TermId{};
  }
  c_.findings.report(found->span, code::kOutputUnset, message)
      .related(target, "this must run over the whole dimension")
      .help("loop over its size, or set a `var` and then the output to it");
  return {};
}

void BodyChecker::setOutputPart(uint32_t number, ExprId target, const Change& change) {
  const Span span = change.target;
  if (!claim(number, Progress::State::ByStep, span)) return;
  record(number, {Progress::State::Failed});
  const size_t variable = variableOfOutput(number);
  const std::string_view name = variables_[variable].name;
  Operand array = variables_[variable].value;
  array.span = c_.file.spanOf(baseOf(target));
  const std::optional<Selection> part = partOf(target, array);
  if (!part) return;
  TermIds steps;
  for (const TermId index : part->indices) {
    const TermId size = variables_[variable].shape[steps.size()];
    const bool isWhole =
        c_.graph[index].form == TermForm::Index && alwaysEqual(c_.graph, c_.graph[index].operands[0], size);
    const TermId step = isWhole ? TermId{} : stepOf(index, size, name, span);
    if (!isWhole && !step) return;
    if (step && std::ranges::count(steps, step) > 0) {
      c_.fail(span, code::kOutputUnset,
              fmt::format("one loop picks two indices, so it sets only a diagonal of the output `{}`", name));
      return;
    }
    steps.push_back(step);
  }
  steps.resize(variables_[variable].shape.size());
  const auto picksNothing = [&](const Loop& loop) { return std::ranges::count(steps, loop.step) == 0; };
  if (const auto idle = std::ranges::find_if(loops_, picksNothing); idle != loops_.end()) {
    c_.findings.report(span, code::kSetTwice, fmt::format("{} is set again in every step of a loop", c_.quoted(span)))
        .related(idle->span, "this loop")
        .help("keep the value in a `var`, and set the output after the loop");
    return;
  }
  setPart(variable, *part, change);
  record(number, {Progress::State::ByStep, {}, span, std::move(steps)});
}

// After the loop. Every path through its step must have set the same part of each output that any has.
void BodyChecker::coverOutputs(const Loop& loop, const std::vector<Progress>& before, bool reachesEnd) {
  using enum Progress::State;
  std::vector<std::pair<Span, std::vector<Progress>>> ends = loop.exits;
  if (reachesEnd) ends.emplace_back(Span{}, progress_);
  for (uint32_t slot = 0; slot < signature_.outputs.size(); ++slot) {
    const auto isSet = [&](const auto& end) { return end.second[slot].state != Unset; };
    const auto some = std::ranges::find_if(ends, isSet);
    if (before[slot].state != Unset || progress_[slot].state == Failed || some == ends.end()) continue;
    Progress progress = some->second[slot];
    const auto onlyAdds = [&](const auto& end) { return !isSet(end) || end.second[slot].state == ByElement; };
    if (std::ranges::all_of(ends, onlyAdds)) {
      record(slot, std::move(progress));
      continue;
    }
    const auto differs = [&](const auto& end) {
      return end.second[slot].state != ByStep || end.second[slot].steps != progress.steps;
    };
    const std::string& name = signature_.outputs[slot].name;
    if (const auto other = std::ranges::find_if(ends, differs); other != ends.end() || loop.firstBreak.file) {
      const Span leaves = loop.firstBreak.file ? loop.firstBreak : other->first;
      Diagnostic& fault = c_.findings
                              .report(leaves.file ? leaves : progress.where, code::kOutputUnset,
                                      fmt::format("the loop does not cover the output `{}`: {}", name,
                                                  loop.firstBreak.file ? "this `break` may end it early"
                                                  : leaves.file ? "this `continue` skips a part"
                                                                : "not every path through a step sets the same part"))
                              .help("set a `var`, which starts as zeros, and then the output to it");
      if (leaves.file) fault.related(progress.where, "set here");
      record(slot, {Failed});
      continue;
    }
    std::ranges::replace(progress.steps, loop.step, TermId{});
    if (loops_.empty()) progress = {Set, variables_[argumentVariables_.at(slot)].value.term, progress.where};
    record(slot, std::move(progress));
  }
  // Another branch starts afresh.
  if (loops_.empty())
    std::erase_if(argumentVariables_, [&](auto each) { return each.first < signature_.outputs.size(); });
}

}  // namespace opc::check

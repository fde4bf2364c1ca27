#include "backend/cuda/point_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cxx/routines.h"

namespace opc::backend::cuda {
namespace {

std::string_view goesOn(const Nest& nest) { return nest.polls ? " && !poll.stops" : ""; }

}  // namespace

void PointWriter::defineCounter(LoopId loop, ir::NodeId index, std::string_view value) {
  code_.line(fmt::format("const int64_t {} = {};", values_.declareCounter(loop, index, /*ahead=*/false), value));
}

void PointWriter::writeItems(LoopId loop) {
  for (const Item& item : schedule_.loops[loop].items) {
    item.value ? values_.write(item.value) : writeNest(schedule_.nests[item.nest]);
  }
}

void PointWriter::defineSteps(const Nest& nest) {
  std::vector<std::string> extents;
  extents.reserve(nest.dealt);
  for (const LoopId loop : std::span(nest.loops).first(nest.dealt))
    extents.push_back(values_[schedule_.loops[loop].extent].text);
  if (nest.isCut) extents.front() = "left";
  if (nest.alongBatch) extents = {"launch.header.batch.runs", "launch.header.batch.sizes[0]"};
  const std::string type = is(Dealing::Rows)
                               ? fmt::format("RowSteps</*lanes=*/{}, Whole>", nest.lanes)
                               : fmt::format("Steps</*lanes=*/{}, {}, Whole>", nest.lanes, extents.size());
  code_.line(fmt::format("const {} steps(team, {{{}}});", type, fmt::join(extents, ", ")));
}

void PointWriter::openSteps(const Nest& nest) {
  if (is(Dealing::Rows)) {
    code_.line("#pragma unroll");
    code_.open(fmt::format("for (int slot = 0; slot < {}; ++slot) {{", launch_.slots));
    code_.line("if (steps.inSlot(slot) >= steps.end) break;");
    code_.line("const auto lanes = steps[steps.inSlot(slot)];");
  } else {
    code_.open("{");
    defineSteps(nest);
    if (nest.polls) code_.line("Poll poll;");
    code_.line(nest.stepsAtOnce > 1 ? fmt::format("#pragma unroll(Whole ? {} : 1)", nest.stepsAtOnce)
                                    : "#pragma unroll 1");
    code_.open(fmt::format("for (auto step = steps.first; step < steps.end{}; step += steps.stride) {{", goesOn(nest)));
    code_.line("const auto lanes = steps[step];");
  }
  for (size_t i = 0; i + 1 < nest.dealt; ++i) {
    defineCounter(nest.loops[i], schedule_.loops[nest.loops[i]].index, fmt::format("lanes.outer[{}]", i));
    writeItems(nest.loops[i]);
  }
  values_.openPacks(nest);
  code_.line("#pragma unroll");
  code_.open(fmt::format("for (int lane = 0; lane < {}; ++lane) {{", nest.lanes));
  const LoopId last = nest.loops[nest.dealt - 1];
  defineCounter(last, schedule_.loops[last].index, nest.alongBatch ? "lanes.iteration(lane)" : "lanes[lane]");
  writeItems(last);
}

void PointWriter::openSerial(LoopId id) {
  const Loop& loop = schedule_.loops[id];
  code_.line(fmt::format("#pragma unroll {}", loop.unroll));
  code_.open(fmt::format("for (int64_t {0} = 0; {0} < {1}{2}; ++{0}) {{", values_.declareCounter(id, loop.index),
                         values_[loop.extent].text, goesOn(schedule_.nests[loop.nest])));
  writeItems(id);
}

void PointWriter::writeNest(const Nest& nest) {
  values_.cite(nest);
  std::vector<std::string> accumulators;
  for (const ValueId reduce : nest.reductions) {
    accumulators.push_back(values_.defineAccumulator(reduce, ""));
    values_.setResult(reduce, accumulators.back() + ".result()");
  }
  const std::string position = schedule_.findsPosition(nest) && nest.dealt == 0 ? code_.declare("position") : "";
  if (!position.empty()) code_.line(fmt::format("int64_t {} = 0;", position));
  const auto settle = [&] {
    for (size_t i = 0; nest.settles && i < accumulators.size(); ++i) code_.line(accumulators[i] + ".settle();");
  };

  const std::span<const LoopId> serial = std::span(nest.loops).subspan(nest.dealt);
  if (nest.dealt > 0) openSteps(nest);
  for (const LoopId loop : serial) openSerial(loop);
  writeEffects(nest);
  for (size_t i = 0; i < accumulators.size(); ++i) {
    code_.line(fmt::format("{}{}.add({});", nest.dealt > 0 ? "if (lanes.has(lane)) " : "", accumulators[i],
                           values_.termOf(nest.reductions[i], nest.dealt > 0 ? "lanes.iteration(lane)" : position)));
  }
  if (!position.empty()) code_.line(fmt::format("++{};", position));
  if (!serial.empty()) settle();
  for (size_t i = 0; i < serial.size(); ++i) code_.close();
  if (nest.dealt > 0) {
    code_.close();
    values_.storePacks(nest, launch_.hasChecks ? "!failed" : "");
    if (serial.empty()) settle();
    code_.close();
    if (!is(Dealing::Rows)) code_.close();
  }
  finishNest(nest, accumulators);
}

void PointWriter::finishNest(const Nest& nest, std::span<const std::string> accumulators) {
  // By Joining.
  constexpr std::string_view kJoins[] = {"{}.close();", "team.join({});", "team.joinParts({}, /*slot=*/{});"};
  for (size_t i = 0; i < accumulators.size(); ++i) {
    code_.line(fmt::format(fmt::runtime(kJoins[static_cast<size_t>(nest.joining)]), accumulators[i], i));
  }
  if (nest.joining == Joining::Blocks) code_.line("if (team.isPartial()) continue;");
  if (!nest.meets) return;
  const bool mayHaveFailed = launch_.hasChecks && nest.home == Schedule::kOuter;  // a serial loop has no checks
  code_.line(nest.stop       ? fmt::format("if (team.meet({})) break;", values_[nest.stop].asPlain())
             : mayHaveFailed ? "if (team.meet(failed)) break;"
                             : "team.meet();");
  if (!nest.writes.empty() && nest.writes.front().write->hasRoutine()) writeRoutine(nest.writes.front());
}

void PointWriter::writeRoutine(const PlacedWrite& placed) {
  const ir::Write& write = *placed.write;
  const std::string rows =
      fmt::format("team, {}, launch.{}", values_[placed.indices[0]].text, values_.field(write.buffer));
  code_.line(
      write.routine == ir::Routine::Order
          ? fmt::format("routines::order({}, launch.{});", rows, values_.field(write.spare))
          : fmt::format("routines::scan<{}>({});", scanArguments(write, values_.bufferOf(write.buffer).kind), rows));
  code_.line("team.meet();");
}

void PointWriter::writeEffects(const Nest& nest) {
  // By Actors.
  constexpr std::string_view kTests[] = {"", "lanes.has(lane) && ", "team.leads() && ", ""};
  constexpr std::string_view kReports[] = {"", "", "", "if (team.leads()) "};
  constexpr std::string_view kWrites[] = {"", "if (lanes.has(lane)) ", "if (team.leads()) ", "if (team.leads()) "};
  const auto actors = static_cast<size_t>(nest.actors);
  std::string iteration = nest.dealt > 0 ? "lanes.iteration(lane)" : "0";
  if (nest.countsPoints) iteration = fmt::format("team.iteration({})", iteration);
  const auto placeOf = [&](const PlacedCheck& check) {
    return fmt::format("{}, /*stage=*/{}, {}", values_[check.values.back()].text, launch_.firstStage + nest.stage,
                       iteration);
  };
  for (const PlacedCheck& check : nest.checks) {
    std::string shown;
    for (size_t i = 0; i + 1 < check.values.size(); ++i) shown += ", " + values_[check.values[i]].asPlain();
    code_.cite(check.check->line);
    code_.open(fmt::format("if ({}{}) {{", kTests[actors], values_[check.failed].asPlain()));
    code_.line(
        fmt::format("{}faults.raise({}, /*check=*/{}{});", kReports[actors], placeOf(check), checks_.size(), shown));
    code_.line("failed = true;");
    code_.close();
    checks_.push_back(check.check);
  }
  if (nest.polls)
    code_.line(fmt::format("if (lane == 0) faults.poll(poll, failed, {});", placeOf(nest.checks.front())));
  for (const PlacedWrite& write : nest.writes) {
    code_.cite(write.write->line);
    code_.line(values_.store(write, fmt::format("{}{}", kWrites[actors], launch_.hasChecks ? "if (!failed) " : "")));
  }
}

}  // namespace opc::backend::cuda

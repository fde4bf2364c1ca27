#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/cpu/writers.h"
#include "backend/cxx/routines.h"
#include "backend/cxx/wanted.h"
#include "support/mapped.h"

namespace opc::backend::cpu {
namespace {

using ir::BufferId;

class LoopWriter {
 public:
  LoopWriter(const Signature& signature, const Schedule& schedule, Listing& code)
      : schedule_(schedule), code_(code), values_(signature, schedule, code) {}

  void write(Traversal traversal, std::string_view function) {
    code_.open(fmt::format("bool {}(rt::Task& task) {{", function));
    code_.line("[[maybe_unused]] const rt::Launch& launch = task.launch();");
    if (std::ranges::any_of(schedule_.kernel->buffers, [](const ir::Buffer& b) { return b.serves != ir::kAlways; }))
      code_.line("[[maybe_unused]] const rt::Wanted wanted = launch.wanted;");
    for (const auto& [id, written] : schedule_.buffers) {
      const ir::Buffer& buffer = values_.bufferOf(id);
      const std::string& view = values_.declareView(id);
      if (buffer.isArgument() && buffer.batched) {
        moving_.push_back(id);
        continue;
      }
      code_.line(fmt::format(
          "const auto {} = task.{}<{}{}>({});", view, buffer.isArgument() ? "shared" : "local", viewArguments(id),
          values_.hasLanes(id) ? fmt::format(", kWidth<{}>", widths(Schedule::kOuter)) : "", id.index));
    }
    writeItems(Schedule::kOnce);
    if (schedule_.loops[Schedule::kOuter].isVector()) {
      writeRuns(traversal);
    } else {
      writeElements();
    }
    code_.line("return true;");
    code_.close();
  }

 private:
  std::string elementType(BufferId id) const {
    return fmt::format("{}{}", schedule_.buffers.at(id) ? "" : "const ", cppType(values_.bufferOf(id).kind));
  }

  std::string viewArguments(BufferId id) const {
    return fmt::format("{}, {}", elementType(id), values_.bufferOf(id).shape.size() + (values_.hasLanes(id) ? 1 : 0));
  }

  // The template arguments that give a vector loop its widths.
  std::string widths(LoopId id) const {
    return fmt::format("{}, {}", cppType(schedule_.loops[id].laneKind), schedule_.loops[id].unroll);
  }

  void writeMovingViews(std::string_view method) {
    for (const BufferId id : moving_) {
      code_.line(fmt::format("auto {} = task.{}<{}>({});", values_.view(id), method, viewArguments(id), id.index));
    }
  }

  void writeElements() {
    code_.open("while (task.nextRun()) {");
    writeMovingViews("element");
    const std::string& element = values_.declareCounter(Schedule::kOuter, schedule_.kernel->batch);
    code_.open(fmt::format("for (int64_t {0} = 0, count = task.count(); {0} < count; ++{0}) {{", element));
    writeItems(Schedule::kOuter);
    for (const BufferId id : moving_) code_.line(values_.view(id) + ".advance();");
    code_.close();
    code_.close();
  }

  void writeRuns(Traversal traversal) {
    std::vector<std::pair<BufferId, std::string>> blocks;
    for (size_t i = 0; traversal == Traversal::Blocks && i < moving_.size(); ++i) {
      const BufferId id = moving_[i];
      blocks.emplace_back(id, code_.declare(values_.bufferOf(id).name + "_blocks"));
      code_.line(fmt::format("rt::Blocks<{}> {}(task, {});", elementType(id), blocks.back().second, id.index));
    }
    code_.open("while (task.nextRun()) {");
    if (traversal == Traversal::Runs) writeMovingViews("run");
    for (const auto& [id, name] : blocks) code_.line(fmt::format("const auto {} = {}.open();", values_.view(id), name));
    const BufferId aligned = schedule_.loops[Schedule::kOuter].aligned;
    openVectorLoop(Schedule::kOuter, schedule_.kernel->batch,
                   aligned ? values_.view(aligned) + ".alignedUpTo(task.count(), {0})" : "rt::upTo(task.count())",
                   traversal == Traversal::Blocks ? "true" : "false");
    writeItems(Schedule::kOuter);
    closeLoop(Schedule::kOuter);
    for (const auto& [id, name] : blocks) {
      if (schedule_.buffers.at(id)) code_.line(ifWanted(values_.bufferOf(id).serves) + name + ".close();");
    }
    code_.close();
  }

  void writeItems(LoopId loop) {
    for (const Item& item : schedule_.loops[loop].items) {
      item.value ? values_.write(item.value) : writeNest(schedule_.nests[item.nest]);
    }
  }

  void writeNest(const Nest& nest) {
    const LoopId innermost = nest.innermost();
    const Loop& loop = schedule_.loops[innermost];
    values_.cite(nest);
    std::vector<std::string> accumulators;
    for (const ValueId reduce : nest.reductions) {
      std::string lanes = schedule_.values[reduce].spread == Spread::Uniform ? ", 1" : ", decltype(lanes)::kSize";
      if (loop.isVector()) lanes = fmt::format(", kWidth<{}>, kWidth<{}>", widths(innermost), cppType(loop.laneKind));
      accumulators.push_back(values_.defineAccumulator(reduce, lanes));
    }
    const std::string passed = schedule_.findsPosition(nest) && nest.loops.size() > 1 ? code_.declare("passed") : "";
    if (!passed.empty()) code_.line(fmt::format("int64_t {} = 0;", passed));
    if (nest.onlyFor != ir::kAlways) code_.open(ifWanted(nest.onlyFor) + "{");
    for (const LoopId id : nest.loops) openLoop(id);
    writeEffects(schedule_, nest, values_, code_);
    for (size_t i = 0; i < accumulators.size(); ++i) {
      const std::string position = (passed.empty() ? "" : passed + " + ") + values_.counter(innermost);
      code_.line(fmt::format("{}.{}{});", accumulators[i], loop.isVector() ? "addLanes(lanes, " : "add(",
                             values_.termOf(nest.reductions[i], position)));
      values_.setResult(nest.reductions[i], accumulators[i] + (loop.isVector() ? ".result()" : ".results()"));
    }
    for (size_t i = nest.loops.size(); i-- > 0;) {
      closeLoop(nest.loops[i]);
      if (!passed.empty() && nest.loops[i] == innermost)
        code_.line(fmt::format("{} += {};", passed, values_[loop.extent].text));
      if (!nest.writes.empty() && nest.writes.front().write->hasRoutine()) writeRoutine(nest, i);
    }
    if (nest.onlyFor != ir::kAlways) code_.close();
  }

  // After the nest's loop number `closed`, if that has filled a row. It is as long as the loop, unless a pass has cut
  // that into digits, and perhaps written out the last of them: then all the Writes together fill the whole row.
  void writeRoutine(const Nest& nest, size_t closed) {
    const PlacedWrite& placed = nest.writes.front();
    const ir::Write& write = *placed.write;
    const ir::Buffer& buffer = values_.bufferOf(write.buffer);
    if (closed + 1 != placed.indices.size() - (buffer.batched ? 1 : 0)) return;
    const Loop& loop = schedule_.loops[nest.loops[closed]];
    const std::string rows = values_.view(write.buffer);
    std::string start;
    for (const LoopId outer : std::span(nest.loops).first(closed)) start += values_.counter(outer) + ", ";
    const std::string length = write.indices.back() == loop.index ? values_[loop.extent].asPlain()
                                                                  : fmt::format("{}.sizes.of[{}]", rows, closed);
    const std::string row = fmt::format("{}.at({{{}0}}), {}", rows, start, length);
    code_.line(write.routine == ir::Routine::Order
                   ? fmt::format("routines::order({}, task.local<int64_t, 2>({}));", row, write.spare.index)
                   : fmt::format("routines::scan<{}>({});", scanArguments(write, buffer.kind), row));
  }

  void openLoop(LoopId id) {
    const Loop& loop = schedule_.loops[id];
    const std::string range =
        loop.granule > 0 ? fmt::format("task.share({}, {})", rangeOf(loop), loop.granule) : rangeOf(loop);
    if (loop.isVector()) {
      const auto dense =
          mapped<std::string>(loop.dense, [&](BufferId each) { return values_.view(each) + ".dense()"; });
      openVectorLoop(id, loop.index, range, dense.empty() ? "true" : fmt::format("{}", fmt::join(dense, " && ")));
    } else {
      if (loop.granule > 0) code_.line(fmt::format("const rt::Range share = {};", range));
      if (loop.unroll > 1) code_.line(fmt::format("#pragma GCC unroll {}", loop.unroll));
      code_.open(fmt::format("for (int64_t {0} = {1}; {0} < {2}; ++{0}) {{", values_.declareCounter(id, loop.index),
                             loop.granule > 0 ? "share.begin" : "0",
                             loop.granule > 0 ? "share.end" : values_[loop.extent].text));
    }
    writeItems(id);
  }

  void openVectorLoop(LoopId id, ir::NodeId index, std::string_view range, std::string_view dense) {
    const std::string& counter = values_.declareCounter(id, index);
    code_.open(fmt::format("{}forLanes<{}>({}, {}, [&](int64_t {}, auto lanes) OPC_INLINE_LAMBDA {{",
                           schedule_.loops[id].fails ? "if (!" : "", widths(id), range, dense, counter));
    for (const BufferId buffer : schedule_.loops[id].prefetched) {
      code_.line(fmt::format("lanes.readAhead({}, {{{}}});", values_.view(buffer), counter));
    }
  }

  void closeLoop(LoopId id) {
    const Loop& loop = schedule_.loops[id];
    if (loop.isVector() && loop.fails) code_.line("return true;");
    code_.close(!loop.isVector() ? "}" : loop.fails ? "})) return false;" : "});");
  }

  std::string rangeOf(const Loop& loop) const {
    if (!loop.aligned) return fmt::format("rt::upTo({})", values_[loop.extent].text);
    std::string start;
    for (const ValueId index : loop.alignedRow) start += values_[index].text + ", ";
    return fmt::format("{}.alignedUpTo({}, {{{}0}})", values_.view(loop.aligned), values_[loop.extent].text, start);
  }

  const Schedule& schedule_;
  Listing& code_;
  LaneWriter values_;
  std::vector<BufferId> moving_;  // the arguments whose views follow the batch
};

}  // namespace

void writeLoops(const Signature& signature, const Schedule& schedule, Traversal traversal, std::string_view function,
                Listing& code) {
  LoopWriter(signature, schedule, code).write(traversal, function);
}

}  // namespace opc::backend::cpu

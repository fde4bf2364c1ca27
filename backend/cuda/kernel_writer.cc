#include "backend/cuda/kernel_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cuda/point_writer.h"

namespace opc::backend::cuda {
namespace {

class KernelWriter {
 public:
  KernelWriter(const Signature& signature, const Plan& plan, const Launch& launch, std::string_view source,
               std::vector<const ir::Check*>& checks, bool gathered)
      : signature_(signature),
        plan_(plan),
        launch_(launch),
        schedule_(launch.schedule),
        code_(source),
        values_(signature, launch, fields_, code_),
        point_(launch, values_, code_, checks),
        checks_(checks),
        block_(gathered ? ", block" : "") {}

  std::string write(std::string_view function) {
    Listing fields("");
    fields.open(fmt::format("struct {}_arguments : Arguments</*outer=*/{}, /*sizes=*/{}, /*attributes=*/{}> {{",
                            function, launch_.outer.size(), plan_.sizeCount, signature_.attributes.size()));
    for (const auto& [id, written] : launch_.views) {
      const ir::Buffer& buffer = values_.bufferOf(id);
      const size_t rank = buffer.shape.size() + (launch_.isTotal(id) ? 1 : 0);  // a total has a row for each team
      fields_[id] = fields.declare(buffer.name);
      fields.line(fmt::format("{}<{}{}, {}> {};", buffer.batched ? "Batched" : "View", written ? "" : "const ",
                              cppType(launch_.kindOf(id)), rank, fields_[id]));
    }
    fields.close("};");

    code_.line("template <bool Whole>");
    code_.open(fmt::format("OPC_DEVICE void {0}_body(const {0}_arguments& launch{1}) {{", function,
                           isGathered() ? ", Block block" : ""));
    writeGate();
    if (is(Dealing::Tiles)) {
      writeTiles();
    } else {
      values_.writeSharedViews();
      point_.writeItems(Schedule::kOnce);
      is(Dealing::Grid) ? writeGrid() : writeTeams();
    }
    code_.close();
    writeEntry(function, false);
    if (launch_.hasWhole && !isGathered()) writeEntry(function, true);
    return fields.take() + "\n" + code_.take();
  }

 private:
  bool is(Dealing dealing) const { return launch_.dealing == dealing; }
  bool isGathered() const { return !block_.empty(); }

  void writeEntry(std::string_view function, bool whole) {
    // By Dealing.
    constexpr std::string_view kMostThreads[] = {"kMostThreads",   "kMostThreads", "kMostForRows",
                                                 "kMostForSweeps", "kMostThreads", "kMostThreads"};
    const std::string parameter =
        fmt::format(fmt::runtime(isGathered()       ? "const Gathered all"
                                 : launch_.indirect ? "const {}_arguments* launch"
                                                    : "const __grid_constant__ {}_arguments launch"),
                    function);
    code_.open(fmt::format("extern \"C\" __global__ void __launch_bounds__(Teams::{}, {}) {}{}({}) {{",
                           kMostThreads[static_cast<size_t>(launch_.dealing)], launch_.residents, function,
                           whole ? "_whole" : "", parameter));
    if (isGathered()) {
      code_.line(fmt::format("const OwnLaunch<{}_arguments> own(all);", function));
      if (launch_.hasWhole)
        code_.line(fmt::format("if (own.isWhole) return {}_body<true>(*own.arguments, own.block);", function));
      code_.line(fmt::format("{}_body<false>(*own.arguments, own.block);", function));
    } else {
      code_.line(fmt::format("{}_body<{}>({}launch);", function, whole, launch_.indirect ? "*" : ""));
    }
    code_.close();
  }

  void writeGate() {
    if (launch_.gate == Gate::None && !launch_.hasChecks) return;
    code_.line(fmt::format("const Faults</*stages=*/{}> faults(launch.header);", plan_.stageCount));
    // By Gate.
    constexpr std::string_view kGates[] = {"", "const int64_t left = faults.elementsLeft({});",
                                           "if (faults.elementsLeft({}) == 0) return;",
                                           "if (faults.anyBefore({})) return;"};
    if (launch_.gate != Gate::None)
      code_.line(fmt::format(fmt::runtime(kGates[static_cast<size_t>(launch_.gate)]), launch_.firstStage));
    if (launch_.gate == Gate::Elements) code_.line("if (left == 0) return;");
  }

  void writeGrid() {
    code_.line(fmt::format("const WholeGrid team(launch.header{});", block_));
    writePoint();
  }

  void writeTeams() {
    for (const ir::BufferId id : launch_.totals) values_.defineRow(id);
    std::vector<std::string> extents;
    extents.reserve(launch_.outer.size());
    for (size_t i = 0; i < launch_.outer.size(); ++i) extents.push_back(fmt::format("launch.outer[{}]", i));
    if (launch_.gate == Gate::Elements) extents.front() = "left";
    code_.line(fmt::format("Team<{}{}> team(launch.header, {{{}}}{});", extents.size(),
                           is(Dealing::Chains) ? ", /*OwnPace=*/true" : "", fmt::join(extents, ", "), block_));
    code_.open("while (team.next()) {");
    for (size_t i = 0; i < launch_.outer.size(); ++i)
      point_.defineCounter(Schedule::kOuter, launch_.outer[i], fmt::format("team[{}]", i));
    if (is(Dealing::Chains) && !launch_.chain) code_.line("if (!team.isActive()) continue;");
    if (launch_.chain) {
      code_.line(fmt::format("const int64_t length = team.isActive() ? read({}, {{team[0], /*length*/ {}}})[0] : 0;",
                             values_.view(launch_.groups), +kLength));
      code_.open(fmt::format("for (int64_t {0} = 0; {0} < length; ++{0}) {{",
                             values_.declareCounter(Schedule::kOuter, launch_.chain)));
    }
    if (is(Dealing::Rows)) point_.defineSteps(schedule_.nests[launch_.mainNest]);
    for (const ir::BufferId id : launch_.held) values_.defineRow(id);
    writePoint();
    if (launch_.chain) code_.close();
    code_.close();
    if (launch_.totals.empty()) return;
    code_.line("team.wake();");
    point_.defineSteps(schedule_.nests[launch_.mainNest]);
    for (const ir::BufferId id : launch_.totals) {
      code_.line(fmt::format("{}.store(steps, {}, team.number());", values_.row(id), values_.view(id)));
    }
  }

  void writePoint() {
    if (launch_.hasChecks) code_.line("bool failed = false;");
    point_.writeItems(Schedule::kOuter);
  }

  // One of the tiles' parts, in a block of its own. `counters` are the values of its loops after the leading ones.
  void writePart(const Launch& part, const Cells& cells, std::span<const std::string> counters) {
    PackWriter values(signature_, part, fields_, code_, cells);
    PointWriter point(part, values, code_, checks_);
    values.writeSharedViews();
    point.writeItems(Schedule::kOnce);
    const size_t leading = launch_.outer.size() - 3;
    for (size_t i = 0; i < leading + counters.size(); ++i) {
      point.defineCounter(Schedule::kOuter, part.outer[i],
                          i < leading ? fmt::format("tile[{}]", i) : counters[i - leading]);
    }
    point.writeItems(Schedule::kOuter);
  }

  void openUnrolled(std::string_view counter, std::string_view end) {
    code_.line("#pragma unroll");
    code_.open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0}) {{", counter, end));
  }

  // Adds one step of the slices to the accumulator `sum`.
  void writeStep(const Launch& step, const Cells& cells, std::string_view sum) {
    PackWriter values(signature_, step, fields_, code_, cells);
    for (const ValueId id : step.schedule.valuesWithin(Schedule::kOnce)) values.write(id);
    const std::vector<PlacedWrite>& factors = step.schedule.nests[step.schedule.stages.front()].writes;
    std::string term = values[factors[0].value].text;
    if (factors.size() > 1) term = fmt::format("termOf({}, {})", term, values[factors[1].value].text);
    code_.line(fmt::format("{}.add({}{});", sum, term, factors[0].guard ? ", " + values[factors[0].guard].text : ""));
  }

  void writeTiles() {
    const size_t rows = launch_.outer.size() - 3;
    std::array<Cells, 2> filled;
    Cells read;
    for (const size_t side : {0, 1}) {
      const Schedule& fill = launch_.parts[side].schedule;
      for (const PlacedWrite& write : fill.nests[fill.stages.front()].writes) {
        const ir::Buffer& buffer = values_.bufferOf(write.write->buffer);
        const std::string slice = code_.declare(buffer.name + "_slice");
        code_.line(fmt::format("__shared__ Slice<{}> {};", cppType(buffer.kind), slice));
        filled[side][write.write->buffer] = slice + ".of[cell.depth][cell.place]";
        read[write.write->buffer] =
            fmt::format("{}.of[depth][tile.{}]", slice, side == 0 ? "row(row)" : "column(column)");
      }
    }
    const ir::BufferId result = launch_.held.front();
    const std::string sums = code_.declare(values_.bufferOf(result).name);
    code_.open(fmt::format("for (Tiles<{}> tile(launch.header, launch.outer{}); tile.next();) {{", launch_.outer.size(),
                           block_));
    code_.line(fmt::format("{}<{}> {}[Tile::kOwn][Tile::kOwn];", accumulatorOf(launch_.reduction),
                           cppType(values_.bufferOf(result).kind), sums));
    code_.open("for (int64_t start = 0; start < tile.length(); start += Tile::kDepth) {");
    code_.line("__syncthreads();");
    for (const size_t side : {0, 1}) {
      openUnrolled("number", "Tile::kCellsOfThread");
      code_.line(fmt::format("const Cell cell = tile.cell<{}>(start, number);", rows + side));
      writePart(launch_.parts[side], filled[side], std::array<std::string, 2>{"cell.index", "cell.step"});
      code_.close();
    }
    code_.line("__syncthreads();");
    code_.line("#pragma unroll(Tile::kStepsAtOnce)");
    code_.open("for (int depth = 0, end = tile.depthFrom(start); depth < end; ++depth) {");
    openUnrolled("row", "Tile::kOwn");
    openUnrolled("column", "Tile::kOwn");
    writeStep(launch_.parts[2], read, sums + "[row][column]");
    for (int i = 0; i < 3; ++i) code_.close();
    code_.line(fmt::format("settleAll({});", sums));
    code_.close();
    openUnrolled("row", "Tile::kOwn");
    openUnrolled("column", "Tile::kOwn");
    code_.line("if (!tile.has(row, column)) continue;");
    code_.line(sums + "[row][column].close();");
    writePart(launch_.parts[3], {{result, sums + "[row][column].result()[0]"}},
              std::array{fmt::format("tile[{}] + tile.row(row)", rows),
                         fmt::format("tile[{}] + tile.column(column)", rows + 1)});
    for (int i = 0; i < 3; ++i) code_.close();
  }

  const Signature& signature_;
  const Plan& plan_;
  const Launch& launch_;
  const Schedule& schedule_;
  Listing code_;
  Fields fields_;
  PackWriter values_;
  PointWriter point_;
  std::vector<const ir::Check*>& checks_;
  std::string_view block_;  // the last argument of what deals out the work, in a gathered kernel
};

}  // namespace

std::string writeKernel(const Signature& signature, const Plan& plan, const Launch& launch, std::string_view function,
                        std::string_view source, std::vector<const ir::Check*>& checks, bool gathered) {
  return KernelWriter(signature, plan, launch, source, checks, gathered).write(function);
}

}  // namespace opc::backend::cuda

// The CUDA back end. <stem>_device.cu holds the kernels, and the host's code describes each call to an
// rt::cuda::Sequence.
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "backend/cuda/kernel_writer.h"
#include "backend/cxx/host_writer.h"
#include "backend/cxx/routines.h"
#include "backend/cxx/tapes.h"
#include "backend/cxx/wanted.h"
#include "backend/device.h"
#include "backend/quote.h"
#include "ir/walk.h"
#include "schedule/cuda/tapes.h"

namespace opc::backend::cuda {
namespace {

using namespace schedule::cuda;

std::string adderOf(Kind kind) { return fmt::format("opc_add_{}", name(kind)); }

std::string scannerOf(Reduction reduction, Kind kind) {
  return fmt::format("opc_scan_{}_{}", info(reduction).spelling, name(kind));
}

template <class Items, class Spell>
std::string listed(const Items& items, Spell spell) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(spell(item));
  return fmt::format("{{{}}}", fmt::join(texts, ", "));
}

std::string numberOf(ir::BufferId id) { return std::to_string(id.index); }

std::string dimensionText(int dimension) {
  return dimension >= 0                ? std::to_string(dimension)
         : dimension == Access::kFixed ? "Access::kFixed"
                                       : "Access::kAnyhow";
}

// Whether a call may go through its batch in strips; see runtime/cuda/batch_strips.h.
bool mayCutBatch(const Signature& signature, const ir::Kernel& kernel) {
  const bool isGradient =
      std::ranges::any_of(signature.outputs, [](const Argument& a) { return !a.gradientOf.empty(); });
  return (isGradient || signature.derivation != Derivation::None) &&
         std::ranges::none_of(signature.inputs, &Argument::ref) &&
         std::ranges::any_of(kernel.buffers, [](const ir::Buffer& b) { return b.batched && b.present; });
}

// Makes each Position count from a further size, which a strip sets.
void countFromFirst(Signature& signature, ir::Kernel& kernel) {
  const auto first = static_cast<uint32_t>(signature.sizeNames.size());
  signature.sizeNames.emplace_back("first_position");
  ir::rewrite(kernel, [&](ir::NodeId, ir::Node node, std::span<const ir::NodeId>) {
    const ir::NodeId id = kernel.nodes.add(std::move(node));
    if (kernel.nodes[id].form != ir::Form::Position) return id;
    const ir::NodeId start = kernel.nodes.add({.form = ir::Form::Size, .kind = Kind::Int64, .number = first});
    return kernel.nodes.add(
        {.form = ir::Form::Apply, .kind = Kind::Int64, .op = Operator::Add, .operands = {id, start}});
  });
}

// The host's function for one kernel, and the `__global__` functions that it launches.
class CallWriter {
 public:
  CallWriter(const Signature& signature, const Plan& plan, const std::set<ir::BufferId>& tapes,
             const KernelNames& names, std::string_view source)
      : signature_(signature),
        plan_(plan),
        kernel_(*plan.kernel),
        tapes_(tapes),
        names_(names),
        source_(source),
        code_(source) {}

  // With `countsFromFirst`, the signature's last size is none of the call's.
  void write(std::string_view function, bool countsFromFirst, std::string& host, std::string& device) {
    const size_t sizes = signature_.sizeNames.size() - (countsFromFirst ? 1 : 0);
    code_.open(fmt::format("bool {}(const rt::Launch& call) {{", function));
    returnUnlessWanted(plan_.onlyFor, "call", code_);
    code_.line("using namespace rt::cuda;");
    code_.line(fmt::format(
        "Sequence sequence(call, module, /*buffers=*/{}, /*sizes=*/{}, /*moreSizes=*/{}, /*attributes=*/{});",
        kernel_.buffers.size(), sizes, plan_.sizeCount - sizes, signature_.attributes.size()));
    if (countsFromFirst) code_.line(fmt::format("sequence.setFirst({});", sizes));
    code_.line("[[maybe_unused]] const rt::Launch& launch = sequence.host();");
    for (const uint32_t input : plan_.fetched)
      code_.line(fmt::format("sequence.fetch({}, {});", input, sizeOf({input})));
    writeArguments();
    for (const Launch& launch : plan_.ahead) writeLaunch(launch);
    for (const Launch& launch : plan_.fused) writeLaunch(launch);
    plan_.batchStrips ? writeStrips(*plan_.batchStrips) : writeStaged(0, plan_.staged.size());
    code_.line("return sequence.finish();");
    code_.close();
    host += names_.comment + describer() + code_.take();
    device += kernels_;
  }

 private:
  std::string sizeOf(ir::BufferId id) const { return fmt::format("sizeof({})", cppType(kernel_.buffers[id].kind)); }

  void addBuffer(std::string_view method, ir::BufferId id, const HostWriter& host) {
    const ir::Buffer& buffer = kernel_.buffers[id];
    code_.line(fmt::format("sequence.{}({}, /*batched=*/{}, {}, {});  {}", method, id.index, buffer.batched, sizeOf(id),
                           listed(buffer.shape, [&](ir::NodeId size) { return size ? host[size] : "0"; }),
                           cppComment(buffer.name).substr(0, cppComment(buffer.name).size() - 1)));
  }

  void writeArguments() {
    code_.open("{");
    const HostWriter host(signature_, plan_.sizes, code_);
    for (ir::BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) {
      const ir::Buffer& buffer = kernel_.buffers[id];
      if (buffer.isArgument() && buffer.present && !cppType(buffer.kind).empty()) addBuffer("addArgument", id, host);
    }
    code_.close();
    code_.line(fmt::format("if (!sequence.start(/*writesShared=*/{})) return false;", plan_.writesShared));
    for (const auto [list, kind] : plan_.lists) {
      code_.line(fmt::format("sequence.copyList({}, sizeof(Held<{}>));", list, cppType(kind)));
    }
    for (const Sum& sum : plan_.sums) {
      const Kind kind = kernel_.buffers[sum.output].kind;
      code_.line(fmt::format(R"(sequence.addSum({{{}, "{}", "{}", sizeof({}), /*serves=*/{:#x}}});)", sum.output.index,
                             adderOf(kind), adderOf(wide(kind)), cppType(wide(kind)),
                             kernel_.buffers[sum.output].serves));
    }
    if (mayCutBatch(signature_, kernel_)) {
      const auto isInLoop = [](const ir::Stage& stage) { return !stage.steps.empty(); };
      code_.line(
          fmt::format("sequence.allowBatchStrips(/*hasLoops=*/{});", std::ranges::any_of(kernel_.stages, isInLoop)));
    }
    for (const Sum& sum : plan_.sums) {
      if (sum.shares)
        code_.line(fmt::format("{}sequence.share({}, /*shares=*/{}, /*flag=*/{});",
                               ifWanted(kernel_.buffers[sum.shares].serves, "call.wanted"), sum.output.index,
                               sum.shares.index, sum.flag));
    }
    if (plan_.hasChecks) code_.line(fmt::format("sequence.watch({});", names_.function("describe")));
  }

  // Writes the launch's kernel, and defines a variable that describes it.
  void describe(const Launch& launch, std::string_view variable, const HostWriter& host) {
    // By Dealing.
    constexpr std::string_view kRoles[] = {"stage", "stage", "rows", "sweeps", "stage", "tiles"};
    const std::string_view role = kRoles[static_cast<size_t>(launch.dealing)];
    const std::string function = fmt::format("{}_{}", names_.function(role), launch.firstStage);
    kernels_ += names_.comment + writeKernel(signature_, plan_, launch, function, source_, checks_, names_.gathered);
    code_.line(fmt::format("Kernel {}(\"{}\", Dealing::{});", variable, function, name(launch.dealing)));
    const auto set = [&](std::string_view field, const auto& value, bool differs) {
      if (differs) code_.line(fmt::format("{}.{} = {};", variable, field, value));
    };
    set("buffers", listed(launch.views, [](const auto& view) { return numberOf(view.first); }), true);
    set("outer", listed(launch.outer, [&](ir::NodeId loop) { return host[kernel_.nodes[loop].operands[0]]; }),
        !launch.outer.empty());
    if (launch.mainNest) {
      const Nest& nest = launch.schedule.nests[launch.mainNest];
      const auto extent = [&](ir::NodeId size) { return size ? host[size] : "Kernel::kUnknown"; };
      set("nest", nest.alongBatch ? "{sequence.runs(), sequence.runLength()}" : listed(launch.expectedExtents, extent),
          true);
      set("lanes", nest.lanes, true);
      set("accumulators", nest.reductions.size(), launch.splits);
    }
    const auto access = [](const Access& each) {
      return fmt::format("{{{}, /*byLane=*/{}, /*byPoint=*/{}}}", each.buffer.index, dimensionText(each.byLane),
                         dimensionText(each.byPoint));
    };
    set("accesses", listed(launch.accesses, access), !launch.accesses.empty());
    if (!launch.parts.empty())
      set("sides",
          fmt::format("{{{{{}, {}}}}}", listed(launch.parts[0].accesses, access),
                      listed(launch.parts[1].accesses, access)),
          true);
    set("whole", cppString(function + "_whole"), launch.hasWhole);
    set("splits", true, launch.splits);
    set("slots", launch.slots, launch.slots > 0);
    set("totals", listed(launch.totals, numberOf), !launch.totals.empty());
    set("indirect", true, launch.indirect && !names_.gathered);
    set("gathered", true, names_.gathered);
    set("checksArguments", true, launch.checksArguments);
  }

  void writeLaunch(const Launch& launch) {
    code_.open(ifWanted(launch.onlyFor, "call.wanted") + "{");
    const HostWriter host(signature_, launch.sizes, code_);
    for (const ir::BufferId id : launch.allocated)
      addBuffer(tapes_.contains(id) ? "addTape" : "addTemporary", id, host);
    describe(launch, "kernel", host);
    if (launch.tiles) describe(*launch.tiles, "tiles", host);
    code_.line(isFused(launch.dealing) ? "if (sequence.launch(kernel)) return sequence.finish();"
               : launch.tiles          ? "if (!sequence.launch(tiles)) sequence.launch(kernel);"
                                       : "sequence.launch(kernel);");
    if (launch.routine != nullptr) writeRoutine(*launch.routine, launch.gate, host);
    if (launch.sort) {
      const auto& [keys, sort] = *launch.sort;
      code_.line(fmt::format("sequence.sort(/*keys=*/{}, /*limit=*/{}, /*order=*/{}, /*groups=*/{}{});", keys.index,
                             host[sort.limit], sort.order.index, sort.groups.index,
                             sort.byElement ? fmt::format(", /*stages=*/{}", plan_.stageCount) : ""));
    }
    if (launch.expansion) {
      const auto& [lengths, expansion] = *launch.expansion;
      code_.line(fmt::format("sequence.expand(/*lengths=*/{}, /*starts=*/{}, /*entries=*/{});", lengths.index,
                             expansion.starts.index, expansion.size));
      if (!expansion.inStrips) writeOwners(expansion, "");
    }
    code_.close();
  }

  void writeOwners(const Expansion& expansion, std::string_view strip) {
    code_.line(fmt::format("sequence.own(/*starts=*/{}, /*owners=*/{}, /*entries=*/{}{});", expansion.starts.index,
                           expansion.owners.index, expansion.size, strip));
  }

  // Strips may lie within others, which come earlier in the plan: within the first `outer`, here.
  void writeStaged(size_t first, size_t end, ptrdiff_t outer = 0) {
    while (first < end) {
      const auto strips = std::ranges::find(plan_.strips.begin() + outer, plan_.strips.end(), first, &Strips::first);
      strips == plan_.strips.end() ? writeLaunch(plan_.staged[first]) : writeStrips(*strips);
      first += strips == plan_.strips.end() ? 1 : strips->count;
    }
  }

  void writeStrips(const BatchStrips& strips) {
    const size_t end = plan_.staged.size() - strips.after;
    writeStaged(0, strips.before);
    code_.open("{");
    const HostWriter host(signature_, strips.sizes, code_);
    const auto shapeOf = [&](ir::BufferId id) {
      return listed(kernel_.buffers[id].shape, [&](ir::NodeId size) { return host[size]; });
    };
    code_.open(fmt::format("while (sequence.nextBatchStrip(/*start=*/{}, {})) {{", strips.start,
                           listed(strips.kept, shapeOf)));
    writeStaged(strips.before, end);
    code_.close();
    code_.close();
    writeStaged(end, plan_.staged.size());
  }

  void writeStrips(const Strips& strips) {
    code_.open("{");
    const HostWriter host(signature_, strips.sizes, code_);
    const std::string sizes =
        fmt::format("/*start=*/{}, /*length=*/{}, /*total=*/{}", strips.start, strips.length, host[strips.total]);
    code_.open(fmt::format("while (sequence.nextStrip({}, /*batched=*/{}, {})) {{", sizes, strips.batched,
                           listed(strips.across, [&](ir::NodeId size) { return host[size]; })));
    if (strips.expansion) writeOwners(*strips.expansion, ", " + sizes);
    writeStaged(strips.first, strips.first + strips.count, &strips - plan_.strips.data() + 1);
    code_.close();
    code_.close();
  }

  void writeRoutine(const ir::Write& write, Gate gate, const HostWriter& host) {
    const std::string left = gate == Gate::None  ? "Sequence::kUngated"
                             : gate == Gate::Any ? "Sequence::kCancelled"
                                                 : fmt::format("/*stages=*/{}", plan_.stageCount);
    code_.line(write.routine == ir::Routine::Order
                   ? fmt::format("sequence.order({}, /*count=*/{}, {});", write.buffer.index,
                                 host[kernel_.buffers[write.spare].shape.front()], left)
                   : fmt::format("sequence.scan(\"{}\", {}, /*backward=*/{}, {});",
                                 scannerOf(write.reduction, kernel_.buffers[write.buffer].kind), write.buffer.index,
                                 write.routine == ir::Routine::BackwardScan, left));
  }

  // The rt::cuda::Describe function. A check's last value is its batch element, which no message shows.
  std::string describer() const {
    if (!plan_.hasChecks) return "";
    Listing code(source_);
    code.open(fmt::format("void {}(rt::Fault& fault, uint32_t check, [[maybe_unused]] const uint64_t* words) {{",
                          names_.function("describe")));
    for (size_t number = 0; number < checks_.size(); ++number) {
      const ir::Check& check = *checks_[number];
      std::string shown;
      for (size_t i = 0; i + 1 < check.values.size(); ++i) {
        shown += fmt::format(", rt::cuda::faultValue<{}>(words, {})", cppType(kernel_.nodes[check.values[i]].kind), i);
      }
      code.line(fmt::format("if (check == {}) rt::report(fault, {}{});", number, cppString(check.text), shown));
    }
    code.close();
    return code.take() + "\n";
  }

  const Signature& signature_;
  const Plan& plan_;
  const ir::Kernel& kernel_;
  const std::set<ir::BufferId>& tapes_;
  const KernelNames& names_;
  std::string_view source_;
  Listing code_;
  std::string kernels_;
  std::vector<const ir::Check*> checks_;
};

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const ModuleNames& names) : names_(names) {}

  std::string add(const Signature& signature, const ir::Kernel& kernel, const KernelNames& names) override {
    const bool hasTapes = ir::measuredLoops(kernel, signature) > 0;
    const bool cuts = mayCutBatch(signature, kernel);
    const std::string strip = names.function(cuts ? "strip" : "cuda");
    const std::string taped = hasTapes ? names.function("taped") : strip;
    KernelNames own = names;
    own.gathered = names.gathered && !hasTapes;
    addKernel(signature, kernel, own, taped);

    Listing code(names_.source);
    if (hasTapes) {
      code.open(fmt::format("bool {}(const rt::Launch& call) {{", strip));
      defineTapes(signature, kernel, code);
      code.line(fmt::format("return rt::cuda::runWithTapes(call, module, tapes, {});", taped));
      code.close();
      hasTapes_ = true;
    }
    if (cuts) {
      code.open(fmt::format("bool {}(const rt::Launch& call) {{", names.function("cuda")));
      code.line(fmt::format("return rt::cuda::inBatchStrips(call, module, /*arguments=*/{}, {});",
                            signature.inputs.size() + signature.outputs.size(), strip));
      code.close();
    }
    host_ += code.take();
    return names.function("cuda");
  }

  void addKernel(Signature signature, ir::Kernel kernel, const KernelNames& names, std::string_view function) {
    const std::set<ir::BufferId> tapes = shareTapes(signature, kernel);
    const bool countsFromFirst =
        mayCutBatch(signature, kernel) && std::ranges::count(kernel.nodes, ir::Form::Position, &ir::Node::form) > 0;
    if (countsFromFirst) countFromFirst(signature, kernel);
    const Plan plan = planKernel(kernel, signature);
    CallWriter(signature, plan, tapes, names, names_.source).write(function, countsFromFirst, host_, device_);
    hasKernels_ = true;
    for (const Sum& sum : plan.sums) {
      const Kind kind = plan.kernel->buffers[sum.output].kind;
      added_.insert({kind, wide(kind)});
    }
    if (std::ranges::any_of(kernel.stages, ir::hasRoutine)) headers_.insert("rows");
    for (const auto* launches : {&plan.ahead, &plan.staged}) {
      for (const Launch& launch : *launches) noteLibraryKernels(launch);
    }
  }

  void allowPacking() override { headers_.insert("copy"); }

  HostCode finishOp(const std::string& /*part*/) override {
    const std::string_view tapes = std::exchange(hasTapes_, false) ? "#include \"runtime/cuda/tapes.h\"\n" : "";
    return {
        fmt::format("#include \"runtime/cuda/sequence.h\"\n{}\nnamespace {} {{\nextern rt::cuda::Module module;\n}}\n",
                    tapes, names_.space),
        std::exchange(host_, {})};
  }

  std::string finish(KernelSources& sources) override {
    if (!hasKernels_ && !headers_.contains("copy")) return "";
    for (const Kind kind : added_) {
      device_ += fmt::format(R"(
extern "C" __global__ void {}(const __grid_constant__ SharesArguments<{}, {}> launch) {{
  addShares(launch);
}}
)",
                             adderOf(kind), cppType(kind), cppType(wide(kind)));
    }
    for (const auto& [reduction, kind] : scanned_) {
      device_ += fmt::format(R"(
extern "C" __global__ void __launch_bounds__(Rows::kThreads) {}(const Scanning launch) {{
  routines::scanRows<{}, {}>(launch);
}}
)",
                             scannerOf(reduction, kind), scanRule(reduction, kind), cppType(kind));
    }
    std::string text = names_.banner;
    for (const std::string_view header : headers_)
      text += fmt::format("#include \"runtime/cuda/device/{}.cuh\"\n", header);
    text += fmt::format("\nnamespace opc::device {{\n{}\n}}  // namespace opc::device\n", device_);
    sources.files.push_back({names_.stem + "_device.cu", text});
    return "";
  }

 private:
  // Those of the runtime that follow the launch.
  void noteLibraryKernels(const Launch& launch) {
    if (launch.sort) headers_.insert("sort");
    if (launch.routine == nullptr) return;
    const bool orders = launch.routine->routine == ir::Routine::Order;
    headers_.insert(orders ? "order" : "scan");
    if (!orders) scanned_.emplace(launch.routine->reduction, launch.kindOf(launch.routine->buffer));
  }

  const ModuleNames& names_;
  std::string host_;  // these two are of the op at hand
  bool hasTapes_ = false;
  std::string device_;
  bool hasKernels_ = false;
  std::set<Kind> added_;  // the kinds of the outputs that are sums
  std::set<std::pair<Reduction, Kind>> scanned_;
  std::set<std::string_view> headers_ = {"kernel"};
};

}  // namespace
}  // namespace opc::backend::cuda

std::unique_ptr<opc::backend::Backend> opc::backend::cudaBackend(const ModuleNames& names,
                                                                 const KernelOptions& /*options*/) {
  return std::make_unique<cuda::CudaBackend>(names);
}

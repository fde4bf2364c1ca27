// The CPU's back end. <stem>_loops.inc holds the loops, once, and each instruction set has a source that includes it.
#include <fmt/ranges.h>

#include "backend/cpu/writers.h"
#include "backend/cxx/host_writer.h"
#include "backend/instruction_sets.h"
#include "backend/quote.h"

namespace opc::backend::cpu {
namespace {

std::string workText(const Work& work, const HostWriter& host) {
  std::vector<std::string> terms;
  for (const auto& [extents, cost] : work) {
    terms.push_back(cppDouble(cost));
    for (const ir::NodeId extent : extents) terms.back() += fmt::format(" * double({})", host[extent]);
  }
  return terms.empty() ? "0.0" : fmt::format("{}", fmt::join(terms, " + "));
}

void writeBuffers(const ir::Kernel& kernel, HostWriter& host, Listing& code) {
  constexpr std::string_view kRoles[] = {"Input", "Output", "Temporary", "Scratch"};
  std::vector<std::string> rows;
  for (const ir::Buffer& buffer : kernel.buffers) {
    const bool isTable = buffer.role == ir::Buffer::Role::Temporary && !buffer.batched;
    rows.push_back(!buffer.present ? "{rt::Role::Absent},"
                                   : fmt::format("{{rt::Role::{}, /*batched=*/{}, sizeof({}), /*rank=*/{}, {}}},",
                                                 isTable ? "Table" : kRoles[static_cast<size_t>(buffer.role)],
                                                 buffer.isArgument() && buffer.batched, cppType(buffer.kind),
                                                 buffer.shape.size(), host.defineShape(buffer)));
  }
  code.open("rt::Buffer buffers[] = {");
  for (const std::string& row : rows) code.line(row);
  if (rows.empty()) code.line("{rt::Role::Absent},");
  code.close("};");
}

void writeSums(std::span<const Sum> sums, Listing& code) {
  code.open("const rt::Sum sums[] = {");
  for (const Sum& sum : sums) {
    code.line(fmt::format("rt::Sum::of<{}, {}>(/*output=*/{}, /*wide=*/{}, /*flag=*/{}, /*excess=*/{}),",
                          cppType(sum.kind), cppType(wide(sum.kind)), sum.output.index, sum.wide.index, sum.flag.index,
                          sum.excess.index));
  }
  code.close("};");
}

class CpuBackend : public Backend {
 public:
  CpuBackend(const ModuleNames& names, const KernelOptions& options) : names_(names), sets_(setsFor(options)) {}

  std::string add(const Signature& signature, const ir::Kernel& kernel, const KernelNames& names) override {
    const Plan plan = planKernel(kernel, signature);
    const uint32_t count = plan.kernel->buffers.size();
    Listing code(names_.source);
    code.open(fmt::format("bool {}(const rt::Launch& launch) {{", names.function("run")));
    HostWriter host(signature, plan.sizes, code);
    writeBuffers(*plan.kernel, host, code);
    if (!plan.sums.empty()) writeSums(plan.sums, code);
    std::vector<std::string> calls;
    for (const Launch& launch : plan.launches) {
      const bool last = &launch == &plan.launches.back();
      const std::string suffix = last ? "" : fmt::format("_step{}", calls.size());
      std::string tasks =
          addLoops(signature, launch.main, launch.traversal, names.function("loops") + suffix, names.comment);
      if (launch.across) {
        tasks += ", " + addLoops(signature, *launch.across, Traversal::Runs, names.function("across") + suffix,
                                 names.comment + "// For short or strided rows, with vectors across the batch.\n");
      }
      code.line(fmt::format("const rt::Plan plan{}{{buffers, /*bufferCount=*/{}, rt::Traversal::{}, /*work=*/{},",
                            suffix, count, name(launch.traversal), workText(launch.work, host)));
      code.line(fmt::format("    /*divisibleWork=*/{}, /*revisitsRows=*/{}}};", workText(launch.divisibleWork, host),
                            launch.revisitsRows));
      calls.push_back(last && !plan.sums.empty()
                          ? fmt::format("rt::executeSums<{}>(launch, plan, /*arguments=*/{}, sums, {})", count,
                                        signature.inputs.size() + signature.outputs.size(), tasks)
                          : fmt::format("rt::execute(launch, plan{}, {})", suffix, tasks));
    }
    code.line(calls.size() > 1
                  ? fmt::format("return rt::inSequence(launch, plan, [&] {{ return {}; }});", fmt::join(calls, " && "))
                  : fmt::format("return {};", calls.front()));
    code.close();
    runs_ += names.comment + code.take();
    hasSums_ = hasSums_ || !plan.sums.empty();
    hasRoutines_ = hasRoutines_ || std::ranges::any_of(kernel.stages, ir::hasRoutine);
    return names.function("run");
  }

  BackendSources finish() override {
    if (loops_.empty()) return {};
    const std::string path = names_.stem + "_loops.inc";
    const std::string include = fmt::format("#include \"{}\"\n", path);
    const std::string head = hasRoutines_ ? "#include \"runtime/rows/serial.h\"\n" : "";
    if (hasRoutines_) loops_.insert(0, "#include \"runtime/cpu/routines.inc\"\n");
    BackendSources sources{fmt::format("#include \"runtime/cpu/{}.h\"\n{}", hasSums_ ? "sums" : "execute", head),
                           include + runs_,
                           {{path, names_.banner + loops_}}};
    for (const InstructionSet& set : std::span(sets_).subspan(1)) {
      sources.head += fmt::format("\nnamespace {}::{} {{\n{}}}\n", names_.space, set.name, declarations_);
      sources.files.push_back({fmt::format("{}_{}.cc", names_.stem, set.name), sourceFor(set, names_, head, include)});
    }
    return sources;
  }

 private:
  // Returns the expression that picks the function for this processor.
  std::string addLoops(const Signature& signature, const Schedule& schedule, Traversal traversal,
                       const std::string& function, const std::string& comment) {
    Listing code(names_.source);
    writeLoops(signature, schedule, traversal, function, code);
    loops_ += comment + code.take();
    if (sets_.size() == 1) return function;
    declarations_ += fmt::format("bool {}(rt::Task& task);\n", function);
    return fmt::format("rt::forThisProcessor({0}, avx2::{0}, {1}::{0})", function, sets_.back().name);
  }

  const ModuleNames& names_;
  std::vector<InstructionSet> sets_;
  std::string loops_;
  std::string declarations_;
  std::string runs_;
  bool hasSums_ = false;
  bool hasRoutines_ = false;
};

}  // namespace
}  // namespace opc::backend::cpu

std::unique_ptr<opc::backend::Backend> opc::backend::cpuBackend(const ModuleNames& names,
                                                                const KernelOptions& options) {
  return std::make_unique<cpu::CpuBackend>(names, options);
}

#include "backend/phase_writer.h"

#include <fmt/ranges.h>

#include <set>

#include "backend/cxx/host_writer.h"
#include "ir/walk.h"
#include "schedule/passes.h"

namespace opc::backend {
namespace {

// On a GPU, the host needs copies of the inputs that sizes read.
void writeFetches(const Signature& signature, const ir::Kernel& kernel, std::span<const ir::NodeId> sizes,
                  Listing& code) {
  code.line(fmt::format(
      "rt::cuda::Sequence sequence(call, module, /*buffers=*/{}, /*sizes=*/{}, /*moreSizes=*/0, /*attributes=*/{});",
      signature.inputs.size(), signature.sizeNames.size(), signature.attributes.size()));
  ir::Reach reach(kernel);
  for (const ir::NodeId size : sizes) {
    reach.from(size, [&](ir::NodeId id) {
      const ir::Node& node = kernel.nodes[id];
      if (node.buffer) code.line(fmt::format("sequence.fetch({}, sizeof({}));", node.buffer.index, cppType(node.kind)));
    });
  }
}

// The output over whose own batch the phase runs, or none.
ir::BufferId batchOf(const ir::Kernel& kernel, const ir::Phase& phase) {
  return phase.count && kernel.buffers[phase.count].isArgument() ? phase.count : ir::BufferId{};
}

// Likewise for a held tensor, or -1.
int batchOf(const ir::Kernel& kernel, ir::BufferId held) {
  for (const ir::Phase& phase : kernel.phases) {
    if (batchOf(kernel, phase) && std::ranges::count(phase.operands, held) > 0)
      return static_cast<int>(phase.count.index);
  }
  return -1;
}

// If some phases run over an output's own batch, the first one alone serves the calls that broadcast no such output.
size_t writeShortcut(const ir::Kernel& kernel, std::span<const std::string> phases, Listing& code) {
  std::set<std::string> conditions;
  for (const ir::Phase& phase : kernel.phases) {
    if (batchOf(kernel, phase)) conditions.insert(fmt::format("!rt::isBroadcast(call, {})", phase.count.index));
  }
  if (conditions.empty()) return 0;
  code.line(fmt::format("if ({}) return {}(call);", fmt::join(conditions, " && "), phases[0]));
  return 1;
}

std::string callOf(const ir::Kernel& kernel, const ir::Phase& phase, std::string_view function, bool onGpu) {
  std::vector<std::string> operands;
  for (const ir::BufferId id : phase.operands) {
    const ir::Buffer& own = phase.kernel.buffers[{static_cast<uint32_t>(operands.size())}];
    const bool stacked = !kernel.buffers[id].isArgument() && own.shape.size() > kernel.buffers[id].shape.size();
    operands.push_back(fmt::format("{{{}{}}}", id.index, stacked ? ", /*stacked=*/true" : ""));
  }
  if (batchOf(kernel, phase))
    return fmt::format("phases.forEachOf({}, {}, {{{}}})", phase.count.index, function, fmt::join(operands, ", "));
  if (phase.count) {
    const std::string count = fmt::format("phases.countIn({})", phase.count.index);
    return fmt::format("phases.fill({}, {}, {{{}}})", function, onGpu ? "sequence.read(" + count + ")" : "*" + count,
                       fmt::join(operands, ", "));
  }
  return fmt::format("phases.{}({}, {{{}}})", phase.once ? "once" : "forEachElement", function,
                     fmt::join(operands, ", "));
}

}  // namespace

std::string writePhases(const Signature& signature, const ir::Kernel& kernel, Device device, std::string_view function,
                        std::span<const std::string> phases, std::string_view source) {
  const size_t arguments = signature.inputs.size() + signature.outputs.size();
  const std::vector<ir::Buffer> held(kernel.buffers.begin() + static_cast<ptrdiff_t>(arguments), kernel.buffers.end());
  std::vector<ir::NodeId> sizes;
  size_t rank = 0;
  for (const ir::Buffer& buffer : held) {
    sizes.insert(sizes.end(), buffer.shape.begin(), buffer.shape.end());
    rank = std::max(rank, buffer.shape.size());
  }
  size_t operands = 0;
  for (const ir::Phase& phase : kernel.phases) operands = std::max(operands, phase.operands.size());

  Listing code(source);
  const bool onGpu = device == Device::Cuda;
  code.open(fmt::format("bool {}(const rt::Launch& call) {{", function));
  const size_t first = writeShortcut(kernel, phases, code);
  if (onGpu) writeFetches(signature, kernel, sizes, code);
  code.line(fmt::format("[[maybe_unused]] const rt::Launch& launch = {};", onGpu ? "sequence.host()" : "call"));
  const Sizes placed = placeSizes(kernel, {}, sizes);
  HostWriter host(signature, placed, code);
  std::vector<std::string> rows;
  rows.reserve(held.size());
  for (const ir::Buffer& buffer : held) {
    const int source = batchOf(kernel, ir::BufferId{static_cast<uint32_t>(arguments + rows.size())});
    rows.push_back(fmt::format("{{/*batched=*/{}, sizeof({}), /*rank=*/{}, {}{}}},", buffer.batched,
                               cppType(buffer.kind), buffer.shape.size(), host.defineShape(buffer),
                               source < 0 ? "" : fmt::format(", /*batchOf=*/{}", source)));
  }
  code.open("const rt::HeldTensor held[] = {");
  for (const std::string& row : rows) code.line(row);
  if (rows.empty()) code.line("{},");
  code.close("};");
  code.line(fmt::format(
      "rt::Phases</*Arguments=*/{}, /*Sizes=*/{}, /*Tensors=*/{}, /*Rank=*/{}, /*Operands=*/{}> phases(call, held);",
      arguments, signature.sizeNames.size(), held.size(), rank, operands));
  code.open("const auto run = [&](void* memory) {");
  code.line("phases.place(memory);");
  for (size_t i = first; i < phases.size(); ++i)
    code.line(fmt::format("if (!{}) return false;", callOf(kernel, kernel.phases[i], phases[i], onGpu)));
  code.line("return true;");
  code.close("};");
  if (onGpu) code.line("rt::cuda::Scratch scratch(*call.context, call.device);");
  code.line(onGpu ? "return run(scratch.take(phases.bytes()));" : "return rt::withScratch(call, phases.bytes(), run);");
  code.close();
  return code.take();
}

}  // namespace opc::backend

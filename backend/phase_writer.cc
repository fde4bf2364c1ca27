#include "backend/phase_writer.h"

#include <fmt/ranges.h>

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

std::string callOf(const ir::Kernel& kernel, const ir::Phase& phase, std::string_view function) {
  std::vector<std::string> operands;
  for (const ir::BufferId id : phase.operands) {
    const ir::Buffer& own = phase.kernel.buffers[{static_cast<uint32_t>(operands.size())}];
    const bool stacked = !kernel.buffers[id].isArgument() && own.shape.size() > kernel.buffers[id].shape.size();
    operands.push_back(fmt::format("{{{}{}}}", id.index, stacked ? ", /*stacked=*/true" : ""));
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
  if (onGpu) writeFetches(signature, kernel, sizes, code);
  code.line(fmt::format("[[maybe_unused]] const rt::Launch& launch = {};", onGpu ? "sequence.host()" : "call"));
  const Sizes placed = placeSizes(kernel, {}, sizes);
  HostWriter host(signature, placed, code);
  std::vector<std::string> rows;
  rows.reserve(held.size());
  for (const ir::Buffer& buffer : held) {
    rows.push_back(fmt::format("{{/*batched=*/{}, sizeof({}), /*rank=*/{}, {}}},", buffer.batched, cppType(buffer.kind),
                               buffer.shape.size(), host.defineShape(buffer)));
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
  for (size_t i = 0; i < phases.size(); ++i)
    code.line(fmt::format("if (!{}) return false;", callOf(kernel, kernel.phases[i], phases[i])));
  code.line("return true;");
  code.close("};");
  if (onGpu) code.line("rt::cuda::Scratch scratch(*call.context, call.device);");
  code.line(onGpu ? "return run(scratch.take(phases.bytes()));" : "return rt::withScratch(call, phases.bytes(), run);");
  code.close();
  return code.take();
}

}  // namespace opc::backend

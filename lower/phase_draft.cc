#include "lower/phase_draft.h"

#include "ir/copier.h"
#include "ir/walk.h"

namespace opc::lower {

ir::Kernel assemble(const Graph& graph, const Signature& signature, const Holdings& holdings,
                    std::vector<ir::Phase> phases, const Lower& lower) {
  PhaseDraft outline(graph, signature, holdings, false);
  for (uint32_t i = 0; i < graph.outputs.size(); ++i)
    outline.setOutput(i, signature.outputs[i], outline.zero(graph.outputs[i].kind));
  for (uint32_t i = 0; i < holdings.tensors.size(); ++i)
    outline.write(i, outline.zero(holdings.tensors[i].kind), false);
  ir::Kernel kernel = std::move(outline).finish(lower).kernel;
  kernel.stages.clear();
  for (uint32_t i = 0; i < graph.outputs.size(); ++i) {
    if (graph.outputs[i].kept) kernel.buffers[{static_cast<uint32_t>(graph.inputs.size()) + i}].shape[0] = {};
  }
  for (auto i = static_cast<uint32_t>(graph.inputs.size() + graph.outputs.size()); i < kernel.buffers.size(); ++i)
    kernel.buffers[{i}].role = ir::Buffer::Role::Temporary;

  ir::Builder build(kernel);
  ir::Dependence dependence(kernel);
  for (ir::Phase& phase : phases) {
    ir::Dependence own(phase.kernel);
    ir::Copier copier(phase.kernel, own, build, dependence);
    copier.adjust = [&](ir::Node& node) {
      if (node.buffer) node.buffer = {phase.kernel.buffers[node.buffer].argument};  // a Snapshot is not filled yet
    };
    for (ir::Check check : phase.kernel.preconditions) {
      ir::forEachNodeOfCheck(check, [&](ir::NodeId& id) { id = copier.copy(id, {}); });
      if (std::ranges::count(kernel.preconditions, check.failed, &ir::Check::failed) == 0)
        kernel.preconditions.push_back(std::move(check));
    }
  }
  std::erase_if(phases, [](const ir::Phase& phase) {
    return phase.kernel.stages.empty() && phase.kernel.phases.empty() && phase.kernel.preconditions.empty() &&
           phase.signature.outputs.empty();
  });
  kernel.phases = std::move(phases);
  return kernel;
}

}  // namespace opc::lower

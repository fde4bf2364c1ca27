#include "lower/tapes.h"

#include <map>

#include "graph/domains.h"
#include "graph/tapes.h"
#include "ir/builder.h"
#include "ir/tapes.h"

namespace opc::lower {

std::optional<Signature> measureTapes(Graph& graph, const Signature& signature) {
  if (std::ranges::none_of(graph.terms, isRoom)) return std::nullopt;
  const std::vector<bool> used = findUsed(graph);
  std::map<uint32_t, uint32_t> sizes;  // by room
  for (TermId id{0}; id.index < used.size(); ++id.index) {
    const Term& term = graph.terms[id];
    if (!used[id.index] || term.form != TermForm::Apply || !isRoom(graph.terms[term.operands.back()])) continue;
    sizes.emplace(graph.terms[term.operands.back()].number, signature.sizeNames.size() + sizes.size());
    graph.outputs.push_back({Kind::Int64});
    graph.results.push_back(term.operands[0]);
  }
  // A phase may run a loop for its results alone.
  for (TermId id{0}; id.index < used.size(); ++id.index) {
    Term& term = graph.terms[id];
    if (!isRoom(term)) continue;
    const auto size = sizes.find(term.number);
    term.form = size == sizes.end() ? TermForm::Constant : TermForm::Size;
    term.number = size == sizes.end() ? 0 : size->second;
  }
  return ir::withMeasures(signature, sizes.size(), hasBatch(graph, signature));
}

void addOnlyOnce(ir::Kernel& kernel, const Signature& signature) {
  if (ir::measuredLoops(kernel, signature) == 0) return;
  ir::Builder build(kernel);
  const auto first = static_cast<uint32_t>(signature.sizeNames.size());
  const ir::NodeId hasRoom =
      build.applyWith(Operator::Gt, build.add({.form = ir::Form::Size, .kind = Kind::Int64, .number = first}), 0);
  for (ir::Stage& stage : kernel.stages) {
    for (ir::Write& write : stage.writes) {
      if (kernel.buffers[write.buffer].continues)
        write.guard = write.guard ? build.both(write.guard, hasRoom) : hasRoom;
    }
  }
}

}  // namespace opc::lower

// The gradient of `x[at]` gives each batch element a share as large as x. Where a call broadcasts x, that is too much,
// so the op has a second way. It numbers x's own batch, and adds to a shared array with a row for each number, as it
// would to a table without `...`. That array is then copied to the output.
#include "autodiff/gradient.h"
#include "autodiff/pieces.h"
#include "lower/phase_draft.h"
#include "signature/gradient.h"

namespace opc::lower {
namespace {

// A gradient that has a Scatter beside its share.
struct Table {
  uint32_t output;
  TermId scatter;
};

// For table i, the held tensor 2 * i has the numbers, and the next has the sums.
ir::Phase addToTables(Graph graph, Signature signature, const std::vector<Table>& tables, const Lower& lower) {
  const auto inputs = static_cast<uint32_t>(graph.inputs.size());
  const auto firstHeld = static_cast<uint32_t>(inputs + graph.outputs.size());
  std::vector<ir::BufferId> operands;
  operands.reserve(firstHeld + tables.size());
  for (uint32_t i = 0; i < firstHeld; ++i) operands.push_back({i});
  signature.sizeNames.emplace_back("batch_count");
  for (uint32_t i = 0; i < tables.size(); ++i) {
    const auto [output, scatter] = tables[i];
    Argument& declared = signature.outputs[output];
    signature.inputs.push_back({.name = "row_of_" + declared.name, .kind = Kind::Int64, .shape = Shape{true}});
    graph.inputs.push_back({Kind::Int64});
    operands.insert(operands.begin() + inputs + i, ir::BufferId{firstHeld + 2 * i});
    operands[inputs + i + 1 + output] = {firstHeld + 2 * i + 1};
    for (const char* what : {"numbers_of_", "tables_of_"}) signature.sizeNames.push_back(what + declared.name);

    const auto size = static_cast<uint32_t>(signature.sizeNames.size() - 1);
    const TermId row = graph.terms.add({.form = TermForm::Input, .kind = Kind::Int64, .number = inputs + i});
    const TermId rows = graph.terms.add({.form = TermForm::Size, .kind = Kind::Int64, .number = size});
    Term sums = autodiff::inRow(graph, graph.terms[scatter], row, rows);
    declared = argumentFor({declared.name, sums.kind}, sums.shape.size(), false);
    graph.outputs[output] = {.kind = sums.kind, .shape = sums.shape, .summed = true};
    graph.results[output] = graph.terms.add(std::move(sums));
  }
  ir::Kernel kernel = lower(std::move(graph), signature);
  return {std::move(signature), std::move(kernel), std::move(operands)};
}

}  // namespace

ir::Kernel lowerForBroadcasts(Graph graph, const Signature& signature, const Lower& lower) {
  std::vector<Table> tables;
  Holdings holdings;
  for (uint32_t i = 0; i < graph.results.size() && endsInReverse(signature.derivation); ++i) {
    const TermId scatter = autodiff::scatterBeside(graph, graph.results[i]);
    if (!scatter || !isBatched(signature.outputs[i])) continue;
    tables.push_back({i, scatter});
    graph.results[i] = graph.terms[graph.results[i]].operands[0];
    const std::string& name = signature.outputs[i].name;
    holdings.tensors.push_back({"row_of_" + name, Kind::Int64, {}, true});
    holdings.tensors.push_back({"sum_of_" + name, graph.terms[scatter].kind, graph.outputs[i].shape, true});
  }
  if (tables.empty()) return lower(std::move(graph), signature);

  std::vector<ir::Phase> phases = {{signature, lower(graph, signature)}};
  const auto addOverOwnBatch = [&](PhaseDraft& draft, uint32_t output) {
    phases.push_back(std::move(draft).finish(lower));
    phases.back().count = {static_cast<uint32_t>(graph.inputs.size()) + output};
  };
  for (uint32_t i = 0; i < tables.size(); ++i) {
    PhaseDraft numbering(graph, signature, holdings, false);
    numbering.write(2 * i, numbering.terms().add({.form = TermForm::Position, .kind = Kind::Int64}), false);
    addOverOwnBatch(numbering, tables[i].output);
  }
  phases.push_back(addToTables(graph, signature, tables, lower));
  for (uint32_t i = 0; i < tables.size(); ++i) {
    PhaseDraft copying(graph, signature, holdings, false);
    Argument declared = signature.outputs[tables[i].output];
    declared.gradientOf.clear();  // nothing is left to sum
    graph.outputs[tables[i].output].summed = false;
    copying.setOutput(tables[i].output, declared, copying.read(2 * i + 1, false));
    addOverOwnBatch(copying, tables[i].output);
  }
  return assemble(graph, signature, holdings, std::move(phases), lower);
}

}  // namespace opc::lower

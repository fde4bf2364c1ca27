#include "lower/lower.h"

#include <fmt/format.h>

#include <filesystem>

#include "autodiff/gradient.h"
#include "autodiff/loops.h"
#include "diagnostics/codes/source.h"
#include "graph/batch.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "lower/guards.h"
#include "lower/inline.h"
#include "lower/passes.h"
#include "lower/phases.h"
#include "lower/rewrite.h"
#include "support/dump.h"
#include "support/limits.h"

namespace opc::lower {
namespace {

void after(std::string_view pass, const Graph& graph) {
  dump(pass, graph);
  verify(graph);
}

// Leaves only the value of each stop_gradient and _with_slope.
void dropSteering(Graph& graph) {
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    Term& term = graph.terms[id];
    if (term.form != TermForm::Apply || !onlySteersGradient(term.op)) continue;
    term.op = Operator::Plus;
    term.operands.resize(1);
  }
}

ir::Kernel lowerGraph(Graph graph, const Signature& signature, const Lines& lines) {
  separateSizes(graph, signature);
  autodiff::markSums(graph, signature);
  markReadsOfUpdates(graph, signature);
  after("mark", graph);

  Workspace work(signature, lines);
  work.kernel.types = graph.types;
  work.accumulating = findAccumulating(graph, signature, lines);
  const CheckedRanges ranges = buildStages(graph, work);
  dump("stages", work.kernel, signature);

  proveLoads(work, ranges);
  dump("prove", work.kernel, signature);

  protectRefs(work);
  dump("refs", work.kernel, signature);

  ir::Kernel kernel = compact(work);
  dump("compact", kernel, signature);

  ir::verify(kernel);
  return kernel;
}

ir::Kernel lowerInstance(const Graph& instance, const Signature& signature, const Lines& lines) {
  Graph graph = rewriteGraph(instance, signature).graph;
  graph.types = instance.types;
  if (!hasPhases(graph)) return lowerGraph(std::move(graph), signature, lines);
  return lowerInPhases(graph, signature,
                       [&](Graph phase, const Signature& own) { return lowerGraph(std::move(phase), own, lines); });
}

}  // namespace

Rewritten rewriteGraph(const Graph& instance, const Signature& signature) {
  const bool derived = instance.forward.graph != nullptr;
  const Graph& checked = derived ? *instance.forward.graph : instance;
  const Signature& body = derived ? *instance.forward.signature : signature;
  after("check", checked);

  Graph graph = inlineCalls(checked, body);
  after("inline", graph);

  limitExtents(graph, body);
  after("limit", graph);

  closeStatements(graph, body);
  after("close", graph);

  const bool logistics = stabilizeLogistics(graph, body);
  const bool norms = stabilizeNorms(graph, body);
  after("stabilize", graph);

  if (derived) {
    if (hasPhases(graph)) separateShared(graph, body);
    graph = autodiff::differentiate(std::move(graph), body, signature);
    if (std::ranges::count(graph.terms, TermForm::Loop, &Term::form) > 0) reorder(graph, signature);
    after("differentiate", graph);
  }
  dropSteering(graph);
  return {std::move(graph), logistics || norms};
}

ir::Module lowerPackage(const check::Package& package, FileId file, const Sources& sources, Diagnostics& diagnostics) {
  const Lines lines(sources[file].text);
  ir::Module module{package.name, package.doc, std::filesystem::path(sources[file].path).filename().string(), {}};
  for (const check::Op& op : package.ops) {
    ir::Op lowered{op.signature, {}};
    try {
      for (const Graph* instance : op.instances) {
        lowered.kernels.push_back(lowerInstance(*instance, op.signature, lines));
      }
      module.ops.push_back(std::move(lowered));
    } catch (const autodiff::LoopLimit& limit) {
      diagnostics.report(limit.span.file ? limit.span : op.signature.span, code::kLimitExceeded, limit.message)
          .help(limit.help);
    } catch (const TooManyOperations&) {
      diagnostics.report(
          op.signature.span, code::kLimitExceeded,
          fmt::format("{} has more than {} operations after inlining", op.signature.name, Limits::kOperations));
    }
  }
  return module;
}

}  // namespace opc::lower

#include "driver/storage_check.h"

#include <algorithm>
#include <set>

#include "check/checker.h"
#include "check/symbols.h"
#include "lower/lower.h"

namespace opc::driver {
namespace {

bool stores(const Graph* graph) {
  const auto& body = static_cast<const check::Instantiation&>(graph->forward.graph ? *graph->forward.graph : *graph);
  return body.hasLoops || body.hasRows;
}

}  // namespace

// Only inlining shows what repeats a loop, so those ops are lowered. The package has no bodies, and is checked again.
void checkStorage(Session& session, FileId file, const check::Package& package) {
  std::set<std::string> names;
  for (const check::Op& op : package.ops) {
    if (std::ranges::any_of(op.instances, stores)) names.insert(op.signature.name);
  }
  if (names.empty()) return;
  Diagnostics repeated;
  check::Checker checker(session.sources, std::vector{&session.target()}, repeated);
  check::Package chosen = checker.checkFile(file);
  std::erase_if(chosen.ops, [&](const check::Op& op) { return !names.contains(op.signature.name); });
  if (repeated.errorCount() == 0) lower::lowerPackage(chosen, file, session.sources, session.diagnostics);
}

}  // namespace opc::driver

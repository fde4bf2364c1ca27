#include "diagnostics/codes/compat.h"
#include "driver/commands.h"
#include "driver/torch_schemas.h"
#include "interop/torch/compat.h"

namespace opc::driver {
namespace {

// A file that a folder's search has passed over is not among the sources yet.
Span startOf(const std::filesystem::path& path, Sources& sources) {
  for (uint32_t i = 0; i < sources.size(); ++i) {
    if (sources[{i}].path == path) return {{i}};
  }
  return {sources.add(path.string(), "")};
}

}  // namespace

void compatCommand(Session& session, const CompatOptions& options) {
  using interop::Framework;
  const auto read = [&](std::span<const Input> inputs, std::optional<Framework> only) {
    return readDeclarations(session, inputs, interop::Purpose::Compare, only);
  };
  const std::vector<Input> olderInputs = findInputs({&options.older, 1}, session.options.excluded);
  const std::vector<Input> newerInputs = findInputs({&options.newer, 1}, session.options.excluded);
  Declarations older = read(olderInputs, std::nullopt);
  // The old version says which frameworks are compared. The op language goes with either.
  std::optional<Framework> only;
  if (older.ops.empty() != older.schemas.empty()) only = older.ops.empty() ? Framework::Torch : Framework::TensorFlow;
  Declarations newer = read(newerInputs, only);
  if (only == Framework::TensorFlow && !older.packages.empty() && newer.ops.empty() && !session.failed())
    newer = read(newerInputs, Framework::Torch);
  for (const auto& [side, other] : {std::pair(&older, &newer), std::pair(&newer, &older)}) {
    if (!other->ops.empty() || other->schemas.empty() || session.diagnostics.errorCount() > 0) continue;
    side->schemas = exportSchemas(session, *side);
    std::erase_if(side->ops, [](const interop::DeclaredOp& op) { return !op.package.empty(); });
  }
  // An op with an error is missing from its list, and would look removed or added.
  if (session.diagnostics.errorCount() > 0) return;
  if (older.ops.empty() && older.schemas.empty()) {
    session.diagnostics
        .report(startOf(olderInputs.front().path, session.sources), code::kEmptyBaseline,
                options.older.string() + " declares no op, so nothing could be found broken")
        .note("the first argument is the old version");
    return;
  }
  interop::compareVersions(older.ops, newer.ops, session.diagnostics);
  interop::torch::compareVersions(older.schemas, newer.schemas, session.diagnostics);
}

}  // namespace opc::driver

#include "diagnostics/codes/compat.h"
#include "driver/commands.h"
#include "driver/tensorflow_inputs.h"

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
  const std::vector<Input> olderInputs = findInputs({&options.older, 1});
  const std::vector<Input> newerInputs = findInputs({&options.newer, 1});
  const std::vector<interop::DeclaredOp> older = readOps(session, olderInputs, interop::Purpose::Compare);
  const std::vector<interop::DeclaredOp> newer = readOps(session, newerInputs, interop::Purpose::Compare);
  // An op with an error is missing from its list, and would look removed or added.
  if (session.diagnostics.errorCount() > 0) return;
  if (older.empty()) {
    session.diagnostics
        .report(startOf(olderInputs.front().path, session.sources), code::kEmptyBaseline,
                options.older.string() + " declares no op, so nothing could be found broken")
        .note("the first argument is the old version");
    return;
  }
  interop::compareVersions(older, newer, session.diagnostics);
}

}  // namespace opc::driver
